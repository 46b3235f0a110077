"""`pagefault adapters`: which adapters there are, and which one is in use."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from .options import DEFAULT_EMBEDDER, DEFAULT_SCOPE, AdapterFolder, AsJson, Db, Embedder, Scope
from .personal import mine
from .stores import open_existing
from .terminal import note, out, print_json

if TYPE_CHECKING:
    from rich.table import Table

    from ..jobs.compare_adapters import Side

_SHOWN = 160  # Characters of a prompt.

app = Typer(help="Show and compare adapters, and pick the default.", no_args_is_help=True)
app.command()(mine)


@app.command("list")
def list_adapters(as_json: AsJson = False) -> None:
    """The adapters that are shipped or were trained here, and why each is or is not the default."""
    from ..inference.registry import current_verdicts, present_default

    default = present_default()
    rows = [
        {"adapter": str(folder), "default": folder == default, "verdict": verdict}
        for folder, verdict in current_verdicts().items()
    ]
    if as_json:
        print_json(rows)
        return
    for row in rows:
        out.print(f"{'*' if row['default'] else ' '} {row['adapter']}  ({row['verdict']})", soft_wrap=True)


@app.command()
def use(adapter: Annotated[Path, Argument(help="Its folder, or a shipped one's name.")]) -> None:
    """Make this adapter the default."""
    from ..inference import registry

    registry.use(registry.find_adapter(adapter))
    note(f"{adapter} is now the default.")


@app.command()
def compare(
    first: AdapterFolder,
    second: AdapterFolder,
    ask: Annotated[list[str] | None, Option(help="A question for both. Repeat it for more.")] = None,
    data: Annotated[Path | None, Option(help="Rows for both. Default: a tune's own validation rows.")] = None,
    limit: Annotated[int, Option(min=1, help="How many of those rows.")] = 5,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Two adapters' loss curves and answers, side by side."""
    from ..jobs.compare_adapters import draw_rows, examine
    from ..kernel import Kernel

    questions = ask or []
    if not data and not questions:
        data = next((each / "data" for each in (first, second) if (each / "data").is_dir()), None)
    rows = draw_rows(data, limit) if data else []
    with (
        open_existing(db, scope, embedder) if questions else Kernel.open(":memory:", embedder=None) as kernel
    ):
        sides = [examine(adapter, questions, rows, kernel) for adapter in (first, second)]
    prompts = [*questions, *(row.messages[-2]["content"] for row in rows)]
    wanted = [*[None] * len(questions), *(row.messages[-1]["content"] for row in rows)]
    if as_json:
        print_json({"prompts": prompts, "wanted": wanted, "adapters": [asdict(side) for side in sides]})
        return
    out.print(_comparison(sides, prompts, wanted))
    if sides[0].data_hash != sides[1].data_hash:
        note("They were trained on different data, so their losses do not compare.")
    if not prompts:
        note("--ask or --data adds their answers.")


def _comparison(sides: Sequence["Side"], prompts: Sequence[str], wanted: Sequence[str | None]) -> "Table":
    from rich.table import Column, Table

    headings = ("", *(str(side.adapter) for side in sides))
    table = Table(*(Column(heading, overflow="fold") for heading in headings), show_lines=True)
    table.add_row("base model", *(side.base_model for side in sides))
    table.add_row("steps", *(f"{side.steps:,}" for side in sides))
    top = max((loss for side in sides for _, loss in side.losses + side.valid_losses), default=0) or 1
    table.add_row("training loss", *(_sparkline(side.losses, top) for side in sides))
    table.add_row("validation loss", *(_sparkline(side.valid_losses, top) for side in sides))
    for prompt, reply, *replies in zip(prompts, wanted, *(side.replies for side in sides), strict=True):
        asked = prompt if len(prompt) < _SHOWN else f"…{prompt[-_SHOWN:]}"
        table.add_row(f"{asked}\nWanted: {shorten(reply, _SHOWN)}" if reply else asked, *replies)
    return table


def _sparkline(points: Sequence[tuple[float, float]], top: float) -> str:
    if not points:
        return "not recorded"
    losses = [loss for _, loss in points]
    bars = "".join("▁▂▃▄▅▆▇█"[round(7 * loss / top)] for loss in losses[:: len(losses) // 20 + 1])
    return f"{bars}\n{losses[0]:.3f} to {losses[-1]:.3f}"
