"""The learned part of linking: which of a few statements, if any, is the other half of a change."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from .catalog import Floats
from .ranker import NETWORKS, Network

NO_LINK = "no_link"  # The one signal of the choice that none of them is.


@dataclass(frozen=True)
class Pair:
    signals: Mapping[str, float]
    vectors: Floats  # The earlier statement's and the later one's, end to end. Empty without an embedder.


@dataclass(frozen=True)
class Linker:
    """One that was fitted for an embedder reads its vectors. The other reads phrases in their place."""

    network: Network
    centre: list[float] = field(default_factory=list)  # The average message, which says nothing of any one.

    def chances(self, pairs: Sequence[Pair]) -> list[float]:
        """The best is weighed against no link alone, so that a value that changed often is still linked."""
        scores = self.network.score(self._names, choices(self._columns, pairs).T)
        odds = np.exp(scores - scores.max(), dtype=np.float64)
        chances, best = odds[1:] / odds.sum(), odds[1:].argmax()
        chances[best] = odds[1 + best] / (odds[0] + odds[1 + best])
        return list(chances.tolist())

    def centred(self, vectors: Floats) -> Floats:
        """Unit vectors again. One that is missing stays zero."""
        moved = vectors - self._centre
        lengths = np.maximum(np.sqrt(np.einsum("ij,ij->i", moved, moved)), 1e-6)
        return np.asarray(moved * (vectors.any(axis=1) / lengths)[:, None], np.float32)

    @cached_property
    def _names(self) -> list[str]:
        return list(self.network.weights)

    @cached_property
    def _columns(self) -> dict[str, int]:
        return columns_of(self._names[: len(self._names) - 2 * len(self.centre)])

    @cached_property
    def _centre(self) -> Floats:
        return np.array(self.centre, np.float32)


def columns_of(names: Sequence[str]) -> dict[str, int]:
    return {name: column for column, name in enumerate(names)}


def choices(columns: Mapping[str, int], pairs: Sequence[Pair]) -> Floats:
    """A row for no link, then one for each pair: its signals in these columns, and its vectors."""
    rows = np.zeros((1 + len(pairs), len(columns) + len(pairs[0].vectors)), np.float32)
    rows[0, columns[NO_LINK]] = 1
    for row, pair in zip(rows[1:], pairs, strict=True):
        known = [name for name in pair.signals if name in columns]
        row[[columns[name] for name in known]] = [pair.signals[name] for name in known]
        row[len(columns) :] = pair.vectors
    return rows


@cache
def shipped_linkers() -> dict[str, Linker]:
    """By the name of the embedder, and one for keywords alone."""
    fitted = json.loads(NETWORKS.read_bytes())["linkers"]
    return {name: Linker(Network(**each["network"]), each["centre"]) for name, each in fitted.items()}
