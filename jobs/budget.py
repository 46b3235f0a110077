"""Fitting a whole tune into its hours, from the rates that the rehearsal measured."""

import math
from dataclasses import dataclass

from .progress import duration

_SCORING_SHARE = 0.25  # Of the time, when there is not enough for everything.
_VALIDATION_SHARE = 0.05
_LEAST_TRAINING_SHARE = 1 / 3
_FEWEST_QUESTIONS, _FEWEST_WINDOWS = 12, 4
_SPEED_OF_3B = 2.5  # Over the 8B's, by their weights.


@dataclass(frozen=True)
class Work:
    steps: int
    valid_windows: int  # In each validation.
    calibration_questions: int
    held_out_questions: int


@dataclass(frozen=True)
class Rates:
    step_seconds: float
    answer_seconds: float
    validations: int

    def validating(self, work: Work) -> float:
        return self.validations * work.valid_windows * self.answer_seconds

    def scoring(self, work: Work) -> float:
        """A held-out question goes to two models. One for calibration is reloaded, and brings a short one."""
        return 2 * (work.held_out_questions + work.calibration_questions) * self.answer_seconds

    def total(self, work: Work) -> float:
        return work.steps * self.step_seconds + self.validating(work) + self.scoring(work)


def fit(wanted: Work, rates: Rates, seconds: float) -> Work:
    """What fits. Measuring gives way before training does, but only down to its share."""
    measuring = rates.validating(wanted) + rates.scoring(wanted)
    spare = (seconds - wanted.steps * rates.step_seconds) / measuring

    def cut(count: int, cost: float, share: float, fewest: int) -> int:
        return min(count, max(fewest, int(count * max(spare, share * seconds / max(cost, 1e-9)))))

    windows = cut(wanted.valid_windows, rates.validating(wanted), _VALIDATION_SHARE, _FEWEST_WINDOWS)
    calibration, held_out = (
        cut(count, rates.scoring(wanted), _SCORING_SHARE, _FEWEST_QUESTIONS)
        for count in (wanted.calibration_questions, wanted.held_out_questions)
    )
    measured = Work(0, windows, calibration, held_out)
    left = max(seconds - rates.total(measured), seconds * _LEAST_TRAINING_SHARE)
    return Work(min(wanted.steps, max(1, int(left / rates.step_seconds))), windows, calibration, held_out)


def training_seconds(work: Work, rates: Rates, seconds: float) -> float:
    """The trainer's clock, which also runs while it validates."""
    return max(seconds - rates.scoring(work), rates.total(work) - rates.scoring(work))


def explain_cuts(wanted: Work, work: Work, rates: Rates, seconds: float, preset: str) -> str | None:
    """None if everything fits."""
    names = {
        "steps": "training steps",
        "valid_windows": "validation windows",
        "calibration_questions": "calibration questions",
        "held_out_questions": "held-out questions",
    }
    kept = [
        f"{getattr(work, field):,} of {getattr(wanted, field):,} {name}"
        for field, name in names.items()
        if getattr(work, field) < getattr(wanted, field)
    ]
    lines = [f"In {duration(seconds)}, this machine has time for about {', '.join(kept)}."] if kept else []
    if rates.total(work) > seconds:
        lines.append(f"The job will run over, to about {duration(rates.total(work))}.")
    if not lines:
        return None
    lines.append(f"--hours {math.ceil(rates.total(wanted) / 3600)} would cut nothing.")
    if work.held_out_questions < wanted.held_out_questions:
        lines.append("`pagefault eval` scores every question afterwards.")
    if preset == "8b" and work.steps < wanted.steps / 2:
        lines.append(
            f"--preset 3b would take about {_SPEED_OF_3B} times as many steps, and is likely to do better."
        )
    return " ".join(lines)
