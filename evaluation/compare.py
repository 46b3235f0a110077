"""Base against tuned, on conversations that the adapter never saw."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean
from typing import Any, get_args

from ..data_prep.conversation import Conversation
from ..inference.adapters import Manifest
from ..kernel import PagefaultError
from . import calibration
from .intervals import Estimate
from .judge import Judge
from .measures import gains, measure
from .models import CachedModel
from .predictions import Control, EvalSet, Outcome, Tick, predict

Counting = Callable[[str, int], AbstractContextManager[Tick]]  # A progress bar, from its title and total.

_CURVE_POINTS = 40


@dataclass
class Comparison:
    eval_set: EvalSet
    model: str
    threshold: float | None
    outcomes: dict[str, list[Outcome]] = field(default_factory=dict)  # "base", "tuned" or both.
    controls: dict[str, list[Outcome]] = field(default_factory=dict)
    curve: list[calibration.Point] = field(default_factory=list)
    verdicts: dict[str, list[bool | None]] = field(default_factory=dict)
    judge_failures: list[str] = field(default_factory=list)

    def results(self) -> dict[str, Any]:
        runs = self.outcomes
        return {
            "model": self.model,
            "threshold": self.threshold,
            "conversations": [conversation.id for conversation in self.eval_set.conversations],
            "questions": len(self.eval_set.questions),
            "prompt_version": self.eval_set.profile.prompt_version,
            "limits": asdict(self.eval_set.profile.limits),
            **{name: _plain(measure(run, self.verdicts.get(name, ()))) for name, run in runs.items()},
            **({"gain": _plain(gains(runs["base"], runs["tuned"]))} if len(runs) == 2 else {}),
            "cost": {
                name: {"tokens": fmean(o.tokens for o in run), "seconds": fmean(o.seconds for o in run)}
                for name, run in runs.items()
            },
            "controls": {name: _plain(measure(run)) for name, run in self.controls.items()},
            "curve": [asdict(point) for point in self.curve],
            "judge_failures": self.judge_failures,
        }


def check_held_out(conversations: Sequence[Conversation], manifest: Manifest) -> None:
    for conversation in conversations:
        if conversation.id in manifest.train_conversations + manifest.valid_conversations:
            raise PagefaultError(
                f"The adapter was trained or calibrated on {conversation.id}, so it cannot be scored there."
            )


def compare_models(
    eval_set: EvalSet,
    cached: CachedModel,
    counting: Counting,
    *,
    base: bool = True,
    full: bool = False,
    judge: Judge | None = None,
) -> Comparison:
    """`full` adds the controls and, for an adapter, the curve over thresholds."""
    if not (count := len(eval_set.questions)):
        raise PagefaultError("There are no questions to ask.")
    threshold = eval_set.profile.threshold
    done = Comparison(eval_set, cached.model, threshold)
    if cached.adapter and base:
        with counting("Base model", count) as tick:  # A copy, which is freed before the other loads.
            done.outcomes["base"] = predict(eval_set, replace(cached, adapter=None).at(None), tick)
    name, model = "tuned" if cached.adapter else "base", cached.at(threshold)
    with counting(f"{name.capitalize()} model", count) as tick:
        done.outcomes[name] = predict(eval_set, model, tick)

    for control in get_args(Control) if full else ():
        with counting(f"With {control}", count) as tick:
            done.controls[control] = predict(replace(eval_set, control=control), model, tick)
    if full and cached.adapter and calibration.has_both_kinds(eval_set.questions):
        with counting("Every threshold", count) as tick:
            traces = calibration.trace(eval_set, cached.at, tick)
        done.curve = _thinned(calibration.curve(traces))
    if judge:
        with counting("Judging", count * len(done.outcomes)) as tick:
            done.verdicts = {name: judge.verdicts(run, tick) for name, run in done.outcomes.items()}
        done.judge_failures = judge.failures
    return done


def _thinned(points: list[calibration.Point]) -> list[calibration.Point]:
    return [*points[: -1 : 1 + len(points) // _CURVE_POINTS], points[-1]]


def _plain(measures: dict[str, Estimate | None]) -> dict[str, Any]:
    return {key: asdict(estimate) if estimate else None for key, estimate in measures.items()}
