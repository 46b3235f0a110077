"""The loss of a window's examples, and its gradients.

An example's loss is

    decision_weight * -log P(the right decision) + weight * mean(-log P(reply token))

The decision is whether the first token is the marker's. It has its own term so that a long answer cannot
drown it. `weight` is `topic_weight` for a fault and 1 otherwise. A general question is scored against the
base model's own distribution, not the written reply, so the tune leaves drafting and explaining alone.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import mlx.core as mx
import mlx.nn as nn

from ..inference import linux
from ..inference.adapters import adapter_off
from ..inference.layers import output_head
from ..inference.loading import Network
from .examples import SharedWindow
from .forward import Layout, lay_out, run_block
from .settings import Settings

DISTILLED_KIND = "general"


@dataclass(frozen=True)
class Scores:
    """One value an example."""

    loss: mx.array
    fault_probability: mx.array
    is_fault: mx.array


@dataclass(frozen=True)
class Objective:
    network: Network
    marker: int  # The marker's first token.
    settings: Settings

    def scores(self, window: SharedWindow) -> Scores:
        layout = lay_out(window)
        return self._score(window, layout, self._frozen_part(layout), self._teacher(window))

    def gradients(self, window: SharedWindow) -> tuple[mx.array, Any]:
        """The summed loss of the window's examples, and its gradients."""
        layout = lay_out(window)
        inputs = self._frozen_part(layout), self._teacher(window)
        mx.eval(inputs)  # Outside the trace, so that their activations are freed at once.

        def total() -> mx.array:
            return self._score(window, layout, *inputs).loss.sum()

        loss, gradients = nn.value_and_grad(self.network, total)()
        return loss, gradients

    def _frozen_part(self, layout: Layout) -> mx.array:
        h: mx.array = self.network.model.embed_tokens(layout.tokens)
        for block in self.network.layers[: -self.settings.lora.layers]:
            h = run_block(block, h, layout, last=False)
        return h

    def _logits(self, h: mx.array, layout: Layout) -> mx.array:
        for block in self.network.layers[-self.settings.lora.layers :]:
            run = partial(run_block, block, layout=layout, last=block is self.network.layers[-1])
            h = nn.utils.checkpoint(block, run)(h) if self.settings.recompute else run(h)
        return output_head(self.network, h[0])  # (reply tokens, vocabulary)

    def _teacher(self, window: SharedWindow) -> mx.array | None:
        """The base model's distributions over the distilled replies."""
        if not (branches := [branch for branch in window.branches if branch.kind == DISTILLED_KIND]):
            return None
        layout = lay_out(SharedWindow(window.prefix, branches))
        with adapter_off(self.network):
            return mx.softmax(self._logits(self._frozen_part(layout), layout), axis=-1)

    def _score(self, window: SharedWindow, layout: Layout, h: mx.array, teacher: mx.array | None) -> Scores:
        logits = self._logits(h, layout)
        marker = logits[:, self.marker]
        others = linux.logsumexp(logits - 1e9 * (mx.arange(logits.shape[1]) == self.marker))
        total = mx.logaddexp(marker, others)

        branches = window.branches
        owners = [number for number, branch in enumerate(branches) for _ in branch.reply]
        targets = mx.array([token for branch in branches for token in branch.reply])
        wanted = mx.take_along_axis(logits, targets[:, None], axis=1)[:, 0]
        if teacher is not None:
            rows = mx.array([row for row, n in enumerate(owners) if branches[n].kind == DISTILLED_KIND])
            wanted = wanted.at[rows].add((teacher * logits[rows]).sum(axis=1) - wanted[rows])
        owned = (mx.array(owners) == mx.arange(len(branches))[:, None]).astype(mx.float32)
        reply = (owned * (total - wanted)).sum(axis=1) / owned.sum(axis=1)

        first = owned.argmax(axis=1)
        is_fault = targets[first] == self.marker
        decision = total[first] - mx.where(is_fault, marker[first], others[first])
        weight = mx.where(is_fault, self.settings.topic_weight, 1.0)
        loss = self.settings.decision_weight * decision + weight * reply
        return Scores(loss, mx.exp(marker - total)[first], is_fault)
