"""The figures that describe a set of examples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from os.path import commonprefix
from statistics import mean

from ..kernel.protocol import MARKER
from ..kernel.window import CountTokens
from .lessons import PreparedRow


@dataclass(frozen=True)
class Split:
    """Token counts are of the messages' text, without the few that a chat template adds."""

    rows: int
    windows: int
    kinds: dict[str, int]
    fault_share: float
    questions_per_window: float
    mean_tokens: int  # Of one example.
    max_tokens: int
    shared_tokens: int  # Of all examples, counting a window's common prefix once.


@dataclass(frozen=True)
class Summary:
    train: Split
    valid: Split


def summarise(rows: Sequence[PreparedRow], count_tokens: CountTokens) -> Split:
    lengths: list[int] = []
    shared_tokens = 0
    windows = [list(group) for _, group in groupby(rows, key=lambda row: row["window"])]
    for window in windows:
        prefix_tokens, branches = shared_lengths(window, count_tokens)
        lengths += [prefix_tokens + branch for branch in branches]
        shared_tokens += prefix_tokens + sum(branches)
    return Split(
        rows=len(rows),
        windows=len(windows),
        kinds=dict(Counter(row["kind"] for row in rows).most_common()),
        fault_share=round(mean(row["messages"][-1]["content"].startswith(MARKER) for row in rows), 3),
        questions_per_window=round(len(rows) / len(windows), 1),
        mean_tokens=round(mean(lengths)),
        max_tokens=max(lengths),
        shared_tokens=shared_tokens,
    )


def shared_lengths(window: Sequence[PreparedRow], count_tokens: CountTokens) -> tuple[int, list[int]]:
    """The tokens that its rows start with, and those of the rest of each."""
    texts = ["\n".join(message["content"] for message in row["messages"]) for row in window]
    prefix = commonprefix(texts)  # noqa: RUF071 (these are not paths)
    return count_tokens(prefix), [count_tokens(text[len(prefix) :]) for text in texts]
