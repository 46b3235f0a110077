"""The outline of a Markdown text, for cutting it into sections."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple


class Heading(NamedTuple):
    start: int  # The index of its first line...
    end: int  # ...and of the line after it.
    level: int
    text: str


def headings(lines: Sequence[str]) -> dict[int, str]:
    """The text of each heading, by the index of its first line."""
    return {heading.start: heading.text for heading in outline(lines)}


def outline(lines: Sequence[str]) -> list[Heading]:
    from markdown_it import MarkdownIt

    # Front matter is no part of CommonMark, which would read its closing dashes as an underline.
    start = front_matter(lines)
    text = "\n".join(lines[start:]).replace("\r", " ")
    tokens = MarkdownIt("commonmark").disable(["inline", "reference"]).parse(text)
    return [
        Heading(
            start + token.map[0], start + token.map[1], int(token.tag[1]), " ".join(inner.content.split())
        )
        for token, inner in pairwise(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map and inner.content
    ]


def front_matter(lines: Sequence[str]) -> int:
    """How many of the first lines are a block of settings between two lines of dashes."""
    rules = (number for number, line in enumerate(lines) if line.rstrip() == "---")
    opens = len(lines) > 1 and ":" in lines[1] and next(rules, None) == 0
    return next(rules, -1) + 1 if opens else 0
