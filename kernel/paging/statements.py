"""A message as the linker reads it, and the signals that compare two of them."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from ..memory import Memory
from ..text.dates import MONTHS, NUMBERS
from ..text.people import relation_of
from ..text.words import STOP_WORDS, stem, words

_MAX_CHARACTERS = 600  # What a longer message changes, it nearly always says first.
_MAX_PHRASES = 24  # Words.
_MONTH = "|".join(month[:3].lower() + f"(?:{month[3:]})?" for month in MONTHS if month != "May")
_VALUES = {
    "date": re.compile(rf"\b(?:{_MONTH}|sept|\d\d?(?:st|nd|rd|th)|may \d+|\d+ may)\b"),
    "weekday": re.compile(r"\b(mon|tues|wednes|thurs|fri|satur|sun)days?\b"),
    "clock": re.compile(r"\b\d\d?(?:[:.][0-5][05]| ?[ap]m)\b|\bat \d\d?\b"),
    "code": re.compile(r"\b[a-z]+\d\w*"),
}
_NUMBER = re.compile(r"(\d+(?:,\d{3})*(?:\.\d+)?) ?([a-z%]*)")
_SPELT = {word: number for number, word in enumerate(NUMBERS[1:], 2)}  # "One" is mostly a pronoun.
_VALUE_WORD = re.compile(
    rf"{_MONTH}|may|\w*\d\w*|(?:mon|tues|wednes|thurs|fri|satur|sun)days?|[ap]m|{'|'.join(_SPELT)}"
)
_NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]+")


@dataclass(frozen=True)
class Statement:
    memory: Memory
    question: str = ""  # For a correction such as "no, 241", the question that it answers.

    def repeats(self, earlier: "Statement") -> bool:
        """In its words, or as "no, 241" does when it puts the assistant right."""
        if self.question and self.amounts and self.amounts.keys() <= earlier.amounts.keys():
            return True
        return set(self.words) <= set(earlier.words)

    def adds_nothing(self, other: "Statement") -> bool:
        return self.specifics <= set(other.words) and self.amounts.keys() <= other.amounts.keys()

    @cached_property
    def text(self) -> str:
        return self.memory.content[:_MAX_CHARACTERS]

    @cached_property
    def words(self) -> list[str]:
        return words(self.text)

    @cached_property
    def subjects(self) -> dict[str, str]:
        """From the stem of each word that could name its subject to the word."""
        every = words(self.question) + self.words
        return {
            stem(word): word
            for word in every
            if word not in STOP_WORDS and len(word) > 1 and not word.isdigit()
        }

    @cached_property
    def topics(self) -> list[str]:
        """Its subjects in order, without those that are values."""
        return [stem for stem, word in self.subjects.items() if not _VALUE_WORD.fullmatch(word)]

    @cached_property
    def as_later(self) -> dict[str, float]:
        """Its words and pairs of words. Those that tell of a change, or lean on something, are learned."""
        every = ["^", *("0" if word.isdigit() else word for word in self.words[:_MAX_PHRASES])]
        phrases = [*every[1:], *(f"{first} {second}" for first, second in pairwise(every))]
        return {f"later says {phrase}": 0.5 for phrase in phrases}

    @cached_property
    def as_earlier(self) -> dict[str, float]:
        return {f"earlier says {word}": 0.3 for word in self.words[:_MAX_PHRASES] if not word.isdigit()}

    @cached_property
    def specifics(self) -> set[str]:
        """Its numbers and names."""
        return {name.lower() for name in self.values["name"]} | {
            word for word in self.words if not word.isalpha()
        }

    @cached_property
    def values(self) -> dict[str, set[str]]:
        lower = self.text.lower()
        found = {kind: set(pattern.findall(lower)) for kind, pattern in _VALUES.items()}
        return found | {"name": set(_NAME.findall(self.text))}

    @cached_property
    def amounts(self) -> dict[float, str]:
        """Each number, and the word after it."""
        digits = _NUMBER.findall(self.text.lower())
        found = {float(number.replace(",", "")[:18]): unit for number, unit in digits}
        return found | {_SPELT[word]: unit for word, unit in pairwise([*self.words, ""]) if word in _SPELT}

    @cached_property
    def modifiers(self) -> dict[str, str]:
        """From "locker" to "gym", as stems."""
        pairs = pairwise(self.words)
        return {
            stem(head): stem(word) for word, head in pairs if word not in STOP_WORDS and not word.isdigit()
        }

    @cached_property
    def relations(self) -> set[str]:
        return {relation for word in self.words if (relation := relation_of(word))}


def compare(earlier: Statement, later: Statement, rarities: Mapping[str, float]) -> dict[str, float]:
    """`rarities` are from 0 to 1, by stem. A signal with a space in its name is a phrase."""
    shared = {stem: rarities.get(stem, 0.5) for stem in earlier.subjects if stem in later.subjects}
    signals = (
        _of_subjects(earlier, later, shared) | _of_values(earlier, later) | _of_the_difference(earlier, later)
    )
    for name, one, other in (("earlier", earlier, later), ("later", later, earlier)):
        signals[f"{name}_length"] = math.log1p(len(one.words)) - 2.5
        signals[f"{name}_own_subjects"] = math.log1p(len(one.subjects) - len(shared)) - 1.5
        signals[f"{name}_own_relation"] = bool(one.relations - other.relations)
    return signals | later.as_later | earlier.as_earlier | {"answers_back": bool(later.question)}


def _of_the_difference(earlier: Statement, later: Statement) -> dict[str, float]:
    """A new value differs late in the sentence, or only in a value. Another subject differs at the start."""
    signals: dict[str, float] = {}
    for name, one, other in (("earlier", earlier, later), ("later", later, earlier)):
        held = [each in other.subjects for each in one.topics]
        signals[f"{name}_starts_alike"] = any(held[:1])
        signals[f"{name}_ends_alike"] = any(held[-1:])
        signals[f"{name}_alike_for"] = math.log1p([*held, False].index(False))
        signals[f"{name}_own_topics"] = math.log1p(held.count(False)) - 1
        signals[f"{name}_no_own_topic"] = all(held)
    return signals


def _of_subjects(earlier: Statement, later: Statement, rarity: Mapping[str, float]) -> dict[str, float]:
    total = sum(rarity.values())
    modified = [(earlier.modifiers.get(head), later.modifiers.get(head)) for head in rarity]
    return {
        "shares_a_word": bool(rarity),
        "shared": math.log1p(total),
        "rarest_shared": max(rarity.values(), default=0),
        "share_of_earlier": 2 * len(rarity) / max(len(earlier.subjects), 1),
        "share_of_later": 2 * len(rarity) / max(len(later.subjects), 1),
        "same_opening": math.log1p(sum(a == b for a, b in zip(earlier.words[:4], later.words, strict=False))),
        "same_modifier": any(old and old == new for old, new in modified),
        "other_modifier": any(
            old and new and old not in rarity and new not in rarity for old, new in modified
        ),
        "added_modifier": any(new and not old and new not in rarity for old, new in modified),
    }


def _of_values(earlier: Statement, later: Statement) -> dict[str, float]:
    signals: dict[str, float] = {}
    for kind, old in earlier.values.items():
        new = later.values[kind]
        signals[f"other_{kind}"] = bool(old and new - old)
        signals[f"{kind}_in_one"] = bool(old) != bool(new)
    before, after = earlier.amounts, later.amounts
    pairs = [(old, new) for old in list(before)[:8] for new in list(after)[:8] if new not in before]
    return signals | {
        "other_number": bool(pairs),
        "number_in_earlier_only": bool(before) and not after,
        "number_in_later_only": bool(after) and not before,
        "number_repeated": not before.keys().isdisjoint(after),
        "numbers_near": max((((min(pair) + 0.1) / (max(pair) + 0.1)) ** 2 for pair in pairs), default=0),
        "as_many_digits": any(old >= 100 and len(f"{old:.0f}") == len(f"{new:.0f}") for old, new in pairs),
        "same_unit": any(before[old] and before[old] == after[new] not in STOP_WORDS for old, new in pairs),
    }
