"""`pagefault export`: an adapter for other runtimes."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import terminal
from .options import AsJson
from .terminal import note, print_json, progress


def export(
    adapter: Annotated[Path, Argument(help="A finished adapter's folder.")],
    format: Annotated[str, Option(help="peft, gguf (a LoRA for llama.cpp) or ollama (a merged model).")],
    out: Annotated[Path, Option(help="A new or empty folder.")],
    with_base: Annotated[
        bool, Option("--with-base", help="For gguf: write the base model too, at 16 bits.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Export an adapter for PEFT, llama.cpp or Ollama."""
    from ..inference.adapters import read_manifest
    from ..training.export import export_adapter

    with progress("Exporting") as move:
        result = export_adapter(adapter, format, out, with_base=with_base, on_progress=move)
        move(1.0, "")
    note("This model prints its faults raw unless pagefault's kernel is in front of it.", "yellow")
    if scope := read_manifest(adapter).scope:
        note(f"It was tuned on the messages of {scope}, and may give some away. Do not share it.", "yellow")
    if as_json:
        print_json(asdict(result))
        return
    note(f"Wrote {sum(result.files.values()) / 1e6:,.1f} MB to {result.out}. In that folder:")
    terminal.out.print(result.usage, soft_wrap=True)
