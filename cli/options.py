"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Db = Annotated[Path | None, Option(help="The store. Default: memory.db in PAGEFAULT_HOME.")]
Scope = Annotated[str, Option(help="Whose memory this is.")]
Embedder = Annotated[str, Option(help="A sentence encoder's name or folder, or 'none' for keywords only.")]
AsJson = Annotated[bool, Option("--json", help="Print only JSON on stdout.")]
Yes = Annotated[bool, Option("--yes", help="Do not ask first.")]
Locomo = Annotated[
    Path | None, Option(envvar="PAGEFAULT_LOCOMO", help="A local locomo10.json. Default: download it once.")
]
ModelName = Annotated[str | None, Option("--model", help="A Hugging Face name or a local folder.")]
Adapter = Annotated[str | None, Option(help="An adapter's folder, or 'none'. Default: the one in use.")]

DEFAULT_SCOPE = "user:default"
DEFAULT_EMBEDDER = "default"
