"""A long message is searched passage by passage, so that it does not match every question."""

import re

LONG = 80  # Words. A message with more has passages.
MAX_PASSAGES = 1 << 14

# A sentence or a line, or else as many whole words as keep a piece short.
PIECE = re.compile(r".{1,200}?(?:[.!?]\s+|[。！？\n]|\Z)|.{1,120}\s|.{1,60}", re.DOTALL)
_CHARACTERS = 250


def split_passages(text: str) -> list[str]:
    """Whole sentences. Each passage also repeats the last of the one before, which it may refer to."""
    passages: list[list[str]] = [[]]
    size = 0
    for piece in PIECE.findall(text):
        if size >= _CHARACTERS:
            passages.append(passages[-1][-1:])
            size = 0
        passages[-1].append(piece)
        size += len(piece)
    return ["".join(pieces) for pieces in passages[:MAX_PASSAGES]]
