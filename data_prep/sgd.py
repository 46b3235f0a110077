"""Schema-Guided Dialogue (Rastogi et al., AAAI 2020; CC BY-SA 4.0): users who change what they asked for."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from ..kernel import Memory
from .conversation import Conversation
from .records import field, read_records, reading

_START = datetime(2019, 3, 1, 9)


def read_sgd(path: Path) -> list[Conversation]:
    """The dialogues in which a slot gets a new value, cut down to the turns in which the user gives any."""
    with reading(str(path)):
        dialogues = map(_dialogue, read_records(path, "Schema-Guided Dialogue"))
        return [dialogue for dialogue in dialogues if dialogue.changes]


def _dialogue(dialogue: Any) -> Conversation:
    name, memories = field(dialogue, "dialogue_id", str), []
    changes: dict[tuple[str, str], None] = {}
    last: dict[tuple[str, str], tuple[str, list[str]]] = {}
    for number, turn in enumerate(field(dialogue, "turns", list)):
        given = {
            (frame["service"], action["slot"]): action["canonical_values"]
            for frame in field(turn, "frames", list)
            for action in frame["actions"]
            if action["act"] == "INFORM" and action["canonical_values"] != ["dontcare"]
        }
        if turn["speaker"] == "USER" and given:
            id, said = f"{name}:{number}", _START + timedelta(minutes=number)
            memories.append(
                Memory(turn["utterance"], id, session_id=name, source_role="user", source_timestamp=said)
            )
            for slot, value in given.items():
                if slot in last and last[slot][1] != value:
                    changes[last[slot][0], id] = None
                last[slot] = id, value
    return Conversation(name, memories, [], changes=tuple(changes))
