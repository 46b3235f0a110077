"""Fitting the ranker: a softmax over each question's candidates should fall on its evidence."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..evaluation.trials import (
    CHATS,
    CROWDED,
    LIVES,
    LOCOMO,
    LONGMEMEVAL,
    NOTES,
    PEOPLE,
    SQUAD,
    Trial,
)
from ..kernel import PagefaultError
from ..kernel.paging.models import Embedder
from ..kernel.paging.ranker import EMBEDDINGS, KEYWORDS, Ranker

# What one question counts for. LongMemEval has few, and generated ones are many and alike.
IMPORTANCE = {LOCOMO: 1.0, LONGMEMEVAL: 3.0, CHATS: 0.2, NOTES: 0.05}
IMPORTANCE |= {PEOPLE: 0.3, LIVES: 0.1, CROWDED: 0.35, SQUAD: 0.3}
PENALTY = 2.0  # On the squared weights.

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Lists:
    """The candidates of many questions, end to end."""

    names: list[str]
    values: Floats  # (candidates, signals)
    targets: Floats  # A question's importance, shared among its evidence.
    sizes: NDArray[np.intp]

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> Self:
        # A question about an old value also cites its correction, which comes by a link and not by rank.
        useful = [trial for trial in trials if trial.relevant.any() and trial.question.category != "then"]
        if not useful:
            raise PagefaultError("There are no questions with evidence to fit the ranker on.")
        targets = [t.relevant * IMPORTANCE[t.source] / len(t.question.evidence) for t in useful]
        return cls(
            useful[0].candidates.names,
            np.concatenate([trial.candidates.values.T for trial in useful]),
            np.concatenate(targets, dtype=np.float32),
            np.array([len(each) for each in targets]),
        )


def fit(lists: Lists, *, without: Collection[str] = (), start: Ranker | None = None) -> Ranker:
    """Newton's method. The loss is convex, so `start` changes only how long it takes."""
    used = np.array([name not in without for name in lists.names])
    weights = used * np.array(
        [start.weights.get(name, 0) if start else 0 for name in lists.names], np.float32
    )
    loss, chances = _loss(lists, weights)
    for _ in range(50):
        gradient, hessian = _derivatives(lists, weights, chances)
        step = np.zeros_like(weights)
        step[used] = np.linalg.solve(hessian[used][:, used], gradient[used])
        if gradient @ step < 0.05:
            weights -= step
            break
        while (tried := _loss(lists, weights - step))[0] > loss:
            step /= 2
        weights, (loss, chances) = weights - step, tried
    return Ranker({name: round(float(weight), 3) for name, weight in zip(lists.names, weights, strict=True)})


def _loss(lists: Lists, weights: Floats) -> tuple[float, Floats]:
    """With it, each candidate's probability within its question."""
    starts, scores = np.cumsum(lists.sizes) - lists.sizes, lists.values @ weights
    scores -= np.maximum.reduceat(scores, starts).repeat(lists.sizes)
    scores -= np.log(np.add.reduceat(np.exp(scores), starts)).repeat(lists.sizes)
    return float(PENALTY / 2 * weights @ weights - lists.targets @ scores), np.exp(scores)


def _derivatives(lists: Lists, weights: Floats, chances: Floats) -> tuple[Floats, Floats]:
    starts = np.cumsum(lists.sizes) - lists.sizes
    importance = np.add.reduceat(lists.targets, starts)
    expected = chances * importance.repeat(lists.sizes)
    weighted = lists.values * expected[:, None]
    sums = np.add.reduceat(weighted, starts)
    hessian = weighted.T @ lists.values - (sums / importance[:, None]).T @ sums
    gradient = (expected - lists.targets) @ lists.values + PENALTY * weights
    return gradient, hessian + PENALTY * np.eye(len(weights), dtype=np.float32)


def modes(embedder: Embedder | None) -> dict[str, Embedder | None]:
    return {KEYWORDS: None} if embedder is None else {KEYWORDS: None, EMBEDDINGS: embedder}
