"""Other names and values for each row, so that a personal tune learns to read, and no facts."""

import calendar
import re
from collections.abc import Iterable, Mapping
from random import Random

from ..kernel.text.words import STOP_WORDS, vocabulary

_CODE = re.compile(
    r"(?<![\w.,])(?!(?:19|20)\d\d\b)(?=\w*\d)\w{3,}"
)  # A year is left, to agree with its header.
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+")
_CALENDAR = {*calendar.month_name, *calendar.day_name}
_PEOPLE = vocabulary("""
    Alice Amara Anders Ben Bianca Callum Chloe Diego Dmitri Emeka Emma Felix Freya Greta Hannah Hassan Hugo
    Ingrid Ivan Julia Kenji Kwame Laura Leila Lucia Marcus Mei Nadia Omar Oscar Paula Peter Priya Rachel Ravi
    Rosa Simon Sofia Tessa Tomas Victor Wendy Yuki Zoe
""")
_THINGS = vocabulary("""
    birdwatching chess dumplings falafel fencing gardening knitting lasagne navy orange origami paella
    pancakes pottery purple ramen risotto salmon salsa shakshuka silver surfing teal
""")


def draw_disguise(texts: Iterable[str], answer: str, rng: Random) -> dict[str, str]:
    """From each name and code in `texts` to another. An `answer` with neither is replaced whole."""
    text = "\n".join(texts)
    names = {*_NAME.findall(text), *(word for word in answer.split() if word.istitle() and word.isalpha())}
    names = {name for name in names - _CALENDAR if name.lower() not in STOP_WORDS}
    unused = sorted(name for name in _PEOPLE if name not in text) or sorted(_PEOPLE)
    disguise = {name: rng.choice(unused) for name in sorted(names)}
    disguise |= {code: _scrambled(code, rng) for code in sorted(set(_CODE.findall(text)))}
    if answer and disguised(answer, disguise) == answer and answer in text and not _is_date(answer):
        disguise[answer] = _scrambled(answer, rng) if answer.isdigit() else rng.choice(sorted(_THINGS))
    return disguise


def disguised(text: str, disguise: Mapping[str, str]) -> str:
    if not disguise:
        return text
    either = "|".join(map(re.escape, sorted(disguise, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)(?:{either})(?!\w)", lambda match: disguise[match[0]], text)


def _scrambled(code: str, rng: Random) -> str:
    """Of the same shape. An ordinal or a time keeps its ending."""
    letters = not re.fullmatch(r"\d+[a-z]{1,3}", code)

    def other(character: str) -> str:
        if character.isdigit():
            return rng.choice("123456789")
        return rng.choice("abcdefghkmnprstuvwz") if letters and character.isalpha() else character

    return "".join(map(other, code))


def _is_date(answer: str) -> bool:
    return not _CALENDAR.isdisjoint(answer.split())
