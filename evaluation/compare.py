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
from .measures import gains, measure, misses
from .models import CachedModel
from .predictions import Control, EvalSet, Prediction, Tick, predict

Counting = Callable[[str, int], AbstractContextManager[Tick]]  # A progress bar, from its title and total.

SYSTEMS = {"base": "base", "tuned": "tuned", "rag": "plain RAG", "whole": "whole chat"}

_STAGES = {"base": "Base model", "rag": "Plain RAG", "whole": "The whole chat"}
_CURVE_POINTS = 40
_BESIDE_THE_CHAT = 400  # Tokens for the instructions, the question and the reply.


@dataclass
class Contest:
    eval_set: EvalSet
    model: str
    threshold: float | None
    outcomes: dict[str, list[Prediction]] = field(default_factory=dict)  # "base", "tuned" and the baselines.
    controls: dict[str, list[Prediction]] = field(default_factory=dict)
    curve: list[calibration.Point] = field(default_factory=list)
    verdicts: dict[str, list[bool | None]] = field(default_factory=dict)
    judge_failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    drift: float | None = None

    @property
    def main(self) -> str:
        """The system that the report is about."""
        return "tuned" if "tuned" in self.outcomes else "base"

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
            **(
                {"gain": _plain(gains(runs["base"], runs["tuned"]))}
                if {"base", "tuned"} <= runs.keys()
                else {}
            ),
            "misses": {name: misses(run) for name, run in runs.items()},
            "own_chat": self.eval_set.kernel is not None,
            "brief": self.eval_set.brief,
            "drift": self.drift,
            "notes": self.notes,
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
    baselines: bool = False,
    full: bool = False,
    judge: Judge | None = None,
) -> Contest:
    """`full` adds the controls and, for an adapter, the curve over thresholds."""
    if not (count := len(eval_set.questions)):
        raise PagefaultError("There are no questions to ask.")
    threshold = eval_set.profile.threshold
    done = Contest(eval_set, cached.model, threshold)
    untuned = replace(cached, adapter=None)  # A copy, which is freed before the other loads.
    runs = {"base": eval_set} if base or not cached.adapter else {}
    if baselines:
        runs["rag"] = replace(eval_set, baseline="rag")
        if reason := _too_long(eval_set, untuned.longest_prompt):
            done.notes.append(reason)
        else:
            runs["whole"] = replace(eval_set, baseline="whole")
    model = untuned.at(None)
    for name, run in runs.items():
        with counting(_STAGES[name], count) as tick:
            done.outcomes[name] = predict(run, model, tick)
    if cached.adapter:
        del untuned
        model = cached.at(threshold)
        with counting("Tuned model", count) as tick:
            done.outcomes["tuned"] = predict(eval_set, model, tick)
    done.outcomes = {name: done.outcomes[name] for name in SYSTEMS if name in done.outcomes}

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


def _too_long(eval_set: EvalSet, longest: int) -> str | None:
    """A column that left out the long chats could not be compared with the others."""
    tokens = max(eval_set.whole_chat(conversation).tokens for conversation in eval_set.conversations)
    if tokens + _BESIDE_THE_CHAT <= longest:
        return None
    return f"The whole chat was not tried: it has {tokens:,} tokens, and a prompt may have {longest:,}."


def _thinned(points: list[calibration.Point]) -> list[calibration.Point]:
    return [*points[: -1 : 1 + len(points) // _CURVE_POINTS], points[-1]]


def _plain(measures: dict[str, Estimate | None]) -> dict[str, Any]:
    return {key: asdict(estimate) if estimate else None for key, estimate in measures.items()}
