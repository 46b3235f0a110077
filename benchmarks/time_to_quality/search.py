"""The searches for the best learning rate, and for the time that reaches a loss."""

import math
from collections.abc import Callable
from functools import cache

from .runs import RunResult

_MOST_DOUBLINGS = 3


def best_rate(loss_at: Callable[[float], float], start: float) -> float:
    """Halve or double until both neighbours are worse."""

    @cache
    def loss(doublings: int) -> float:
        found = loss_at(start * 2.0**doublings)
        return found if math.isfinite(found) else math.inf

    step, place = -1 if loss(-1) < loss(0) else 1, 0
    while abs(place) < _MOST_DOUBLINGS and loss(place + step) < loss(place):
        place += step
    return float(start * 2.0**place)


def seconds_to_reach(loss: float, train_for: Callable[[float], RunResult], start: float) -> float | None:
    """Whole runs, each twice or half as long as the last, until two bracket the loss. None if none reach it.

    A point on one run's curve would not do, since the learning rate falls to zero at the end of each.
    """
    last = train_for(start)
    factor = 0.5 if (reached := last.valid_loss <= loss) else 2.0
    for doublings in range(1, _MOST_DOUBLINGS + 1):
        before, last = last, train_for(start * factor**doublings)
        if (last.valid_loss <= loss) != reached:
            share = (loss - before.valid_loss) / (last.valid_loss - before.valid_loss)
            return float(before.seconds * (last.seconds / before.seconds) ** share)
    return last.seconds if reached else None
