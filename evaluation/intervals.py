"""Means over questions, with 95% intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_Z = 1.959964
_RESAMPLES = 4000


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    count: int


def share(outcomes: Sequence[bool]) -> Estimate | None:
    """Wilson's interval, which stays honest at 0 and 100%, where a bootstrap has no width."""
    if not (n := len(outcomes)):
        return None
    p, pull = sum(outcomes) / n, _Z**2 / n
    centre = (p + pull / 2) / (1 + pull)
    half = math.sqrt(pull * p * (1 - p) + pull**2 / 4) / (1 + pull)
    return Estimate(p, max(0.0, centre - half), min(1.0, centre + half), n)


def mean(values: Sequence[float]) -> Estimate | None:
    """A seeded percentile bootstrap."""
    if not values:
        return None
    means = np.random.default_rng(0).choice(values, (_RESAMPLES, len(values))).mean(axis=1)
    low, high = np.quantile(means, [0.025, 0.975])
    return Estimate(float(np.mean(values)), float(low), float(high), len(values))
