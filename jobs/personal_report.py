"""Judging a personal tune: before and after, on the user's latest questions and on other people's."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..data_prep.personal import Asked
from ..evaluation.everyday import validation_people
from ..evaluation.models import ANSWER_TOKENS
from ..evaluation.predictions import EvalSet, predict
from ..evaluation.replies import SavedReplies
from ..evaluation.scoring import holds_answer, is_right
from ..inference.generation import LocalModel
from ..kernel import PagefaultError, Window
from ..kernel.files import read_json
from ..kernel.loop import Answer, run_loop
from ..kernel.paging.models import Embedder
from ..kernel.profile import NEVER_FAULT
from ..kernel.store.tunes import Tunes
from ..training.metrics import MetricsLog
from .progress import Report, counting

REPORT, STATUS = "report.json", "status.json"  # In the work folder.

_NOISE = 0.02  # Of the general questions. A smaller loss is no loss.


@dataclass(frozen=True)
class Examined:
    replies: list[str | None]  # To the held-out questions. None for a refusal.
    general: list[bool]
    recalled: list[bool]  # For answers that it was trained on: whether it gives them with nothing loaded.


def examine(
    adapter: Path,
    held_out: Sequence[Asked],
    taught: Sequence[Asked],
    limit: int,
    embedder: Embedder | None,
    report: Report,
    stage: str,
) -> Examined:
    """No reply is saved, as an evaluation's are, because these quote the user."""
    model = open_examinee(adapter)
    general = EvalSet(validation_people(limit), model.profile, embedder)
    facts = [each for each in taught if each.question.answer and not each.question.reply][: limit // 2]
    found = Examined([], [], [])
    with counting(report, stage, len(held_out) + len(facts) + len(general.questions)) as tick:
        for each in held_out:
            found.replies.append(unless_refused(answer_to(model, each)))
            tick()
        for predicted in predict(general, SavedReplies(None, lambda: model), tick):
            found.general.append(is_right(unless_refused(predicted.answer), predicted.question))
        for each in facts:
            said = guess(model, each.question.text, today=each.today, brief=each.lesson.brief)
            found.recalled.append(holds_answer(said, each.question))
            tick()
    return found


def open_examinee(adapter: Path) -> LocalModel:
    return replace(LocalModel.open(adapter=adapter), max_tokens=ANSWER_TOKENS)


def unless_refused(answer: Answer) -> str | None:
    return None if answer.refused else answer.text


def answer_to(model: LocalModel, asked: Asked) -> Answer:
    """On the example's own window."""
    return _answer(model, asked.question.text, asked.window, today=asked.today, brief=asked.lesson.brief)


def guess(model: LocalModel, question: str, **options: Any) -> str:
    """What it says with nothing loaded, when it may not decline."""
    return forced_reply(model, question, Window(prompt_version=model.prompt_version), **options)


def forced_reply(model: LocalModel, question: str, window: Window, **options: Any) -> str:
    return unless_refused(_answer(replace(model, threshold=NEVER_FAULT), question, window, **options)) or ""


def _answer(model: LocalModel, question: str, window: Window, **options: Any) -> Answer:
    return run_loop(question, model, window, lambda *_: Window(), max_reloads=0, **options)


def read_progress(tunes: Tunes) -> dict[str, Any]:
    """What the latest tune has left so far. An erasure may take it away at any moment."""
    found: dict[str, Any] = {"status": None, "report": None, "curve": []}
    with suppress(OSError, PagefaultError):
        found["status"] = read_json(tunes.work / STATUS)
        found["curve"] = MetricsLog(tunes.work / "run").curve("loss")
        found["report"] = read_json(tunes.work / REPORT)
    return found


def compare(
    asked: Sequence[Asked], before: Sequence[str | None], after: Sequence[str | None]
) -> list[dict[str, Any]]:
    return [
        {
            "question": question.text,
            "answer": question.answer,
            "before": old,
            "after": new,
            "was_right": is_right(old, question),
            "is_right": is_right(new, question),
        }
        for question, old, new in zip((each.question for each in asked), before, after, strict=True)
    ]


def summarise(before: Examined, after: Examined, held_out: Sequence[Asked]) -> dict[str, Any]:
    """Each figure is a count before, the count after, and how many were asked."""
    questions = compare(held_out, before.replies, after.replies)
    own, answered = _count_right(questions), _count_right([each for each in questions if each["answer"]])
    general, recalled = _count(before.general, after.general), _count(before.recalled, after.recalled)
    # Half of the questions are twins, so declining more could win on `own` alone.
    wins = own[1] > own[0] and answered[1] >= answered[0] and general[1] >= general[0] - _NOISE * general[2]
    figures = {"own": own, "answered": answered, "general": general, "recalled": recalled, "wins": wins}
    return {"figures": figures, "questions": questions}


def _count_right(questions: Sequence[dict[str, Any]]) -> list[int]:
    return _count([each["was_right"] for each in questions], [each["is_right"] for each in questions])


def _count(before: Sequence[bool], after: Sequence[bool]) -> list[int]:
    return [sum(before), sum(after), len(before)]
