"""Cutting a text into sentences."""

import re

# White space after a stop that ends no title, the place after a CJK stop, or a line break.
_BREAK = re.compile(
    r"(?<=[.!?])(?<!\b[dm]r\.)(?<!\bm[sx]\.)(?<!\bmrs\.)(?<!\bst\.)\s+|(?<=[。！？])\s*|\n\s*", re.IGNORECASE
)


def sentences(text: str) -> list[str]:
    """Each keeps the white space after it, so that joining them gives `text` back."""
    ends = [match.end() for match in _BREAK.finditer(text)]
    return [text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True) if start < end]
