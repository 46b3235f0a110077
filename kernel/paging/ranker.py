"""The learned part of paging: from named signals to a score."""

import json
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from ..errors import PagefaultError
from .catalog import Floats

NETWORKS = Path(__file__).with_name("networks.json")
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


@dataclass(frozen=True)
class Network(Ranker):
    """With one hidden layer, so that a signal can count for more in one kind of chat than in another.

    score = weights · signals + output · relu(hidden · signals + bias)
    """

    hidden: dict[str, list[float]]  # From each signal to each unit.
    bias: list[float]
    output: list[float]

    def score(self, names: list[str], values: Floats) -> Floats:
        units = np.maximum(self._inputs(names, values), 0)
        return np.asarray(self._direct @ values + self._layers[2] @ units)

    def contributions(self, names: list[str], values: Floats) -> Floats:
        """Each unit's change from the average candidate is shared out among the signals that caused it."""
        hidden, _, output = self._layers
        mean = values.mean(axis=1, keepdims=True)
        inputs, usual = self._inputs(names, values), self._inputs(names, mean)
        slopes = (np.maximum(inputs, 0) - np.maximum(usual, 0)) / np.where(inputs == usual, 1, inputs - usual)
        return np.asarray(
            super().contributions(names, values) + (hidden.T * output) @ slopes * (values - mean)
        )

    def _inputs(self, names: list[str], values: Floats) -> Floats:
        if names != list(self.hidden):
            raise PagefaultError("The ranker was fitted on other signals. Run `pagefault bench refit`.")
        return np.asarray(self._layers[0] @ values + self._layers[1][:, None])

    @cached_property
    def _direct(self) -> Floats:
        return self._vector(list(self.hidden))

    @cached_property
    def _layers(self) -> tuple[Floats, Floats, Floats]:
        hidden = np.array(list(self.hidden.values()), np.float32).T
        return hidden, np.array(self.bias, np.float32), np.array(self.output, np.float32)


@cache
def shipped_rankers() -> dict[str, Ranker]:
    return {name: Network(**each) for name, each in json.loads(NETWORKS.read_bytes())["rankers"].items()}
