"""The loss of a window's examples, and its gradients.

An example's loss is

    decision_weight * -log P(the right decision) + weight * mean(-log P(reply token))

The decision is whether the first token is the marker's. It has its own term so that a long answer cannot
drown it. `weight` is `topic_weight` for a fault and 1 otherwise. A general question is scored against the
base model's own distribution, not the written reply, so the tune leaves drafting and explaining alone.

Data with no faults gets the usual loss instead: the cross-entropy of each reply token, all weighing alike.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any

import mlx.core as mx
import mlx.nn as nn
from mlx_lm.models.cache import make_prompt_cache

from ..inference import linux
from ..inference.adapters import adapter_off, lora_weights
from ..inference.hardware import this_machine
from ..inference.layers import is_plain_decoder, output_head
from ..inference.loading import Network
from .examples import Branch, SharedWindow
from .forward import Context, Layout, lay_out, run_block
from .packing import pack
from .plain import plain_logits
from .plan import MemoryPlan, ModelShape
from .settings import Hyperparameters

DISTILLED_KIND = "general"
_Run = Callable[[mx.array], mx.array]


@dataclass(frozen=True)
class Scores:
    """One value an example."""

    loss: mx.array
    fault_probability: mx.array
    is_fault: mx.array


@dataclass(frozen=True)
class Objective:
    network: Network
    marker: int | None  # The marker's first token. None for data with no faults.
    settings: Hyperparameters

    @cached_property
    def shares_prefix(self) -> bool:
        """Whether `forward.py` knows this model. Any other takes the plain path."""
        in_blocks = all(".layers." in name for name in lora_weights(self.network))
        return is_plain_decoder(self.network) and in_blocks

    @cached_property
    def memory(self) -> MemoryPlan:
        return MemoryPlan(ModelShape.of(self.settings.model), self.settings, this_machine())

    def weight(self, window: SharedWindow) -> int:
        """What its summed loss is divided by for a mean: its examples, or without faults their tokens."""
        return sum(len(branch.scored) if self.marker is None else 1 for branch in window.branches)

    def passes(self, windows: Iterable[SharedWindow]) -> Iterable[SharedWindow]:
        """The same examples, in the groups that `scores` and `gradients` best take at once."""
        if not self.shares_prefix:
            return (replace(window, branches=[branch]) for window in windows for branch in window.branches)
        # An activated LoRA starts at a place in the prefix, which is another in each row.
        packed = windows if self.settings.method == "alora" else pack(windows, self.settings.max_tokens)
        return (part for window in packed for part in self.memory.passes(window))

    def scores(self, window: SharedWindow) -> Scores:
        layout, contexts, teacher = self._start(window)
        return self._score(window.branches, self._forward(layout, contexts)(), teacher)

    def gradients(self, window: SharedWindow) -> tuple[mx.array, Any]:
        """The summed loss of the window's examples, and its gradients."""
        layout, contexts, teacher = self._start(window)

        def total(logits: mx.array) -> mx.array:
            return self._score(window.branches, logits, teacher).loss.sum()

        if self.shares_prefix and (linux.is_eager(self.network) or self.memory.recomputes(window)):
            return self._block_by_block(*self._below_adapter(layout, contexts), total)
        forward = self._forward(layout, contexts)
        loss, gradients = nn.value_and_grad(self.network, lambda: total(forward()))()
        return loss, gradients

    def _start(self, window: SharedWindow) -> tuple[Layout, Sequence[Context | None], mx.array | None]:
        """The last part is the base model's distributions over the distilled replies."""
        frozen = window.last_turn if self.settings.method == "alora" else 0
        contexts, prefix, teacher = self._contexts(window.prefix[:frozen]), window.prefix[frozen:], None
        distilled = [branch for branch in window.branches if branch.kind == DISTILLED_KIND]
        if distilled and self.marker is not None:
            with adapter_off(self.network):
                teacher = mx.softmax(self._forward(lay_out(prefix, distilled), contexts)(), axis=-1)
            mx.eval(teacher)
        return lay_out(prefix, window.branches), contexts, teacher

    def _contexts(self, tokens: list[int]) -> Sequence[Context | None]:
        """The base model's keys and values, for the part that an activated LoRA leaves alone."""
        if not tokens:
            return [None] * len(self.network.layers)
        cache = make_prompt_cache(self.network)
        with adapter_off(self.network):
            self.network(mx.array([tokens]), cache=cache)
        contexts = [layer.keys_and_values() for layer in cache]
        mx.eval(contexts)
        return contexts

    def _forward(self, layout: Layout, contexts: Sequence[Context | None]) -> Callable[[], mx.array]:
        """Run the blocks below the adapter. The result runs the others, to (reply tokens, vocabulary)."""
        if not self.shares_prefix:
            return partial(plain_logits, self.network, layout)
        below, runs = self._below_adapter(layout, contexts)
        return lambda: output_head(self.network, reduce(lambda h, run: run(h), runs, below)[0])

    def _below_adapter(
        self, layout: Layout, contexts: Sequence[Context | None]
    ) -> tuple[mx.array, list[_Run]]:
        """The output of the blocks that need no gradient, whose activations are freed, and the others."""
        blocks, adapted = self.network.layers, self.settings.lora.layers
        runs: list[_Run] = [
            partial(run_block, block, layout=layout, context=context, last=block is blocks[-1])
            for block, context in zip(blocks, contexts, strict=True)
        ]
        below = reduce(lambda h, run: run(h), runs[:-adapted], self.network.model.embed_tokens(layout.tokens))
        mx.eval(below)
        return below, runs[-adapted:]

    def _block_by_block(self, below: mx.array, runs: list[_Run], total: _Run) -> tuple[mx.array, Any]:
        """Recomputation: only each block's input is kept, and the block runs again for its gradient."""
        inputs, runs = [below], list(map(linux.repeatable, runs))
        for run in runs:
            inputs.append(run(inputs[-1]))
            mx.eval(inputs[-1])
        loss, cotangent = mx.value_and_grad(lambda h: total(output_head(self.network, h[0])))(inputs.pop())
        mx.eval(loss, cotangent)

        def pulled_back(weights: Any, h: mx.array, block: Any, run: _Run, cotangent: mx.array) -> mx.array:
            block.update(weights)
            return (run(h) * cotangent).sum()

        gradients = self.network.trainable_parameters()
        layers = gradients["model"]["layers"]
        for place in range(-1, -len(runs) - 1, -1):
            block, weights = self.network.layers[place], layers[place]
            gradient = mx.grad(partial(pulled_back, block=block, run=runs.pop(), cotangent=cotangent), (0, 1))
            layers[place], cotangent = gradient(weights, inputs.pop())
            block.update(weights)
            mx.eval(layers[place], cotangent)
        return loss, gradients

    def _score(self, branches: Sequence[Branch], logits: mx.array, teacher: mx.array | None) -> Scores:
        owners = [number for number, branch in enumerate(branches) for _ in branch.scored]
        owned = (mx.array(owners) == mx.arange(len(branches))[:, None]).astype(mx.float32)
        targets = mx.array([token for branch in branches for token in branch.targets])
        wanted = mx.take_along_axis(logits, targets[:, None], axis=1)[:, 0]
        if self.marker is None:
            never = mx.zeros(len(branches))
            return Scores((owned * (linux.logsumexp(logits) - wanted)).sum(axis=1), never, never > 0)

        marker = logits[:, self.marker]
        others = linux.logsumexp(logits - 1e9 * (mx.arange(logits.shape[1]) == self.marker))
        total = mx.logaddexp(marker, others)
        if teacher is not None:
            rows = mx.array([row for row, n in enumerate(owners) if branches[n].kind == DISTILLED_KIND])
            wanted = wanted.at[rows].add((teacher * logits[rows]).sum(axis=1) - wanted[rows])
        reply = (owned * (total - wanted)).sum(axis=1) / owned.sum(axis=1)

        first = owned.argmax(axis=1)
        is_fault = targets[first] == self.marker
        decision = total[first] - mx.where(is_fault, marker[first], others[first])
        weight = mx.where(is_fault, self.settings.topic_weight, 1.0)
        loss = self.settings.decision_weight * decision + weight * reply
        return Scores(loss, mx.exp(marker - total)[first], is_fault)
