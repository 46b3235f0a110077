"""Short rows in one pass, with no padding, and the tokens that they all start with computed once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from mlx_lm.utils import common_prefix_len

from .examples import SharedWindow

REPLY_TOKENS = 200  # The memory plan has room for the logits of so many.
_MOST_TOKENS = 512  # A longer pass is hardly faster for each token, and holds more memory.


def pack(windows: Iterable[SharedWindow], max_tokens: int) -> Iterator[SharedWindow]:
    """The same examples in the same order. A window with several stays alone, or it would lose its prefix."""
    rows: list[SharedWindow] = []
    for window in windows:
        if rows and not _fit([*rows, window], max_tokens):
            yield _join(rows)
            rows = []
        rows.append(window)
    if rows:
        yield _join(rows)


def _fit(rows: Sequence[SharedWindow], max_tokens: int) -> bool:
    return (
        all(len(row.branches) == 1 for row in rows)
        and sum(len(row.branches[0].scored) for row in rows) <= REPLY_TOKENS
        and _join(rows).tokens <= min(max_tokens, _MOST_TOKENS)
    )


def _join(rows: Sequence[SharedWindow]) -> SharedWindow:
    if len(rows) == 1:
        return rows[0]
    shared = min(common_prefix_len(rows[0].prefix, row.prefix) for row in rows)
    branches = [
        replace(branch, question=row.prefix[shared:] + branch.question)
        for row in rows
        for branch in row.branches
    ]
    return SharedWindow(rows[0].prefix[:shared], branches)
