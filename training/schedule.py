"""How far a run has come, and what that means for the learning rate and the data order."""

import math
import random
from dataclasses import dataclass
from functools import lru_cache

from .settings import Hyperparameters

_WARMUP = 0.03


@dataclass(frozen=True)
class Schedule:
    settings: Hyperparameters
    windows: int  # In the training data.

    @property
    def steps(self) -> int:
        settings = self.settings
        return settings.steps or math.ceil(settings.epochs * self.windows / settings.windows_per_step)

    def progress(self, step: int, seconds: float) -> float:
        """From 0 to 1. It follows the clock under `hours`, so a throttled laptop still ends on time."""
        by_time = seconds / (self.settings.hours * 3600) if self.settings.hours and step else 0.0
        return min(1.0, max(step / self.steps, by_time))

    def seconds_left(self, step: int, seconds: float) -> float:
        return seconds * (1 / self.progress(step, seconds) - 1)

    def learning_rate(self, step: int, seconds: float) -> float:
        """A short warm-up, then a straight line to zero."""
        if self.settings.lr_schedule:
            return self.settings.lr_schedule.at(step)
        warm = min(1.0, self.progress(step + 1, seconds) / _WARMUP)
        return self.settings.learning_rate * warm * (1 - self.progress(step, seconds))

    def batch(self, step: int) -> list[int]:
        """The step's windows. They follow from the seed and the step, so resuming needs no other state."""
        size = self.settings.windows_per_step
        places = (divmod(place, self.windows) for place in range(step * size, (step + 1) * size))
        return [_shuffled(self.windows, self.settings.seed, epoch)[index] for epoch, index in places]

    def epochs_done(self, step: int) -> float:
        return step * self.settings.windows_per_step / self.windows


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, epoch: int) -> list[int]:
    return random.Random(f"{seed}/{epoch}").sample(range(count), count)
