"""Made-up people's chats with an assistant, in which facts change. Model-written and model-labelled.

`docs/data.md` has the format of a file. The people in `held_out/` inform no weight or choice.
"""

import tomllib
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any, Literal

from ...kernel import Memory
from ..conversation import Conversation, Question, grounded
from .changing import changing_lives

__all__ = ["changing_lives", "read_people"]

PeopleSplit = Literal["fitting", "validation", "held_out"]


def read_people(split: PeopleSplit = "fitting") -> list[Conversation]:
    folder = Path(__file__).with_name(split)
    return [_person(path) for path in sorted(folder.glob("*.toml"))]


def _person(path: Path) -> Conversation:
    file = tomllib.loads(path.read_text("utf-8"))
    memories = [
        Memory(
            text.removeprefix("A: "),
            id=str(number),
            session_id=str(day),
            source_role="assistant" if text.startswith("A: ") else "user",
            source_timestamp=datetime.combine(day, time(18)) + timedelta(minutes=number),
        )
        for number, day, text in file["said"]
    ]
    questions: list[Question] = []
    for entry in file["questions"]:
        questions.append(_question(entry, questions))
    said = {memory.id for memory in memories if memory.source_role == "user"}
    changes, lookalikes, leans = (
        tuple(pair for a, b in file.get(key, []) if said.issuperset(pair := (str(min(a, b)), str(max(a, b)))))
        for key in ("changes", "lookalikes", "leans")
    )
    today, messy = file["today"], "leans" in file
    return grounded(
        Conversation(path.stem, memories, questions, today, changes, lookalikes, leans=leans, messy=messy)
    )


def _question(entry: dict[str, Any], earlier: list[Question]) -> Question:
    return Question(
        len(earlier),
        entry["ask"],
        entry.get("answer"),
        entry["kind"],
        tuple(map(str, entry.get("evidence", ()))),
        reply=entry.get("reply"),
        topics=(entry["topic"],) if "topic" in entry else (),
        calculation=entry.get("calculation"),
        accepted=tuple(entry.get("accept", ())),
        forbidden=tuple(entry.get("forbid", ())),
        follows=earlier[-1] if entry.get("follows") else None,
    )
