"""`pagefault adapters`: which adapters there are, and which one is in use."""

from pathlib import Path

from typer import Typer

from .options import AsJson
from .terminal import note, out, print_json

app = Typer(help="Show and pick the default adapter.", no_args_is_help=True)


@app.command("list")
def list_adapters(as_json: AsJson = False) -> None:
    """The adapters trained here, and why each did or did not become the default."""
    from ..inference.adapters import is_finished
    from ..inference.registry import read_registry

    registry = read_registry()
    rows = [
        {"adapter": folder, "default": folder == registry.default, "verdict": verdict}
        for folder, verdict in registry.verdicts.items()
        if is_finished(Path(folder))
    ]
    if as_json:
        print_json(rows)
        return
    for row in rows:
        out.print(f"{'*' if row['default'] else ' '} {row['adapter']}  ({row['verdict']})", soft_wrap=True)
    if not rows:
        note("No adapter yet. `make train` makes one.")


@app.command()
def use(adapter: Path) -> None:
    """Make this adapter the default."""
    from ..inference import registry

    registry.use(adapter)
    note(f"{adapter} is now the default.")
