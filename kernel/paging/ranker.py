"""The learned part of paging: a weight for each named signal."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from .catalog import Floats

WEIGHTS = Path(__file__).with_name("weights.json")
KEYWORDS, EMBEDDINGS = "keywords", "embeddings"


@dataclass(frozen=True)
class Ranker:
    weights: dict[str, float]

    def score(self, names: list[str], values: Floats) -> Floats:
        """From (signals, candidates) to a score for each candidate."""
        return self._vector(names) @ values

    def contributions(self, names: list[str], values: Floats) -> Floats:
        """What each signal adds to each candidate's score, beside the average candidate."""
        return np.asarray(self._vector(names)[:, None] * (values - values.mean(axis=1, keepdims=True)))

    def _vector(self, names: list[str]) -> Floats:
        return np.array([self.weights.get(name, 0) for name in names], np.float32)


@cache
def shipped_rankers() -> dict[str, Ranker]:
    sets = json.loads(WEIGHTS.read_text())
    return {name: Ranker(sets[name]) for name in (KEYWORDS, EMBEDDINGS)}
