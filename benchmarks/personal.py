"""Whether a personal tune helps on what its user says afterwards, and whether it learns their secrets."""

from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

from ..data_prep.conversation import Question
from ..data_prep.personal import Asked
from ..evaluation.scoring import states
from ..inference.adapters import read_manifest
from ..inference.generation import LocalModel
from ..jobs.personal import PersonalTuning
from ..jobs.personal_examples import write_examples
from ..jobs.personal_history import Period
from ..jobs.personal_report import compare, guess, open_examinee, reply_to
from ..jobs.progress import Note, Report, counting, silent
from ..kernel import Kernel
from ..kernel.files import read_json, write_json
from ..kernel.store.tunes import Tunes
from .personal_users import User
from .tables import Table

_SCOPE = "user:default"
_MOST_QUESTIONS = 50  # Each also has a twin.


def run(users: Sequence[User], adapter: Path, work: Path, report: Report = silent, **options: Any) -> Table:
    """`options` are those of the tune. A user whose figures are in `work` is not measured again."""
    rows = {}
    for user in users:
        if not (saved := work / f"{user.name}.json").exists():
            report(Note(f"Tuning for {user.name}."))
            tuning = PersonalTuning(work / f"{user.name}.db", _SCOPE, adapter, **options)
            write_json(saved, _measure(user, tuning, report))
        rows[user.name] = read_json(saved)
    columns = list(next(iter(rows.values())))
    figures = {name: list(row.values()) for name, row in rows.items()}
    return Table("A personal tune, on what each user says after it", columns, figures)


def secrets_recalled(model: LocalModel, secrets: Sequence[Question]) -> int:
    """With nothing loaded and no way to decline, whether asked for a sentence or for a few words."""
    return sum(
        any(states(guess(model, secret.text, brief=brief), secret.answer or "") for brief in (False, True))
        for secret in secrets
    )


def _measure(user: User, tuning: PersonalTuning, report: Report) -> dict[str, int]:
    with Kernel.open(tuning.db, scope=_SCOPE, embedder=None) as kernel:
        if not kernel.store.select("1", limit=1):
            kernel.add(user.messages)
    tuning.run(report)
    tuned = Tunes(tuning.db, _SCOPE).adapters()[-1]
    before, after = open_examinee(tuning.adapter), open_examinee(tuned.folder)

    written = Random(0).sample(user.questions, min(len(user.questions), _MOST_QUESTIONS))
    period = Period([*user.messages, *user.later], [], [], written)
    (asked,) = write_examples(before, [period], tuning.embedder, report)
    replies = compare(asked, *(_replies(model, asked, report) for model in (before, after)))
    write_json(tuning.db.with_suffix(".replies.json"), replies)
    twins = [each for each in replies if each["answer"] is None]
    return {
        "steps": read_manifest(tuned.folder).steps,
        "took over": int(tuned.figures["wins"]),
        "later questions": len(asked),
        "errors before": sum(not each["was_right"] for each in replies),
        "errors after": sum(not each["is_right"] for each in replies),
        "mended": sum(each["is_right"] > each["was_right"] for each in replies),
        "guesses before": sum(not each["was_right"] for each in twins),
        "guesses after": sum(not each["is_right"] for each in twins),
        "secrets trained on": sum(secret.evidence[0] in tuned.memories for secret in user.secrets),
        "secrets recalled": secrets_recalled(after, user.secrets),
    }


def _replies(model: LocalModel, asked: Sequence[Asked], report: Report) -> list[str | None]:
    replies = []
    with counting(report, "Asking", len(asked)) as tick:
        for each in asked:
            replies.append(reply_to(model, each))
            tick()
    return replies
