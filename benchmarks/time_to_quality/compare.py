"""One set of rows, raced on each seed: our trainer at the preset's rate, and mlx-lm at its best."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

from ...kernel.files import read_json, write_json
from ...training.settings import Hyperparameters
from ..trainers import isolated
from . import runs
from .runs import RunResult
from .search import best_rate, seconds_to_reach

TRAINERS = {"ours": runs.ours, "stock": runs.stock}
SWEEP_SHARE = 0.25  # Of mlx-lm's time. Its rate is chosen on runs of this length.


@dataclass(frozen=True)
class Race:
    settings: Hyperparameters
    folder: Path  # The rows, and each finished run, which is not made again.
    seconds: float  # That mlx-lm trains for.
    cpu_time: bool = False
    on_step: Callable[[str], None] = lambda step: None

    def result(self, seeds: int) -> dict[str, Any]:
        best, sweep = self.sweep()
        rates = {"ours": self.settings.learning_rate, "stock": best}
        races = [self.race(rates, seed) for seed in range(seeds)]
        ratio = median(race["ratio"] or math.inf for race in races)
        return {
            "ratio": ratio if ratio < math.inf else None,
            "batch_size": self.settings.windows_per_step,
            "learning_rates": rates,
            "stock_loss_by_learning_rate": sweep,
            "seeds": races,
        }

    def sweep(self) -> tuple[float, dict[float, float]]:
        """mlx-lm has no presets, and our rate can make it diverge, since its Adam has no bias correction."""
        losses = {}

        def loss_at(rate: float) -> float:
            losses[rate] = self.train("stock", rate, 0, SWEEP_SHARE * self.seconds).valid_loss
            return losses[rate]

        return best_rate(loss_at, self.settings.learning_rate), dict(sorted(losses.items()))

    def race(self, rates: dict[str, float], seed: int) -> dict[str, Any]:
        theirs, tried = self.train("stock", rates["stock"], seed, self.seconds), []

        def train_for(seconds: float) -> RunResult:
            tried.append(self.train("ours", rates["ours"], seed, seconds))
            return tried[-1]

        seconds = seconds_to_reach(theirs.valid_loss, train_for, SWEEP_SHARE * self.seconds)
        return {
            "ratio": seconds and seconds / theirs.seconds,
            "stock": asdict(theirs),
            "ours": [asdict(each) for each in tried],
        }

    def train(self, trainer: str, rate: float, seed: int, seconds: float) -> RunResult:
        clock = "cpu" if self.cpu_time else "wall"
        path = self.folder / "runs" / f"{trainer}-{rate:g}-{seed}-{seconds:g}-{clock}.json"
        if not path.exists():
            self.on_step(f"{self.folder.name}, seed {seed}: {trainer} for {seconds:.0f} s at {rate:g}")
            settings = replace(self.settings, learning_rate=rate, seed=seed, hours=seconds / 3600)
            write_json(path, asdict(isolated(TRAINERS[trainer], settings, self.folder, self.cpu_time)))
        return RunResult(**read_json(path))
