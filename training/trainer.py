"""The model, its optimizer and one step of training. It knows nothing of files or schedules."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import mlx.core as mx
import mlx.nn as nn
import mlx.optimizers as optim
from mlx.utils import tree_flatten, tree_map, tree_unflatten

from ..inference.adapters import add_lora, lora_weights, set_lora_weights
from ..inference.layers import PLAIN_DECODERS
from ..inference.loading import load_network
from ..kernel import PagefaultError
from .checkpoints import Checkpoint, Position
from .examples import SharedWindow
from .loss import Objective
from .metrics import auroc
from .plain import recompute_blocks
from .precision import mix_precision
from .ranks import lead_arrays
from .settings import Hyperparameters

_MAX_GRADIENT_NORM = 1.0


class Trainer:
    def __init__(self, settings: Hyperparameters, marker: int | None) -> None:
        self.group = mx.distributed.init()
        if settings.windows_per_step < (ranks := self.group.size()):
            raise PagefaultError(f"{ranks} machines need --windows-per-step of at least {ranks}.")
        self.network = load_network(settings.model, settings.bits)
        mx.random.seed(settings.seed)
        add_lora(self.network, settings.lora)
        if not lora_weights(self.network):
            raise PagefaultError(
                f"{settings.model} has no layers called {', '.join(settings.lora.keys or ())}."
            )
        mix_precision(self.network)
        self.network.train()  # Some architectures have a faster kernel for inference, with no gradient.
        self.objective = Objective(self.network, marker, settings)
        if not self.objective.shares_prefix:
            if settings.method == "alora":
                raise PagefaultError(f"alora needs a {', '.join(PLAIN_DECODERS)} model with full attention.")
            if settings.recompute is not False:
                recompute_blocks(self.network.layers[-settings.lora.layers :])
        self.optimizer = optim.AdamW(settings.learning_rate, weight_decay=0.0, bias_correction=True)
        self.optimizer.init(self.network.trainable_parameters())

    def step(self, windows: Sequence[SharedWindow], learning_rate: float) -> float:
        """Update on the mean loss of the windows' examples, and return it. A non-finite one is skipped."""
        loss, gradients = mx.array(0.0), None
        for window in self.objective.passes(windows[self.group.rank() :: self.group.size()]):
            more_loss, more = self.objective.gradients(window)
            loss, gradients = loss + more_loss, tree_map(mx.add, gradients, more) if gradients else more
            mx.eval(loss, gradients)

        weight = sum(map(self.objective.weight, windows))
        gradients = nn.average_gradients(gradients, self.group)
        gradients = tree_map(lambda gradient: gradient * (self.group.size() / weight), gradients)
        gradients, norm = optim.clip_grad_norm(gradients, _MAX_GRADIENT_NORM)
        if not math.isfinite(float(norm)):
            return math.nan
        mean_loss = float(mx.distributed.all_sum(loss, group=self.group)) / weight
        if math.isfinite(mean_loss):
            self.optimizer.learning_rate = learning_rate
            self.optimizer.update(self.network, gradients)
            mx.eval(self.network.trainable_parameters(), self.optimizer.state)
        return mean_loss

    def validate(self, windows: Iterable[SharedWindow]) -> dict[str, float]:
        """The loss, and how often the model would fault where it should and where it should not."""
        total, weight = 0.0, 0
        probabilities: dict[bool, list[float]] = {True: [], False: []}
        for window in self.objective.passes(windows):
            scores = self.objective.scores(window)
            mx.eval(scores.loss, scores.fault_probability)
            total, weight = total + float(scores.loss.sum()), weight + self.objective.weight(window)
            for probability, is_fault in zip(scores.fault_probability, scores.is_fault, strict=True):
                probabilities[bool(is_fault)].append(float(probability))
        result = {"valid_loss": total / weight}
        positives, negatives = probabilities[True], probabilities[False]
        if positives and negatives:
            result["right_faults"] = fmean(p >= 0.5 for p in positives)
            result["wrong_faults"] = fmean(p >= 0.5 for p in negatives)
            result["auroc"] = auroc(positives, negatives)
        return result

    def checkpoint(self, position: Position, identity: dict[str, Any]) -> Checkpoint:
        return Checkpoint(
            lora_weights(self.network), dict(tree_flatten(self.optimizer.state)), position, identity
        )

    def restore(self, checkpoint: Checkpoint, source: Path) -> None:
        set_lora_weights(self.network, checkpoint.weights, source)
        self.optimizer.state = tree_unflatten(list(checkpoint.optimizer.items()))

    def follow_lead(self) -> None:
        if self.group.size() > 1:
            self.network.update(lead_arrays(self.network.trainable_parameters()))
            self.optimizer.state = lead_arrays(self.optimizer.state)
