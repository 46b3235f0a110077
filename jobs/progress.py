"""What a job tells its caller while it runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count


@dataclass(frozen=True)
class Note:
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Progress:
    stage: str
    fraction: float
    details: str = ""


Report = Callable[[Note | Progress], None]


def silent(event: Note | Progress) -> None:
    """The default `Report`."""


@contextmanager
def counting(report: Report, stage: str, total: int) -> Iterator[Callable[[], None]]:
    """A function to call once for each of `total` items."""
    done = count(1)
    report(Progress(stage, 0))
    yield lambda: report(Progress(stage, (number := next(done)) / total, f"{number} of {total}"))


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60:02} min"
