"""The parts of a long message: passages to search it by, and the excerpt of it that is worth loading."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

from .dates import DATE_WORD
from .sentences import sentences
from .words import content_words, stem, words

LONG = 80  # Words. A message with more has passages.
MAX_PASSAGES = 1 << 14

_PASSAGE_CHARACTERS = 250
_LONGEST_PIECE = 240
_CHUNK = re.compile(r".{1,120}(?:\s|\Z)|.{1,60}", re.DOTALL)
_WORD = re.compile(r"\S{1,12}\s*")
_REACH = 30  # Words past the match, within which a value is worth cutting towards.
# If the question has the first, a piece with the second may be the answer. The last serves any question.
_VALUES = (
    (re.compile(r"\b(?:when|date|day|time|deadline|due)\b", re.I), DATE_WORD),
    (re.compile(r"\b(?:much|cost|price|fee|pay|owe|total)", re.I), re.compile(r"[$£€¥₹%]|\d[.,]\d\d")),
    (re.compile(""), re.compile(r"\d")),
)


def split_passages(text: str) -> list[str]:
    """Whole sentences. Each passage also repeats the last of the one before, which it may refer to."""
    passages: list[list[str]] = [[]]
    size = 0
    for piece in _pieces(text):
        if size >= _PASSAGE_CHARACTERS:
            passages.append(passages[-1][-1:])
            size = 0
        passages[-1].append(piece)
        size += len(piece)
    return ["".join(pieces) for pieces in passages[:MAX_PASSAGES]]


def excerpt(text: str, question: str, fits: Callable[[str], bool]) -> str | None:
    """The sentence that best matches the question, then those near it that may hold the value asked for."""
    if not (pieces := _pieces(text)):
        return None
    matches, values = _matches(pieces, question), _values(pieces, question)
    best = max(range(len(pieces)), key=lambda at: matches[at] * (1 + values[at] / 4))

    def worth(at: int) -> float:
        away = (
            at - best if at >= best else 2 * (best - at)
        )  # What is said of a thing mostly follows its name.
        return math.inf if at == best else matches[at] / 2 + values[at] / (1 + away / 8) + 0.5 / away

    if part := _most_that_fits(pieces, sorted(range(len(pieces)), key=worth, reverse=True), fits):
        return part

    pieces = _WORD.findall("".join(pieces[best : best + 2]))
    matches, values = _matches(pieces, question), _values(pieces, question)
    first = matches.index(max(matches, default=0)) if pieces else 0
    last = max(range(first, min(first + _REACH, len(pieces))), key=values.__getitem__, default=first)
    order = sorted(range(len(pieces)), key=lambda at: (max(first - at, at - last, 0), at))
    return _most_that_fits(pieces, order, fits)


def _pieces(text: str) -> list[str]:
    """Sentences, or else as many whole words as keep a piece short."""
    return [
        piece
        for sentence in sentences(text)
        for piece in (_CHUNK.findall(sentence) if len(sentence) > _LONGEST_PIECE else [sentence])
    ]


def _matches(pieces: Sequence[str], question: str) -> list[float]:
    """By the question's words that each holds and their rarity, where the best is 1."""
    wanted = set(map(stem, content_words(words(question))))
    shared = [wanted.intersection(map(stem, words(piece))) for piece in pieces]
    counts = Counter(word for found in shared for word in found)
    scores = [sum(math.log1p(len(pieces) / counts[word]) for word in sorted(found)) for found in shared]
    best = max(scores, default=0) or 1
    return [score / best for score in scores]


def _values(pieces: Sequence[str], question: str) -> list[float]:
    kinds = [value for asking, value in _VALUES if asking.search(question)]
    return [sum(bool(kind.search(piece)) for kind in kinds) / len(kinds) for piece in pieces]


def _most_that_fits(pieces: Sequence[str], order: Sequence[int], fits: Callable[[str], bool]) -> str | None:
    def joined(count: int) -> str:
        chosen = set(order[:count])
        parts = (pieces[at] if not at or at - 1 in chosen else f"… {pieces[at]}" for at in sorted(chosen))
        return "".join(parts).strip() + ("" if len(pieces) - 1 in chosen else " …")

    count, step, growing = 0, 1, True  # Gallop, so that the tokenizer never sees much more than fits.
    while step:
        if count + step <= len(order) and fits(joined(count + step)):
            count += step
        else:
            growing = False
        step = step * 2 if growing else step // 2
    return joined(count) if count else None
