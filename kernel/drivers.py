"""Drivers: each knows one kind of memory, and says which of them a question needs.

The kernel takes their hits in turn, so their scores need not compare.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import zip_longest
from typing import TYPE_CHECKING, Protocol

from .memory import Memory
from .paging.packing import Depth, Hit
from .store import Store

if TYPE_CHECKING:
    from .paging.pager import Pager


class Searchable(Protocol):
    """What a driver needs of the kernel that calls it."""

    @property
    def store(self) -> Store: ...

    @property
    def pager(self) -> "Pager": ...


@dataclass(frozen=True)
class Request:
    question: str  # Or a fault's topic.
    wanted: int  # About how many hits will be read.
    recent: Sequence[Memory] = ()
    today: date | None = None
    exclude: Collection[str] = ()  # Ids to rank without.
    explain: bool = False  # Whether to fill in each hit's `signals`.
    depth: Depth = Depth.ALL


Driver = Callable[[Searchable, Request], Iterable[Hit]]  # Stored memories, best first.


def conversation(kernel: Searchable, request: Request) -> Iterator[Hit]:
    """Messages, and the facts and summaries formed from them."""
    return kernel.pager.hits(
        request.question,
        request.wanted,
        recent=request.recent,
        today=request.today,
        exclude=request.exclude,
        explain=request.explain,
        depth=request.depth,
    )


def in_turn(rankings: Iterable[Iterable[Hit]]) -> Iterator[Hit]:
    return (hit for tier in zip_longest(*rankings) for hit in tier if hit)
