"""Printing and saving a benchmark's tables."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..kernel.files import write_json
from .terminal import out, print_json

if TYPE_CHECKING:
    from ..benchmarks.tables import Table

_MARGIN = 4  # Characters around a column.

Corpora = Annotated[
    Path | None, Option(help="The folder of the public corpora that docs/data.md lists. Default: none.")
]
CpuTime = Annotated[bool, Option("--cpu-time", help="For a busy machine. It misses GPU and disk.")]
Save = Annotated[Path | None, Option(help="Also write the tables to this JSON file.")]


def show_tables(tables: list["Table"], save: Path | None, as_json: bool) -> None:
    from rich import box
    from rich.table import Column
    from rich.table import Table as Grid

    if save:
        write_json(save, [asdict(table) for table in tables])
    if as_json:
        print_json([asdict(table) for table in tables])
        return
    for table in tables:
        out.print(table.title, style="bold")
        for columns in _in_parts(table):
            figures = (Column(name, justify="right", width=_width(name, cells)) for name, cells in columns)
            grid = Grid(Column(), *figures, box=box.SIMPLE_HEAD)
            for row in zip(table.rows, *(cells for _, cells in columns), strict=True):
                grid.add_row(*row)
            out.print(grid)


def _in_parts(table: "Table") -> Iterator[list[tuple[str, list[str]]]]:
    """As many columns at a time as the terminal has room for, or their figures would be cut short."""
    room = out.width - min(max(map(len, table.rows), default=0), out.width // 2) - _MARGIN
    part: list[tuple[str, list[str]]] = []
    for at, name in enumerate(table.columns):
        cells = ["" if row[at] is None else f"{row[at]:,}" for row in table.rows.values()]
        if part and sum(_width(*column) + _MARGIN for column in (*part, (name, cells))) > room:
            yield part
            part = []
        part.append((name, cells))
    yield part


def _width(name: str, cells: list[str]) -> int:
    return max(map(len, [*name.split(), *cells]))
