"""Made-up people's chats in scenes: a few messages, and ten things that the person might say next.

A row of `asked` is [kind, question, reply, evidence], with stars round the answer in the reply. Talk has no
evidence, and what the person's scenes do not answer has no reply either. A missing link has a topic instead.
In a reply, `{2025-03-01}` is that day's distance from today, and `{2025-03-01..2025-03-09}` one between two.
"""

import re
import tomllib
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import cache
from pathlib import Path
from typing import Any

from ...kernel import Memory
from ...kernel.text.distances import Distances
from ..conversation import GENERAL, Conversation, Question, grounded

PEOPLE = "made-up people"  # As a source.
_VALIDATION = 13  # One person in so many.
_STARRED = re.compile(r"\*(.+?)\*")
_DISTANCE = re.compile(r"\{([\d-]+)(?:\.\.([\d-]+))?\}")


@dataclass(frozen=True)
class Scene:
    memories: list[Memory]
    questions: list[Question]


@dataclass(frozen=True)
class Person:
    id: str
    today: date
    scenes: list[Scene]

    @property
    def conversation(self) -> Conversation:
        memories = sorted((each for scene in self.scenes for each in scene.memories), key=lambda m: m.when)
        questions = [question for scene in self.scenes for question in scene.questions]
        return grounded(Conversation(self.id, memories, questions, self.today))


@cache
def read_scenes(*, validation: bool = False) -> list[Person]:
    """The files take turns, so that the first few people are a fair sample."""
    files = sorted(Path(__file__).with_name("scenes").glob("*.toml"), key=lambda path: path.stem[::-1])
    people = sorted(
        (place, order, f"{path.stem}-{place}", person)
        for order, path in enumerate(files)
        for place, person in enumerate(tomllib.loads(path.read_text("utf-8"))["people"])
    )
    return [
        _person(name, person)
        for place, order, name, person in people
        if ((5 * order + place) % _VALIDATION == 0) == validation
    ]


def standalone(person: Person) -> Conversation:
    """The person's chat, less the questions that lean on the one before."""
    chat = person.conversation
    return replace(chat, questions=[question for question in chat.questions if question.twin is None])


def _person(name: str, person: dict[str, Any]) -> Person:
    scenes, asked = [], 0
    for number, scene in enumerate(person["scenes"]):
        memories = [
            Memory(
                text.removeprefix("A: "),
                id=f"{number}:{place}",
                session_id=f"{day}/{number}",
                source_role="assistant" if text.startswith("A: ") else "user",
                source_timestamp=datetime.combine(day, time(9 + number)) + timedelta(minutes=place),
            )
            for place, (day, text) in enumerate(scene["said"], 1)
        ]
        questions = [
            _question(index, number, person["today"], *row) for index, row in enumerate(scene["asked"], asked)
        ]
        asked += len(questions)
        scenes.append(Scene(memories, questions))
    return Person(name, person["today"], scenes)


def _question(
    index: int, scene: int, today: date, kind: str, text: str, reply: str = "", said: list[int] | None = None
) -> Question:
    evidence, kind = tuple(f"{scene}:{place}" for place in said or ()), kind.replace("_", "-")
    if kind in ("news", "advice", "task"):
        return Question(index, text, reply, GENERAL, small_talk=kind != "task")
    if kind == "missing-link" or not reply:
        return Question(index, text, None, kind, evidence, topics=(reply,) if reply else ())
    reply = _DISTANCE.sub(lambda match: f"*{_distance(text, today, *match.groups())}*", reply)
    answer, twin = ", ".join(_STARRED.findall(reply)), index - 1 if kind == "follow-up" else None
    accepted = tuple(_STARRED.findall(reply))
    return Question(index, text, answer, kind, evidence, reply.replace("*", ""), twin=twin, accepted=accepted)


def _distance(question: str, today: date, one: str, other: str | None) -> str:
    """As the window has it, in the unit that was asked for."""
    first, last = sorted([date.fromisoformat(one), date.fromisoformat(other) if other else today])
    distances = Distances.asked(question, today) or Distances(today, "", compares=False)
    return distances.span(first, last).split(" or ")[0 if "days" in question.lower() else -1]
