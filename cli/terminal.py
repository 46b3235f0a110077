"""Terminal output. Results go to stdout, and progress and notes to stderr."""

import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from typer import Abort, confirm

from ..kernel import PagefaultError
from ..kernel.text.encoding import printable, terminal_safe_json


class _Console(Console):
    """Whatever it is given, only Rich's own escape codes reach the terminal."""

    def render(self, renderable: RenderableType, options: ConsoleOptions | None = None) -> Iterable[Segment]:
        for segment in super().render(renderable, options):
            yield segment if segment.control else Segment(printable(segment.text), segment.style)


# Remembered text and model output must never be read as Rich markup.
out = _Console(markup=False, highlight=False, emoji=False)
notes = _Console(markup=False, highlight=False, emoji=False, stderr=True)


def note(text: str, style: str = "dim") -> None:
    notes.print(text, style=style, soft_wrap=True)


def confirm_erasing(what: str) -> None:
    """The question that every destructive command asks, unless it was given --yes."""
    try:
        confirm(f"Erase {printable(what)} for good?", abort=True, err=True)
    except Abort:
        raise PagefaultError("Nothing was erased. Answer y, or give --yes.") from None


def print_json(value: object) -> None:
    print(terminal_safe_json(value, indent=2, default=str))


@contextmanager
def progress(title: str) -> Iterator[Callable[[float, str], None]]:
    """A bar to move with (fraction done, details). A log file gets a line for each 5% instead."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = (title, BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}", markup=False))
    is_log = not notes.is_terminal
    with Progress(*columns, console=notes, disable=is_log) as bar:
        task, logged = bar.add_task("", total=1.0), -1

        def move(fraction: float, details: str) -> None:
            nonlocal logged
            bar.update(task, completed=fraction, description=details)
            if is_log and logged < (logged := int(fraction * 20)):
                note(f"{title} {fraction:4.0%} {details}")

        yield move


@contextmanager
def counting(title: str, total: int) -> Iterator[Callable[[], None]]:
    """A bar to tick once for each of `total` items."""
    with progress(title) as move:
        done = iter(range(1, total + 1))
        yield lambda: move((count := next(done)) / total, f"{count} of {total}")


@contextmanager
def tidying_on_signals() -> Iterator[None]:
    """`kill` and a closed terminal unwind like Ctrl-C, so that a half-written file is removed."""
    stops = (signal.SIGTERM, signal.SIGHUP)
    previous = [signal.signal(stop, lambda number, _: sys.exit(128 + number)) for stop in stops]
    try:
        yield
    finally:
        for stop, handler in zip(stops, previous, strict=True):
            signal.signal(stop, handler)
