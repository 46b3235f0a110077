"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Db = Annotated[Path | None, Option(help="The store. Default: memory.db in PAGEFAULT_HOME.")]
Scope = Annotated[str, Option(help="Whose memory this is.")]
Embedder = Annotated[str, Option(help="A sentence encoder's name or folder, or 'none' for keywords only.")]
AsJson = Annotated[bool, Option("--json", help="Print only JSON on stdout.")]
Yes = Annotated[bool, Option("--yes", help="Do not ask first.")]
Locomo = Annotated[
    Path | None, Option(help="A local locomo10.json. Default: PAGEFAULT_LOCOMO, or download it once.")
]
ModelName = Annotated[str | None, Option("--model", help="A Hugging Face name or a local folder.")]
Adapter = Annotated[str | None, Option(help="An adapter's folder, or 'none'. Default: the one in use.")]
AdapterFolder = Annotated[Path, Argument(help="An adapter's folder.")]
Seed = Annotated[int | None, Option(help="For every random draw. Default: 0.")]
Caution = Annotated[float, Option(help="Above 0 the model declines sooner, and below 0 later. Try 1 or -1.")]
PresetName = Annotated[str | None, Option("--preset", help="small, 360m, 3b, 8b, or a TOML file of changes.")]
Method = Annotated[str | None, Option(help="lora, or alora: the adapter acts only from the question on.")]
Handlers = Annotated[
    list[str] | None, Option("--handler", help="Turn on calc, web or tools. Repeat it for more.")
]
Errata = Annotated[Path | None, Option(help="Corrections to LoCoMo's labels, to train on cleaner ones.")]
Limit = Annotated[int | None, Option(min=1, help="Use at most this many questions, drawn by a fixed seed.")]

DEFAULT_SCOPE = "user:default"
DEFAULT_EMBEDDER = "default"


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that the user set, to lay over a preset."""
    return {name: value for name, value in flags.items() if value is not None}


def unless_none(name: str) -> str | None:
    """On the command line, the word "none" switches a model off."""
    return None if name.lower() == "none" else name
