"""Fitting a `Network`: the same softmax loss as in `fitting`, through one hidden layer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..data_prep.conversation import Conversation
from ..evaluation.trials import FOLDS, MOLWENI, Trial, open_trials
from ..kernel.paging.models import Embedder
from ..kernel.paging.ranker import Network, Ranker
from .adam import Floats, minimise
from .fitting import Lists, fit, modes

# Bayes' rule gives this weight, and the data has too few speakers in a chat to teach it.
FIXED = {"speaker_rarity": 1.0}
_BATCH = 64  # Questions.
_HARD, _ONE_IN = 40, 10  # Past a question's best candidates, a sample stands for the rest.


@dataclass(frozen=True)
class Shape:
    members: int = 3  # Networks from different seeds, whose scores are averaged.
    units: int = 24  # In each.
    epochs: int = 20
    rate: float = 0.02
    decay: float = 0.3
    least_spread: float = 0.05  # Added to each signal's, so that a rare one is not blown up.


@dataclass(frozen=True)
class Batch:
    values: Floats  # (candidates, signals), standardised.
    offsets: Floats  # What is added to each score and not learned.
    targets: Floats
    sizes: NDArray[np.intp]


def fit_network(lists: Lists, shape: Shape | None = None) -> Network:
    shape = shape or Shape()
    rng, names = np.random.default_rng(0), lists.names
    fixed = np.array([FIXED.get(name, 0) for name in names], np.float32)
    mean, scale = (
        lists.values.mean(axis=0),
        (fixed == 0) / (lists.values.std(axis=0) + np.float32(shape.least_spread)),
    )
    rough = fit(lists).score(names, lists.values.T) if lists.sizes.max() > _HARD else lists.targets
    fitted = [
        _descend(_batches(lists, rough, fixed, mean, scale, rng), shape, rng) for _ in range(shape.members)
    ]
    weights, hidden, bias, output = zip(*fitted, strict=True)
    joined = np.hstack(hidden) * scale[:, None]
    return Network(
        dict(zip(names, rounded(np.mean(weights, axis=0) * scale + fixed), strict=True)),
        dict(zip(names, map(rounded, joined), strict=True)),
        rounded(np.hstack(bias) - mean @ joined),
        rounded(np.hstack(output) / shape.members),
    )


def gradients(parameters: Sequence[Floats], batch: Batch) -> list[Floats]:
    weights, hidden, bias, output = parameters
    starts = np.cumsum(batch.sizes) - batch.sizes
    units = np.maximum(batch.values @ hidden + bias, 0)
    scores = batch.values @ weights + units @ output + batch.offsets
    odds = np.exp(scores - np.maximum.reduceat(scores, starts).repeat(batch.sizes))
    importance = np.add.reduceat(batch.targets, starts) / np.add.reduceat(odds, starts)
    errors = odds * importance.repeat(batch.sizes) - batch.targets
    back = (units > 0) * errors[:, None]
    slopes = errors @ batch.values, batch.values.T @ back * output, back.sum(axis=0) * output, errors @ units
    return list(map(np.asarray, slopes))


def _descend(batches: list[Batch], shape: Shape, rng: np.random.Generator) -> list[Floats]:
    signals = batches[0].values.shape[1]
    start = [
        np.zeros(signals),
        rng.normal(0, 0.1, (signals, shape.units)),
        np.zeros(shape.units),
        np.zeros(shape.units),
    ]
    parameters = [each.astype(np.float32) for each in start]
    order = np.concatenate([rng.permutation(len(batches)) for _ in range(shape.epochs)])
    minimise(
        parameters,
        lambda step: gradients(parameters, batches[order[step - 1]]),
        len(order),
        shape.rate,
        shape.decay,
    )
    return parameters


def _batches(
    lists: Lists, rough: Floats, fixed: Floats, mean: Floats, scale: Floats, rng: np.random.Generator
) -> list[Batch]:
    questions, offsets = [], lists.values @ fixed
    for rows in np.split(np.arange(len(rough)), np.cumsum(lists.sizes)[:-1]):
        ranked = rows[np.argsort(-(rough[rows] + 1000 * lists.targets[rows].astype(bool)), kind="stable")]
        sampled = ranked[_HARD + rng.integers(_ONE_IN) :: _ONE_IN]
        offsets[sampled] += np.log(_ONE_IN)
        questions.append(np.concatenate([ranked[:_HARD], sampled]))
    batches = []
    for chosen in np.array_split(rng.permutation(len(questions)), -(-len(questions) // _BATCH)):
        rows, sizes = np.concatenate([questions[n] for n in chosen]), [len(questions[n]) for n in chosen]
        values = (lists.values[rows] - mean) * scale
        batches.append(Batch(values, offsets[rows], lists.targets[rows], np.array(sizes)))
    return batches


def fit_network_folds(trials: Sequence[Trial], folds: int = FOLDS) -> dict[int, Ranker]:
    """For each fold, a ranker that has seen none of its conversations."""
    present = sorted({trial.fold % folds for trial in trials})
    return {
        fold: fit_network(Lists.of([each for each in trials if each.fold % folds != fold]))
        for fold in present
    }


def fit_networks(
    conversations: Mapping[str, Sequence[Conversation]], embedder: Embedder | None
) -> dict[str, Network]:
    """One for keywords alone and, given an embedder, one for use with it."""
    networks, fitted = {}, {source: group for source, group in conversations.items() if source != MOLWENI}
    for mode, encoder in modes(embedder).items():
        with open_trials(fitted, encoder, len) as trials:
            networks[mode] = fit_network(Lists.of(trials))
    return networks


def rounded(values: Floats) -> list[float]:
    return [round(value, 3) for value in values.tolist()]
