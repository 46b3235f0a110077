"""How far dates lie from today and from one another, worked out so that the model need only copy."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import combinations
from typing import Self

from dateutil.relativedelta import relativedelta

from ..memory import Memory
from ..window import header
from .dates import TOLD_AS_PAST, Mention, Period, calendar_days, day_name, relative_mentions, write_day

_UNITS = "(?:day|sleep|night|week|month|year)s"
_ASKS_DISTANCE = re.compile(
    rf"\bhow (?:long|soon|far (?:apart|off|away|back))\b|\bhow many (?:more )?{_UNITS}\b"
    rf"|\b{_UNITS} (?:until|till?|since|ago|left|between)\b"
)
_ASKS_ORDER = re.compile(
    r"\b(?:before or after|after or before|in (?:what|which) order)\b"
    r"|\b(?:which|what|who)\b.{0,60}\b(?:first|earlier|sooner|later|(?:more|most) recent(?:ly)?)\b"
)
_ASKS_FROM_TODAY = re.compile(r"\b(?:ago|until|till?|since|left)\b")
_ORDINAL = re.compile(
    r"\bthe (\d\d?)(?:st|nd|rd|th)\b(?! (?:floor|time|grade|year|birthday|anniversary|place|one)\b)", re.I
)
_YEARLY = re.compile(r"\b(?:birthday|bday|anniversary)\b", re.I)
_COMPARED = 3  # The likeliest memories, whose distances from each other are given.


@dataclass
class Distances:
    today: date | None
    unit: str  # "week", "month" or "year" if the question asks in one. Days are always given.
    compares: bool  # Whether the question may be about two events.
    _replaced: dict[str, date] = field(default_factory=dict)  # By id: the date that a statement updates.

    @classmethod
    def asked(cls, question: str, today: date | None) -> Self | None:
        """None unless the question is about a distance or an order."""
        lower = question.lower()
        orders = bool(_ASKS_ORDER.search(lower))
        if not orders and not _ASKS_DISTANCE.search(lower):
            return None
        unit = re.search(r"\b(week|month|year)s\b", lower)
        compares = orders or " and " in lower or not _ASKS_FROM_TODAY.search(lower)
        return cls(today, unit[1] if unit else "", compares)

    def relate(self, memories: Iterable[Memory], updates: Iterable[tuple[str, str]]) -> None:
        """So that "it's now the 28th" stays near the date that it replaces."""
        by_id = {memory.id: memory for memory in memories}
        for earlier, later in updates:
            if earlier in by_id and (days := self._named_days(by_id[earlier])):
                self._replaced[later] = days[-1]

    def header(self, memory: Memory, weekday: bool = False) -> str:
        if not (memory.said_at and self.today):
            return header(memory, weekday)
        return f"[{day_name(said := memory.said_at.date(), weekday)}, {self._from_today(said, self.today)}]"

    def dating(self, memory: Memory) -> Callable[[str, date], str]:
        """In place of `annotate`: `yesterday (7 May 2023, 12 days ago)`."""

        def annotate(text: str, said: date) -> str:
            parts, reached = [], 0
            for mention in self._mentions(text, said, memory.id):
                period = mention.period
                notes = [] if period.label == text[mention.start : mention.end] else [period.label]
                if self.today and (period.last - period.first).days <= 1:
                    notes.append(self._from_today(period.first, self.today))
                phrase = text[reached : mention.end].removesuffix(".")  # As in "on 3 July."
                parts.append(phrase + (f" ({', '.join(notes)})" if notes else ""))
                reached += len(phrase)
            return "".join(parts) + text[reached:]

        return annotate

    def between(self, memories: Sequence[Memory]) -> list[str]:
        """A line for each two of the first few memories."""
        days = {day: None for memory in memories[: 2 * _COMPARED] for day in self._days(memory)}
        pairs = combinations(sorted(list(days)[:_COMPARED]), 2) if self.compares else ()
        return [
            f"[{write_day(first)} is {self.span(first, last)} before {write_day(last)}]"
            for first, last in pairs
        ]

    def _days(self, memory: Memory) -> list[date]:
        """The days that it tells of, or else the day on which it was said."""
        return self._named_days(memory)[:2] or ([memory.said_at.date()] if memory.said_at else [])

    def _named_days(self, memory: Memory) -> list[date]:
        mentions = (
            self._mentions(memory.content[:2000], memory.said_at.date(), memory.id) if memory.said_at else []
        )
        return [each.period.first for each in mentions if (each.period.last - each.period.first).days <= 1]

    def _mentions(self, text: str, said: date, id: str) -> Iterator[Mention]:
        found, behind = relative_mentions(text, said), bool(TOLD_AS_PAST.search(text))
        with suppress(OverflowError, ValueError):  # At the very ends of the calendar.
            yearly = not behind and _YEARLY.search(text)
            found += calendar_days(text, said, self.today + timedelta(364) if self.today and yearly else None)
            dated = {each.start for each in found} | {each.end for each in found}
            ordinals = _ordinals(text, said, self._replaced.get(id), behind=behind)
            found += [each for each in ordinals if dated.isdisjoint((each.start + len("the "), each.end))]
        reached = 0
        for mention in sorted(found, key=lambda each: each.start):
            if mention.start >= reached:
                reached = mention.end
                yield mention

    def _from_today(self, day: date, today: date) -> str:
        if day == today:
            return "today"
        return f"{self.span(day, today)} ago" if day < today else f"in {self.span(today, day)}"

    def span(self, first: date, last: date) -> str:
        days, gap = (last - first).days, relativedelta(last, first)
        unit = self.unit or ("year" if days >= 730 else "month" if days >= 90 else "")
        whole = {"week": days // 7, "month": 12 * gap.years + gap.months, "year": gap.years}.get(unit)
        return f"{_counted(days, 'day')} or {_counted(whole, unit)}" if whole else _counted(days, "day")


def _ordinals(text: str, said: date, replaced: date | None, *, behind: bool) -> Iterator[Mention]:
    """A bare "the 28th" is the one nearest the date that it replaces, or else the next or the last."""
    around = replaced or said
    for match in _ORDINAL.finditer(text):
        months = (around + relativedelta(months=step, day=int(match[1])) for step in (-1, 0, 1))
        days = [
            day
            for day in months
            if day.day == int(match[1]) and (day <= said if behind and not replaced else day >= said)
        ]
        if days:
            day = min(days, key=lambda day: abs(day - around) * (2 if day < around else 1))
            yield Mention(*match.span(), Period(day, day, write_day(day)))


def _counted(count: int, unit: str) -> str:
    return f"{count} {unit}{'' if count == 1 else 's'}"
