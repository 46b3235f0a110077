"""The learned part of paging: from named signals to scores, and from scores to beliefs."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..errors import PagefaultError
from .candidates import Candidates
from .catalog import Floats

WEIGHTS = Path(__file__).with_name("networks.json")
KEYWORDS, EMBEDDINGS = "keywords", "embeddings"


@dataclass(frozen=True)
class Network:
    """With one hidden layer, so that a signal can count for more in one kind of chat than in another."""

    names: Sequence[str]
    direct: Floats  # (signals, outputs)
    hidden: Floats  # (signals, units)
    bias: Floats  # (units,)
    output: Floats  # (units, outputs)
    offset: Floats  # (outputs,)

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        arrays = {name: np.array(each, np.float32) for name, each in record.items() if name != "names"}
        return cls(record["names"], **arrays)

    def __call__(self, values: Floats) -> Floats:
        """From (cases, signals) to (cases, outputs)."""
        units = np.maximum(values @ self.hidden + self.bias, 0)
        return np.asarray(values @ self.direct + units @ self.output + self.offset)


class Ranker(Network):
    def score(self, found: Candidates) -> Floats:
        if found.names != self.names:
            raise PagefaultError("The ranker was fitted on other signals. Run `pagefault bench refit`.")
        return self(found.values)[:, 0]

    def contributions(self, found: Candidates) -> Floats:
        """What each signal adds to each candidate's score, beside the average candidate.

        Each unit's change from the average is shared out among the signals that caused it.
        """
        mean = found.values.mean(axis=0)
        inputs, usual = found.values @ self.hidden + self.bias, mean @ self.hidden + self.bias
        slopes = (np.maximum(inputs, 0) - np.maximum(usual, 0)) / np.where(inputs == usual, 1, inputs - usual)
        return np.asarray((self.direct.T + slopes * self.output.T @ self.hidden.T) * (found.values - mean))


@cache
def shipped_weights() -> Any:
    return json.loads(WEIGHTS.read_bytes())


@cache
def shipped_rankers() -> dict[str, Ranker]:
    """One for keywords alone, one for any embedder, and by name those that were fitted with one."""
    return {name: Ranker.from_dict(each) for name, each in shipped_weights()["rankers"].items()}
