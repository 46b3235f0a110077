"""Fitting one of the pager's small networks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..inference import linux  # noqa: F401  It must come before MLX, to give it a fast BLAS.
from ..kernel.paging.catalog import Floats
from ..kernel.paging.ranker import Network

import mlx.core as mx  # isort: skip
import mlx.optimizers as optimizers  # isort: skip

Weights = dict[str, mx.array]
Loss = Callable[..., mx.array]  # Of the scores (members, ..., outputs), and a batch of each of the labels.


@dataclass(frozen=True)
class Descent:
    members: int = 3  # Networks from different starts, whose scores are averaged.
    units: int = 24  # In each.
    epochs: int = 12
    batch: int = 64
    rate: float = 0.02
    decay: float = 0.3
    least_spread: float = 0.05  # Added to each signal's, so that a rare one is not blown up.


def softmax_loss(scores: mx.array, targets: mx.array, offsets: mx.array) -> mx.array:
    """Over each case's candidates. `offsets` are added to their scores, and not learned."""
    logits = scores[..., 0] + offsets
    return (targets * (mx.logsumexp(logits, axis=-1, keepdims=True) - logits)).sum()


def logistic_loss(scores: mx.array, truths: mx.array, weights: mx.array) -> mx.array:
    return (weights[:, None] * (mx.logaddexp(scores, 0) - truths * scores)).sum()


def one_cycle(rate: float, steps: int, decay: float = 0.0) -> optimizers.AdamW:
    warm = 1 + steps // 10
    rates = [optimizers.linear_schedule(0, rate, warm), optimizers.cosine_decay(rate, steps)]
    return optimizers.AdamW(
        optimizers.join_schedules(rates, [warm]), weight_decay=decay, bias_correction=True
    )


def fit_network(
    names: Sequence[str],
    values: Floats,
    labels: Sequence[NDArray[np.float32]],
    loss: Loss,
    outputs: int,
    descent: Descent,
) -> Network:
    """`values` is (cases, ..., signals), and each of `labels` has an entry for each case."""
    rng, signals, members = np.random.default_rng(0), values.shape[-1], descent.members
    sample = values[:: 1 + len(values) // 4000].reshape(-1, signals)
    mean, scale = sample.mean(axis=0), 1 / (sample.std(axis=0) + np.float32(descent.least_spread))
    weights = {
        "direct": mx.zeros((members, signals, outputs)),
        "hidden": mx.array(rng.normal(0, signals**-0.5, (members, signals, descent.units)), mx.float32),
        "bias": mx.zeros((members, 1, descent.units)),
        "output": mx.zeros((members, descent.units, outputs)),
        "offset": mx.zeros((members, 1, outputs)),
    }

    def batch_loss(weights: Weights, inputs: mx.array, *labels: mx.array) -> mx.array:
        flat = inputs.reshape(-1, signals)
        units = mx.maximum(flat @ weights["hidden"] + weights["bias"], 0)
        scores = flat @ weights["direct"] + units @ weights["output"] + weights["offset"]
        return loss(scores.reshape(members, *inputs.shape[:-1], outputs), *labels)

    per_epoch = -(-len(values) // descent.batch)
    optimizer = one_cycle(descent.rate, descent.epochs * per_epoch, descent.decay)
    for _ in range(descent.epochs):
        for chosen in np.array_split(rng.permutation(len(values)), per_epoch):
            batch = map(mx.array, ((values[chosen] - mean) * scale, *(each[chosen] for each in labels)))
            weights = optimizer.apply_gradients(mx.grad(batch_loss)(weights, *batch), weights)
            mx.eval(weights, optimizer.state)

    # One wide network that reads the signals as they come.
    fitted = {name: np.array(each) for name, each in weights.items()}
    direct, hidden = (
        fitted["direct"].mean(axis=0) * scale[:, None],
        np.hstack(list(fitted["hidden"])) * scale[:, None],
    )
    bias, offset = fitted["bias"].ravel() - mean @ hidden, fitted["offset"].mean(axis=0)[0] - mean @ direct
    return Network(list(names), direct, hidden, bias, np.vstack(list(fitted["output"])) / members, offset)
