"""The whole job: prepare, train, calibrate and evaluate. Each stage resumes where it stopped."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any, Self

from ..data_prep.conversation import Conversation
from ..evaluation.everyday import everyday_suite
from ..evaluation.models import CachedModel
from ..evaluation.predictions import sample
from ..evaluation.replies import digest
from ..evaluation.report import RESULTS, write_report
from ..inference import registry
from ..inference.adapters import is_finished, read_manifest
from ..inference.loading import release_memory
from ..inference.preset import Preset
from ..kernel import PagefaultError
from ..kernel.files import read_json, write_json
from ..kernel.validation import validate
from ..training.checkpoints import Checkpoints, check_identity
from ..training.rehearsal import power_warning, rehearse
from ..training.run import Job
from ..training.schedule import Schedule
from ..training.settings import Hyperparameters
from ..training.supervisor import announce_training, exclusive, keep_awake
from . import budget
from .calibrate import calibrate
from .evaluate import Evaluation, pick_conversation
from .own_words import use_own_words
from .prepare import load_locomo, make_recipe, prepare
from .progress import Note, Report, duration, silent
from .train import download, make_settings, train

_VERSION = version("pagefault")
_DEMO_QUESTIONS = 30
_SAMPLING_SHARE = 0.45  # Sampling a window costs nearly as much as a step on it, and a repeat teaches less.


@dataclass(frozen=True)
class _Fitted:
    """What the rehearsal settled, kept in job.json for a resumed job. None means no cut."""

    training_hours: float | None
    valid_windows: int | None = None
    calibration_questions: int | None = None
    held_out_questions: int | None = None


@dataclass(frozen=True)
class Tuning:
    preset: Preset
    conversations: Sequence[Conversation]
    held_out: Sequence[Conversation]
    embedder: str | None = "default"
    steps: int | None = None

    @classmethod
    def on_locomo(
        cls,
        preset: Preset,
        *,
        locomo: Path | None = None,
        errata: Path | None = None,
        embedder: str | None = "default",
        steps: int | None = None,
        hours: float | None = None,
        limit: int | None = None,
    ) -> Self:
        """`hours` are for the whole job, and `limit` caps the questions of calibration and evaluation."""
        preset = replace(
            preset,
            hours=hours or (None if steps else preset.hours),
            calibration_questions=limit or preset.calibration_questions,
        )
        # The errata clean the training labels only, so that the scores stay comparable with published ones.
        held_out = sample([pick_conversation(load_locomo(locomo), make_recipe(preset).held_out)], limit)
        return cls(preset, load_locomo(locomo, errata), held_out, embedder, steps)

    @classmethod
    def on_generated_chats(
        cls, preset: Preset, *, steps: int | None = None, limit: int | None = None
    ) -> Self:
        return cls(preset, [], sample(everyday_suite(), limit or _DEMO_QUESTIONS), None, steps)

    def run(self, folder: Path, report: Report = silent) -> dict[str, Any]:
        """Return the held-out results. Each stage keeps its work in `folder`, so the same call resumes."""
        steps = {} if self.steps is None else {"steps": self.steps}
        if (begun := _as_begun(self.preset, folder)) != self.preset:
            report(Note(f"{folder} was begun with an earlier recipe, and goes on with that."))
            return replace(self, preset=begun).run(folder, report)
        job = Job(folder / "data", folder, make_settings(self.preset, **steps))
        keep_awake()
        report(Note(self._plan(folder)))
        with exclusive(folder), announce_training():
            download(job.settings.model, report)
            fitted = self._prepare(job, report)
            if not is_finished(folder):
                windows = fitted.valid_windows or job.settings.valid_windows
                settings = replace(job.settings, hours=fitted.training_hours, valid_windows=windows)
                train(replace(job, settings=settings), report=report)
            if "threshold" not in read_manifest(folder).validation:
                questions = self.preset.calibration_questions
                questions = min(questions, fitted.calibration_questions or questions)
                calibrate(folder, self.conversations, questions, self.embedder, report)
            report(Note(f"{folder} is {registry.offer(folder)}."))
            comparison = Evaluation(None, folder, self.embedder).run(
                sample(self.held_out, fitted.held_out_questions), self.conversations, report
            )
            return write_report(folder / "eval", comparison)

    def _plan(self, folder: Path) -> str:
        hours = self.preset.hours or (None if self.steps else self.preset.train.get("hours"))
        length = f"about {duration(hours * 3600)}" if hours else "as long as its steps take"
        return (
            "The plan: prepare examples, rehearse, train, calibrate, and score held-out questions. "
            f"{'That' if self.preset.hours else 'Training'} takes {length}. "
            f"It all goes to {folder}. If it is stopped, the same command goes on from there."
        )

    def _prepare(self, job: Job, report: Report) -> _Fitted:
        """Write the examples, rehearse and fit the job into its hours, unless training has begun."""
        recipe, record = make_recipe(self.preset), job.out / "job.json"
        asked = job.settings.identity() | {
            "job_hours": self.preset.hours,
            "recipe": asdict(recipe),
            "window": asdict(self.preset.window),
            "embedder": self.embedder or "none",
            "conversations": digest([_contents(conversation) for conversation in self.conversations]),
        }
        if _has_begun(job.out):
            if not record.exists():
                raise PagefaultError(f"{job.out} holds another kind of run. Use a new folder.")
            saved = read_json(record)
            before = saved.pop("asked")
            if saved.pop("version", None) == _VERSION:
                check_identity(before, asked, job.out)
            return validate(_Fitted, saved, record)
        started = time.monotonic()
        prepare(self.conversations, job.data, recipe, self.preset, self.embedder, report)
        fitted = self._rehearse(job, started, report) if self.conversations else _Fitted(job.settings.hours)
        if self.preset.own_words:
            fitted = self._sample(job, fitted, report)
        write_json(record, {"version": _VERSION, "asked": asked, **asdict(fitted)})
        return fitted

    def _sample(self, job: Job, fitted: _Fitted, report: Report) -> _Fitted:
        """Its time comes out of training's."""
        hours, base = fitted.training_hours, CachedModel(job.settings.model, job.settings.bits)
        allowed = hours * _SAMPLING_SHARE * 3600 if hours else math.inf
        windows = fitted.valid_windows or job.settings.valid_windows
        seconds = use_own_words(job.data, base, allowed, windows, report)
        del base
        release_memory()
        return replace(fitted, training_hours=hours and max(hours - seconds / 3600, hours * _SAMPLING_SHARE))

    def _rehearse(self, job: Job, started: float, report: Report) -> _Fitted:
        report(Note("Rehearsing a step on the longest window, a save, a load and an answer."))
        rehearsal, settings = rehearse(job), job.settings
        step_seconds = rehearsal.step_seconds * rehearsal.typical_share * settings.windows_per_step
        rates = budget.Rates(step_seconds, rehearsal.answer_seconds, settings.validations)
        wanted = budget.Work(
            Schedule(settings, rehearsal.windows).steps,
            settings.valid_windows,
            self.preset.calibration_questions,
            sum(len(conversation.questions) for conversation in self.held_out),
        )
        report(
            Note(
                f"That worked: {duration(rehearsal.step_seconds)} and {rehearsal.peak_memory / 2**30:.1f} GB "
                f"for the step. Uncut, the job would take up to {duration(rates.total(wanted))}."
            )
        )
        if warning := power_warning():
            report(Note(warning, warning=True))
        if self.preset.hours is None:
            return _Fitted(settings.hours)
        seconds = max(1.0, self.preset.hours * 3600 - (time.monotonic() - started))
        work = budget.fit(wanted, rates, seconds)
        if cuts := budget.explain_cuts(wanted, work, rates, seconds, self.preset.name):
            report(Note(cuts, warning=True))
        hours = budget.training_seconds(work, rates, seconds) / 3600
        return _Fitted(hours, work.valid_windows, work.calibration_questions, work.held_out_questions)


def next_folder(name: str) -> Path:
    """The first in adapters/ whose job has not finished."""
    folders = (Path("adapters") / f"{name}-{number}" for number in count(1))
    return next(folder for folder in folders if not (folder / "eval" / RESULTS).exists())


def _as_begun(preset: Preset, folder: Path) -> Preset:
    """Presets change between versions, and a job that an earlier one left unfinished keeps its own."""
    record = folder / "job.json"
    if (
        not (_has_begun(folder) and record.exists())
        or (saved := read_json(record)).get("version") == _VERSION
    ):
        return preset
    asked = saved["asked"]
    train = {name: value for name, value in asked.items() if name in Hyperparameters.__annotations__}
    return replace(preset, model=asked["model"], train=train)


def _has_begun(folder: Path) -> bool:
    return bool(Checkpoints(folder / "checkpoints").latest()) or any(folder.glob("adapter*"))


def _contents(conversation: Conversation) -> list[object]:
    questions = [(question.text, question.answer, question.evidence) for question in conversation.questions]
    return [conversation.id, questions, [memory.content for memory in conversation.memories]]
