"""Drivers: each knows one kind of memory, and says which of them a question needs.

The kernel takes their hits in turn, so their scores need not compare.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Protocol

from .paging.hits import Hit, Request
from .store import Store

if TYPE_CHECKING:
    from .paging.pager import Pager


class Searchable(Protocol):
    """What a driver needs of the kernel that calls it."""

    @property
    def store(self) -> Store: ...

    @property
    def pager(self) -> "Pager": ...


Driver = Callable[[Searchable, Request], Iterable[Hit]]  # Stored memories, best first.


def conversation(kernel: Searchable, request: Request) -> Iterator[Hit]:
    """Messages and notes. A formed fact is not among them, and leads to the message that it rests on."""
    return kernel.pager.hits(request)
