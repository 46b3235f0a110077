"""Short chats whose questions take a sum, an interval or a date shift, beside ones that only take reading."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache
from random import Random

from ...kernel.text.dates import write_day
from ..conversation import Conversation, Question
from .draft import Draft
from .drills import drill_wording
from .plots import near_miss, tell
from .wording import read_tables

SUM = "sum"  # The category of a question that has a `calculation`.


@dataclass(frozen=True)
class Sum:
    operation: str
    subjects: str
    answer: str
    first: list[str]
    second: list[str]
    ask: list[str]


def generate_sums(count: int, seed: int, *, reserved: bool = False) -> list[Conversation]:
    """With `reserved`, in questions and subjects that the others do not have."""
    name = "reserved-sums" if reserved else "sums"
    return [_chat(f"{name}-{seed}-{number}", reserved) for number in range(count)]


@cache
def _sums() -> list[Sum]:
    return [Sum(**table) for table in read_tables("sums.toml")["sums"]]


def _chat(name: str, reserved: bool) -> Conversation:
    rng = Random(name)
    draft = Draft(drill_wording(reserved), rng, sessions=2)
    today = draft.day(-1)
    for kind in rng.sample(_sums(), 2):
        x, y = (draft.claim("sum", kind.subjects) for _ in range(2))
        a, b, calculation, value = _work(kind.operation, rng, today)
        said = [rng.choice(lines).format(x=x, y=y, a=a, b=b) for lines in (kind.first, kind.second) if lines]
        evidence = tuple(draft.exchange(session, text, None) for session, text in enumerate(said))
        text = (kind.ask[-1] if reserved else rng.choice(kind.ask[:-1])).format(x=x, y=y)
        draft.ask(Question(0, text, kind.answer.format(value), SUM, evidence, calculation=calculation))
    fact = rng.choice([fact for fact in draft.wording.facts if fact.subjects == "people"])
    if subject := draft.claim(fact.thing, fact.subjects):
        near_miss(draft, fact, subject, draft.ask(tell(draft, fact, subject, acknowledged=False)))
    return replace(draft.finish(name), today=today)


def _work(operation: str, rng: Random, today: date) -> tuple[object, object, str, object]:
    """Two values, what the calculator is to be asked, and the result, which is worked out without it."""
    large, small, few = rng.randint(100, 900), rng.randint(11, 99), rng.randint(2, 9)
    start, end = (today - timedelta(days=days) for days in (40 + small + few * 3, 40 + few))
    first, last = write_day(start), write_day(end)
    return {
        "add": (large, small, f"{large} + {small}", large + small),
        "subtract": (large, small, f"{large} - {small}", large - small),
        "multiply": (small, few, f"{small} * {few}", small * few),
        "divide": (small * few, few, f"{small * few} / {few}", small),
        "interval": (first, last, f"days between {first} and {last}", (end - start).days),
        "since": (first, "", f"days between {first} and {write_day(today)}", (today - start).days),
        "shift": (first, few, f"{first} + {few} weeks", write_day(start + timedelta(weeks=few))),
    }[operation]
