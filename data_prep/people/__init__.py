"""Made-up people's chats with an assistant, in which facts change. Model-written and model-labelled.

A file lists what was `said` as [number, day, text], where "A: " marks the assistant's words; the `changes`
as [earlier, later]; `lookalikes`, which resemble a change and both stay true; and `questions`, asked `today`.
The people in `held_out/` were written apart from the others, and inform no weight or choice.
"""

import tomllib
from datetime import datetime, time
from pathlib import Path

from ...kernel import Memory
from ..conversation import Conversation, Question
from .changing import changing_lives

__all__ = ["changing_lives", "read_people"]


def read_people(*, held_out: bool = False) -> list[Conversation]:
    folder = Path(__file__).with_name("held_out" if held_out else "fitting")
    return [_person(path) for path in sorted(folder.glob("*.toml"))]


def _person(path: Path) -> Conversation:
    file = tomllib.loads(path.read_text("utf-8"))
    memories = [
        Memory(
            text.removeprefix("A: "),
            id=str(number),
            session_id=str(day),
            source_role="assistant" if text.startswith("A: ") else "user",
            source_timestamp=datetime.combine(day, time(18, number)),
        )
        for number, day, text in file["said"]
    ]
    questions = [
        Question(index, each["ask"], each.get("answer"), each["kind"], tuple(map(str, each["evidence"])))
        for index, each in enumerate(file["questions"])
    ]
    said = {memory.id for memory in memories if memory.source_role == "user"}
    changes, lookalikes = (
        tuple(pair for a, b in file[key] if said.issuperset(pair := (str(min(a, b)), str(max(a, b)))))
        for key in ("changes", "lookalikes")
    )
    return Conversation(path.stem, memories, questions, file["today"], changes, lookalikes)
