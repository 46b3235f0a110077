"""Made-up people's chats in scenes: a few messages, and ten things that the person might say next.

A row of `asked` is [kind, question, reply, evidence], with stars round the answer in the reply. Talk, and
what the person's scenes do not answer, have neither. A missing link has a topic in place of a reply.
In a reply, `{2025-03-01}` is that day's distance from today, and `{2025-03-01..2025-03-09}` one between two.
"""

import re
import tomllib
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from ...kernel import Memory
from ...kernel.text.distances import Distances
from ..conversation import GENERAL, Conversation, Question, grounded

PEOPLE = "made-up people"  # As a source.
_STARRED = re.compile(r"\*(.+?)\*")
_DISTANCE = re.compile(r"\{([\d-]+)(?:\.\.([\d-]+))?\}")


def read_scenes(count: int | None = None) -> list[Conversation]:
    """The files take turns, so that the first few people are a fair sample."""
    files = sorted(Path(__file__).with_name("scenes").glob("*.toml"), key=lambda path: path.stem[::-1])
    people = (
        (f"{path.stem}-{place}", person)
        for path in files[:count]
        for place, person in enumerate(tomllib.loads(path.read_text("utf-8"))["people"])
    )
    in_turn = sorted(people, key=lambda named: int(named[0].rpartition("-")[2]))
    return [_person(name, person) for name, person in islice(in_turn, count)]


def _person(name: str, person: dict[str, Any]) -> Conversation:
    memories: list[Memory] = []
    questions: list[Question] = []
    for number, scene in enumerate(person["scenes"]):
        memories += [
            Memory(
                text.removeprefix("A: "),
                id=f"{number}:{place}",
                session_id=f"{day}/{number}",
                source_role="assistant" if text.startswith("A: ") else "user",
                source_timestamp=datetime.combine(day, time(9 + number)) + timedelta(minutes=place),
            )
            for place, (day, text) in enumerate(scene["said"], 1)
        ]
        for row in scene["asked"]:
            question = _question(len(questions), number, person["today"], *row)
            questions.append(replace(question, follows=questions[-1]) if row[0] == "follow_up" else question)
    return grounded(Conversation(name, sorted(memories, key=lambda m: m.when), questions, person["today"]))


def _question(
    index: int, scene: int, today: date, kind: str, text: str, reply: str = "", said: list[int] | None = None
) -> Question:
    evidence, kind = tuple(f"{scene}:{place}" for place in said or ()), kind.replace("_", "-")
    if kind in ("news", "advice", "task"):
        return Question(index, text, "", GENERAL)
    if kind == "missing-link" or not reply:
        return Question(index, text, None, kind, evidence, topics=(reply,) if reply else ())
    reply = _DISTANCE.sub(lambda match: f"*{_distance(text, today, *match.groups())}*", reply)
    values = tuple(_STARRED.findall(reply))
    return Question(index, text, ", ".join(values), kind, evidence, reply.replace("*", ""), accepted=values)


def _distance(question: str, today: date, one: str, other: str | None) -> str:
    """As the window has it, in the unit that was asked for."""
    first, last = sorted([date.fromisoformat(one), date.fromisoformat(other) if other else today])
    distances = Distances.asked(question, today) or Distances(today, "", compares=False)
    return distances.span(first, last).split(" or ")[0 if "days" in question.lower() else -1]
