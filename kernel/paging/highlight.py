"""The memory that the ranker believes in most, repeated beside the question.

A window is in order of time, so it says nothing of what the ranker knows. With its best line in front of
the question, a small model need not search: it compares the two, and copies or faults.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import islice

from ..text.distances import Distances
from ..text.passages import excerpt
from ..window import CountTokens, Window, line
from .hits import Hit

_TOKENS = 64  # Of one line. A longer one is cut to the part that matches the question.
_CLOSE = 0.6  # Of the best hit's belief.
_ASKS_DATE = re.compile(r"\b(?:when|date|day|month|year|yesterday)\b", re.IGNORECASE)


def highlighted(window: Window, question: str, hits: Iterable[Hit], count_tokens: CountTokens) -> Window:
    """With the first of `hits` that is loaded, and a second if that may be the answer instead."""
    shown = {turn.id: ("", line(turn)) for turn in window.recent} | dict(window.lines)
    distances = Distances.asked(question, None)
    ranked = list(islice((hit for hit in hits if hit.memory.id in shown), 2))
    chosen = ranked if distances and distances.compares else _with_rival(ranked, shown)
    best = [hit.memory for hit in sorted(chosen, key=lambda hit: hit.order)]
    lines = []
    for memory in best:
        header, text = shown[memory.id]
        text = _shortened(text, question, count_tokens)
        lines.append(f"{header} {text}".lstrip() if distances or _ASKS_DATE.search(question) else text)
    return replace(window, highlight="\n".join([*lines, *(distances.between(best)[:1] if distances else [])]))


def _with_rival(ranked: list[Hit], shown: Collection[str]) -> list[Hit]:
    """The best hit, with its latest update, else what it is linked to, else a close runner-up."""
    if not ranked:
        return []
    best, *rest = ranked
    close = [hit for hit in rest if (hit.belief or 0) >= _CLOSE * (best.belief or 1)]
    rivals = [*sorted(best.newer, key=lambda hit: hit.order, reverse=True), *best.related, *close]
    return [best, *[hit for hit in rivals if hit.memory.id in shown][:1]]


def _shortened(text: str, question: str, count_tokens: CountTokens) -> str:
    if count_tokens(text) <= _TOKENS:
        return text
    who, _, said = text.partition(": ")
    return f"{who}: {excerpt(said, question, lambda part: count_tokens(part) <= _TOKENS) or '…'}"
