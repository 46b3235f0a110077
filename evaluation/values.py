"""The values in a text, so that "Feb 3rd" equals "3 February", and "28 days" equals "four weeks"."""

import calendar
import re
from dataclasses import dataclass
from decimal import Decimal
from difflib import SequenceMatcher
from functools import lru_cache

from ..kernel.text.words import STOP_WORDS, stem, vocabulary, words

_ONES = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_NUMBERS = {word: number for number, word in enumerate(_ONES.split())}
_NUMBERS |= {word: 10 * number for number, word in enumerate(_TENS.split(), 2)}
_RANKS = {word: number for number, word in enumerate(_ORDINALS.split(), 1)}
_MONTHS = [name.lower() for name in calendar.month_name[1:]]
_WEEKDAYS = [name.lower() for name in calendar.day_name]
_IDLE = STOP_WORDS | vocabulary("dr doctor prof professor mr mrs ms miss madam")  # A title names nobody.
_DAYS = {"day": 1, "night": 1, "week": 7, "month": 30.4, "year": 365}
_ROUNDING = 0.15  # Of a length of time, when it is given in another unit.

_MONTH = "|".join(f"{name}|{name[:3]}" for name in _MONTHS) + "|sept"
_SPELLED = "|".join(_NUMBERS)
_DATE = re.compile(
    rf"\b(?:(?<![.:])(\d\d?)(?: of)? ?({_MONTH})\b|({_MONTH})\.? (?:the )?(\d\d?)\b(?![.:]\d))"
)
_LENGTH = re.compile(rf"\b(\d+(?:\.\d+)?)[ -]({'|'.join(_DAYS)})s?\b")
_NUMBER = re.compile(r"\d+(?:[.:]\d+)?")
# In order, each from what a pattern matches to its plain form.
_SPELLINGS = (
    (r"(?<=\d)(?:,(?=\d{3}\b)|(?:st|nd|rd|th)\b)", ""),
    (r"\b(\d{4})-(\d\d)-(\d\d)\b", lambda m: f"{int(m[3])} {_MONTHS[(int(m[2]) - 1) % 12]} {m[1]}"),
    (
        rf"\b({'|'.join(_TENS.split())})[ -]({'|'.join(_ONES.split()[1:10])})\b",
        lambda m: str(_NUMBERS[m[1]] + _NUMBERS[m[2]]),
    ),
    (rf"\b({_SPELLED})\b", lambda m: str(_NUMBERS[m[1]])),
    (rf"\b({'|'.join(_RANKS)})(?= of (?:{_MONTH})\b)", lambda m: str(_RANKS[m[1]])),
    (r"\b(a|\d+) hundred(?: and (\d\d?)\b)?", lambda m: str(100 * _count(m[1]) + int(m[2] or 0))),
    (r"\b(a|\d+(?:\.\d)?)(?: thousand| grand|k)\b", lambda m: str(int(1000 * _count(m[1])))),
    (r"\b(?:a )?fortnight\b", "2 weeks"),
    (r"\ba (week|month|year)(?= (?:ago|from|away|later|earlier)\b)", r"1 \1"),
    (r"\b(for|in|about|been) a (week|month|year)\b", r"\1 1 \2"),
    (r"(?<=\wday)s\b", ""),
    (r"\btwice\b", "2 times"),
    (r"\b(?:noon|midday)\b", "12"),
    (r"\bhalf past (\d\d?)\b", r"\1:30"),
    (r"\b(1[3-9]|2[0-3]):(\d\d)\b", lambda m: f"{int(m[1]) - 12}:{m[2]}"),
    (r"(?<=\d) ?[ap]\.?m\b", ""),
    (r"\b(mon|tues?|weds?|thur?s?|fri|sat)\b", lambda m: next(d for d in _WEEKDAYS if d[:3] == m[1][:3])),
)


@dataclass(frozen=True)
class Values:
    words: frozenset[str]  # Stems.
    numbers: frozenset[Decimal]  # A time of day is one too: 5:30 pm is 5.3.
    dates: frozenset[tuple[int, int]]  # Month and day.
    lengths: frozenset[tuple[Decimal, str]]  # Of time, each with its unit.

    @property
    def calendar_words(self) -> frozenset[str]:
        return self.words.intersection(map(stem, (*_MONTHS, *_WEEKDAYS)))

    @property
    def years(self) -> frozenset[Decimal]:
        return frozenset(number for number in self.numbers if 1900 < number < 2100)

    @property
    def figures(self) -> frozenset[Decimal]:
        """Every number, whatever it counts."""
        return self.numbers | {Decimal(day) for _, day in self.dates} | {count for count, _ in self.lengths}

    def has_word(self, word: str) -> bool:
        return word in self.words or any(_alike(word, other) for other in self.words)

    def has_length(self, count: Decimal, unit: str) -> bool:
        days = float(count) * _DAYS[unit]
        return count in self.numbers or any(
            abs(float(other) * _DAYS[its_unit] - days) <= days * _ROUNDING * (its_unit != unit)
            for other, its_unit in self.lengths
        )


@lru_cache(maxsize=4096)
def read_values(text: str) -> Values:
    text = text.lower()
    for pattern, plain in _SPELLINGS:
        text = re.sub(pattern, plain, text)
    dates = {(_month(m[2] or m[3]), int(m[1] or m[4])) for m in _DATE.finditer(text)}
    text = _DATE.sub(lambda m: f" {_MONTHS[_month(m[2] or m[3]) - 1]} ", text)
    lengths = {(Decimal(m[1]), m[2]) for m in _LENGTH.finditer(text)}
    text = _LENGTH.sub(" ", text)
    numbers = {Decimal(each.replace(":", ".")) for each in _NUMBER.findall(text)}
    stems = {stem(word) for word in words(_NUMBER.sub(" ", text)) if word not in _IDLE}
    return Values(frozenset(stems), frozenset(numbers), frozenset(dates), frozenset(lengths))


def _count(text: str) -> Decimal:
    return Decimal(1 if text == "a" else text)


def _month(name: str) -> int:
    return [month[:3] for month in _MONTHS].index(name[:3]) + 1


def _alike(one: str, other: str) -> bool:
    """A part of a compound, a short form or a typo: keeper and goalkeeper, physio and physiotherapist."""
    short, long = sorted((one, other), key=len)
    if len(short) < 5:
        return False
    inside = long.startswith(short) or long.endswith((short, short.removesuffix("er")))  # Long stems lose it.
    return inside or SequenceMatcher(None, short, long).ratio() > 0.85
