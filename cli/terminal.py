"""Terminal output. Results go to stdout, and progress and notes to stderr."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

# Remembered text and model output must never be read as Rich markup.
out = Console(markup=False, highlight=False, emoji=False)
notes = Console(markup=False, highlight=False, emoji=False, stderr=True)


def note(text: str, style: str = "dim") -> None:
    notes.print(text, style=style, soft_wrap=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False, default=str))


@contextmanager
def progress(title: str) -> Iterator[Callable[[float, str], None]]:
    """A bar to move with (fraction done, details). A log file gets a line for each 5% instead."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = (title, BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=notes, disable=not notes.is_terminal) as bar:
        task, logged = bar.add_task("", total=1.0), -1

        def move(fraction: float, details: str) -> None:
            nonlocal logged
            bar.update(task, completed=fraction, description=details)
            if not notes.is_terminal and logged < (logged := int(fraction * 20)):
                note(f"{title} {fraction:4.0%} {details}")

        yield move


@contextmanager
def counting(title: str, total: int) -> Iterator[Callable[[], None]]:
    """A bar to tick once for each of `total` items."""
    with progress(title) as move:
        done = iter(range(1, total + 1))
        yield lambda: move((count := next(done)) / total, f"{count} of {total}")


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60:02} min"
