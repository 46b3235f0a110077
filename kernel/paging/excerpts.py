"""The part of an over-long message that is worth loading."""

import math
import re
from collections import Counter
from collections.abc import Callable

from ..store.passages import PIECE
from ..text.words import content_words, stem, words


def excerpt(text: str, question: str, fits: Callable[[str], bool]) -> str | None:
    """The longest stretch that `fits`, around the piece that best matches the question."""
    pieces = PIECE.findall(text)
    best = _best_piece(pieces, question)
    if not fits(_stretch(pieces, best, 1)):
        pieces = re.findall(r"\S{1,12}\s*", pieces[best])
        best = _best_piece(pieces, question)
    if not pieces or not fits(_stretch(pieces, best, 1)):
        return None
    size, step, growing = 1, 1, True  # Gallop, so that the tokenizer never sees much more than fits.
    while step:
        if size + step <= len(pieces) and fits(_stretch(pieces, best, size + step)):
            size += step
        else:
            growing = False
        step = step * 2 if growing else step // 2
    return _stretch(pieces, best, size)


def _best_piece(pieces: list[str], question: str) -> int:
    wanted = {stem(word) for word in content_words(words(question))}
    shared = [wanted.intersection(stem(word) for word in words(piece)) for piece in pieces]
    counts = Counter(word for found in shared for word in found)
    scores = [sum(math.log1p(len(pieces) / counts[word]) for word in sorted(found)) for found in shared]
    return scores.index(max(scores)) if scores else 0


def _stretch(pieces: list[str], centre: int, size: int) -> str:
    start = max(0, min(centre - (size - 1) // 2, len(pieces) - size))
    text = "".join(pieces[start : start + size]).strip()
    return ("… " if start else "") + text + (" …" if start + size < len(pieces) else "")
