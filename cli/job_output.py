"""A job's notes, progress and results, as the terminal shows them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..jobs.progress import Note, Progress, Report
from .terminal import note, out, print_json, progress

if TYPE_CHECKING:
    from ..inference.preset import Preset


@contextmanager
def reporting() -> Iterator[Report]:
    """One bar for each stage."""
    bars: dict[str, Callable[[float, str], None]] = {}
    with ExitStack() as shown:

        def report(event: Note | Progress) -> None:
            if isinstance(event, Note):
                note(event.text, "yellow" if event.warning else "dim")
                return
            if event.stage not in bars:
                shown.close()
                bars.clear()
                bars[event.stage] = shown.enter_context(progress(event.stage))
            bars[event.stage](event.fraction, event.details)

        yield report


def announce_preset(preset: str | None, model: str | None) -> "Preset":
    from ..inference.preset import choose_preset

    chosen = choose_preset(preset, model)
    note(f"Model {chosen.model}. The preset is {chosen.name}, because {chosen.reason}.")
    return chosen


def show_results(results: dict[str, Any], folder: Path, as_json: bool = False) -> None:
    from rich.table import Table

    from ..evaluation.report import tables

    if failures := results["judge_failures"]:
        note(f"{len(failures)} answers were not judged. The first: {failures[0]}", "yellow")
    note(f"Every question is in {folder / 'report.html'}.")
    if as_json:
        print_json(results)
        return
    for headings, *rows in tables(results):
        table = Table(*headings)
        for row in rows:
            table.add_row(*row)
        out.print(table)
