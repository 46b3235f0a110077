"""Chats put together from rows of a statement, its update, a lookalike, and a question with its answer.

The rows in `changes/` are model-written, twelve for each of 200 made-up people. Each also tells of one
of the things in `series.toml` several times.
"""

import re
import tomllib
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import Any

from ...kernel import Memory
from ...kernel.text.utterances import rebuts
from ..conversation import Conversation, Question

_START, _DAYS = date(2024, 2, 1), 60
_REPLIES = ("Got it.", "Noted.", "Thanks for telling me.", "Good to know.", "Okay.", "I see. Anything else?")
_REBUTTALS = (
    "no, {}",
    "No, it's {}.",
    "Wrong. {}",
    "That's not right, it is {} now",
    "nope {}",
    "Actually {}",
    "sorry my mistake, its actually {}",
    "hm no it should be {}",
    "thats out of date. {}",
)
# A slip is put right with one of each.
_REGRETS = """sorry|oops|wait|oh wait|no|no wait|my bad|hang on|ugh|argh|hmm no|ah no|whoops|scratch that|typo
my mistake|I was wrong|got that wrong|I misread it|tell a lie|just checked|looked again|ignore that
correction"""
_SLIPS = (
    "{}",
    "{}",
    "its {}",
    "it's actually {}",
    "I meant {}",
    "make that {}",
    "should be {}",
    "{} actually",
)
_HABIT = re.compile(
    r"[Ii] ((?:drive|work|live|play|take|use|go|have|own|ride|rent|teach|eat|drink) [^,.]+)\.?"
)
_ENDINGS = ("I no longer {}.", "I don't {} any more.", "i dont {} anymore", "I used to {}, but not now.")


@dataclass
class _Diary:
    rng: Random
    talkative: bool  # Whether the assistant's reply to each statement is kept.
    entries: list[tuple[float, list[tuple[str, str, str]]]] = field(default_factory=list)

    def say(self, day: float, id: str, text: str, reply: str | None = None) -> str:
        reply = reply or (self.rng.choice(_REPLIES) if self.talkative else None)
        self.entries.append((day, [(id, "user", text), *([(f"{id}+", "assistant", reply)] if reply else [])]))
        return id

    def after(self, day: float, *, at_once: float = 0) -> float:
        return day + 1e-6 if self.rng.random() < at_once else self.rng.uniform(day, _DAYS)

    def memories(self) -> list[Memory]:
        turns = [(int(day), *turn) for day, turns in sorted(self.entries) for turn in turns]
        return [
            Memory(
                text,
                id,
                session_id=str(day),
                source_role=role,
                source_timestamp=datetime.combine(_START + timedelta(day), time(9))
                + timedelta(minutes=number),
            )
            for number, (day, id, role, text) in enumerate(turns)
        ]


def changing_lives() -> list[Conversation]:
    files = sorted(Path(__file__).with_name("changes").glob("*.toml"))
    people = [person["rows"] for file in files for person in tomllib.loads(file.read_text("utf-8"))["people"]]
    series = tomllib.loads(Path(__file__).with_name("series.toml").read_text("utf-8"))
    return [_life(f"life {number}", rows, series) for number, rows in enumerate(people)]


def _life(name: str, rows: list[list[str]], series: dict[str, Any]) -> Conversation:
    rng = Random(name)
    diary, questions, changes, lookalikes = _Diary(rng, rng.random() < 0.5), [], list[tuple[str, str]](), []
    for number, (old, new, alike, question, answer) in enumerate(rows):
        day = rng.uniform(0, _DAYS * 0.7)
        said = [diary.say(day, f"{number}", old)]
        if (chance := rng.random()) < 0.25:  # It never changes.
            answer = old
        elif chance < 0.31:  # The assistant gives the old value, and is put right.
            diary.say(day := diary.after(day), f"{number}?", question, old)
            said.append(diary.say(day + 1e-6, f"{number}!", rng.choice(_REBUTTALS).format(answer)))
        elif chance < 0.4:  # A slip, put right at once.
            said.append(diary.say(day + 5e-7, f"{number}!", _slip(answer, Random(question))))
        elif chance < 0.75 and (restated := _restated(old, Random(old))):
            when = day
            for turn, text in enumerate(restated):
                when = diary.after(when, at_once=0.2)
                said.append(diary.say(when, f"{number}!{turn}", text))
        else:
            at_once = 0.4 if rebuts(new) or new.lower().startswith(("sorry", "oops", "correction")) else 0.01
            said.append(diary.say(diary.after(day, at_once=at_once), f"{number}!", new))
            if chance > 0.9:
                diary.say(diary.after(day), f"{number}?", question, old)
        other = diary.say(diary.after(day, at_once=0.1) + 1e-6, f"{number}~", alike)
        changes += pairwise(said)
        lookalikes += [(each, other) for each in said]
        questions.append(Question(number, question, answer, "changed" if said[1:] else "plain", (said[-1],)))
    questions += _series(diary, series, len(questions))
    today = _START + timedelta(_DAYS + 1)
    return Conversation(name, diary.memories(), questions, today, tuple(changes), tuple(lookalikes))


def _slip(answer: str, rng: Random) -> str:
    regrets = rng.sample(re.split(r"[|\n]", _REGRETS), rng.choice((1, 1, 2)))
    return " ".join(regrets) + rng.choice((", ", " ", ". ")) + rng.choice(_SLIPS).format(answer)


def _restated(old: str, rng: Random) -> list[str]:
    """Changes in the statement's own words, which the rows seldom have: taken back, or with new numbers."""
    if match := _HABIT.fullmatch(old):
        return [rng.choice(_ENDINGS).format(match[1])]
    if len(numbers := re.findall(r"\d+", old)) != 1 or not re.search(r" (?:is|are|costs) ", old):
        return []
    first = int(numbers[0])
    values = rng.sample(range(first + 1, 2 * first + 9), rng.choice((1, 1, 2, 3, 5, 7)))
    # People seldom repeat all of it: "The code for the shed is 12" may come back as "The code is 15".
    short = (
        re.sub(r" (?:for|at|in|on|of|by) .*?(?= (?:is|are|costs) )", "", old) if rng.random() < 0.6 else old
    )
    changed = [(short if numbers[0] in short else old).replace(numbers[0], str(value)) for value in values]
    wordings = [[new, *[new.replace(" is ", " is now ", 1)] * 2, f"{new.rstrip('.')} now"] for new in changed]
    return [*map(rng.choice, wordings), *[old] * (rng.random() < 0.2)]  # A value may come back.


def _series(diary: _Diary, series: dict[str, Any], index: int) -> list[Question]:
    """Tell of one thing several times, and ask about two of them and about all."""
    rng = diary.rng
    (statement, of_one, of_all), times, first = (
        rng.choice(series["series"]),
        rng.randint(3, 7),
        rng.randint(10, 4000),
    )
    kinds = {
        "id": range(first, first + 12),
        "count": range(2, 30),
        "money": [f"{'£$€'[first % 3]}{amount}" for amount in range(8, 95)],
        "name": series["name"],
        "place": series["place"],
    }
    drawn = zip(*(rng.sample(values, times) for values in kinds.values()), strict=True)
    told = {}
    day = rng.uniform(0, _DAYS / 2)
    for number, values in enumerate(drawn):
        told[f"series {number}"] = filled = dict(zip(kinds, values, strict=True))
        diary.say(
            diary.after(day, at_once=0.3) + 1e-6 * number, f"series {number}", statement.format(**filled)
        )
    asked = [(of_one.format(**told[id]), "plain", (id,)) for id in rng.sample(list(told), 2)]
    return [
        Question(index + number, text, statement, category, evidence)
        for number, (text, category, evidence) in enumerate([*asked, (of_all, "several", tuple(told))])
    ]
