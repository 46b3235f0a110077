"""What is asked of the pager or of any other driver, and what it gives back."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from enum import Enum
from itertools import zip_longest

from ..memory import Memory


class Depth(Enum):
    """How far down the ranking to go."""

    BELIEVED = "until the ranker's belief runs out"
    EVIDENCE = "all but the answers that the assistant recalled"
    ALL = "those too, at the end"


@dataclass(frozen=True)
class Hit:
    """A memory that the pager would load, and why."""

    seq: int
    memory: Memory
    reason: str
    score: float | None = None
    signals: Mapping[str, float] = field(default_factory=dict)  # What each added to the score, if asked.
    newer: Sequence["Hit"] = ()  # It is loaded with these, or not at all.
    related: Sequence["Hit"] = ()  # These follow it, if there is room.
    updates: Sequence[tuple[str, str]] = ()  # Among all of them: the ids of a statement and of its update.
    belief: float | None = None  # Its share of the ranker's belief.

    @property
    def order(self) -> tuple[datetime, int]:
        return self.memory.when, self.seq


@dataclass(frozen=True)
class Request:
    question: str  # Or a fault's topic.
    wanted: int  # About how many hits will be read.
    recent: Sequence[Memory] = ()
    today: date | None = None
    exclude: Collection[str] = ()  # Ids to rank without.
    explain: bool = False  # Whether to fill in each hit's `signals`.
    depth: Depth = Depth.ALL


def in_turn(rankings: Iterable[Iterable[Hit]]) -> Iterator[Hit]:
    return (hit for tier in zip_longest(*rankings) for hit in tier if hit)
