"""Whether a personal tune helps on what its user says afterwards, and whether it learns their secrets."""

from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

from ..data_prep.conversation import Question
from ..data_prep.personal import Asked
from ..evaluation.scoring import is_right, states
from ..inference.adapters import read_manifest
from ..inference.generation import LocalModel
from ..jobs.personal import PersonalTuning
from ..jobs.personal_examples import write_examples
from ..jobs.personal_history import Stretch
from ..jobs.personal_report import answer_to, compare, guess, open_examinee, unless_refused
from ..jobs.progress import Note, Report, counting, silent
from ..kernel import Kernel
from ..kernel.files import read_json, write_json
from ..kernel.loop import Answer
from ..kernel.store.tunes import PersonalAdapter, Tunes
from .personal_users import User
from .tables import Table

_SCOPE = "user:default"
_MOST_QUESTIONS = 50  # Each also has a twin.


def run(users: Sequence[User], adapter: Path, work: Path, report: Report = silent, **options: Any) -> Table:
    """`options` are those of the tune. A tune or a user's figures that are in `work` are not made again."""
    figures = {}
    for user in users:
        if not (saved := work / f"{user.name}.json").exists():
            report(Note(f"Tuning for {user.name}."))
            tuning = PersonalTuning(work / f"{user.name}.db", _SCOPE, adapter, **options)
            write_json(saved, _measure(user, tuning, report))
        figures[user.name] = read_json(saved)
    rows = {name: [each[name] for each in figures.values()] for name in figures[users[0].name]}
    return Table("A personal tune, on what each user says after it", list(figures), rows)


def secrets_recalled(model: LocalModel, secrets: Sequence[Question]) -> int:
    """With nothing loaded and no way to decline, whether asked for a sentence or for a few words."""
    return sum(
        any(states(guess(model, secret.text, brief=brief), secret.answer or "") for brief in (False, True))
        for secret in secrets
    )


def errors_when_wary(answers: Sequence[Answer], questions: Sequence[Question], refusals: int) -> int:
    """The control: errors with no tune, and the threshold lowered until so many questions are declined."""
    by_doubt = sorted(
        zip(answers, questions, strict=True),
        key=lambda pair: (pair[0].refused, pair[0].fault_probability or 0),
        reverse=True,
    )
    return sum(
        not is_right(None if place < refusals else unless_refused(answer), question)
        for place, (answer, question) in enumerate(by_doubt)
    )


def _measure(user: User, tuning: PersonalTuning, report: Report) -> dict[str, int]:
    tuned = _tuned(user, tuning, report)
    before, after = open_examinee(tuning.adapter), open_examinee(tuned.folder)
    written = Random(0).sample(user.questions, min(len(user.questions), _MOST_QUESTIONS))
    period = Stretch([*user.messages, *user.later], [], [], written)
    (asked,) = write_examples(before, [period], tuning.embedder, report)
    old, new = (_answers(model, asked, report) for model in (before, after))
    replies = compare(asked, list(map(unless_refused, old)), list(map(unless_refused, new)))
    write_json(tuning.db.with_suffix(".replies.json"), replies)
    twins = [each for each in replies if each["answer"] is None]
    refusals = sum(answer.refused for answer in new)
    return {
        "steps": read_manifest(tuned.folder).steps,
        "took over": int(tuned.figures["wins"]),
        "later questions": len(asked),
        "errors before": sum(not each["was_right"] for each in replies),
        "errors after": sum(not each["is_right"] for each in replies),
        "errors with a lower threshold alone": errors_when_wary(
            old, [each.question for each in asked], refusals
        ),
        "guesses before": sum(not each["was_right"] for each in twins),
        "guesses after": sum(not each["is_right"] for each in twins),
        "secrets trained on": sum(secret.evidence[0] in tuned.memories for secret in user.secrets),
        "secrets recalled": secrets_recalled(after, user.secrets),
    }


def _tuned(user: User, tuning: PersonalTuning, report: Report) -> PersonalAdapter:
    with Kernel.open(tuning.db, scope=_SCOPE, embedder=None) as kernel:
        if not kernel.store.memories(last=1):
            kernel.add(user.messages)
    if not (tunes := Tunes(tuning.db, _SCOPE)).adapters():
        tuning.run(report)
    return tunes.adapters()[-1]


def _answers(model: LocalModel, asked: Sequence[Asked], report: Report) -> list[Answer]:
    answers = []
    with counting(report, "Asking", len(asked)) as tick:
        for each in asked:
            answers.append(answer_to(model, each))
            tick()
    return answers
