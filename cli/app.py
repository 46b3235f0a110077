"""The `pagefault` command. Heavy imports wait inside each command, so that the light ones start at once."""

import io
import os
import sys
from functools import partial

from typer import Typer

from ..kernel import PagefaultError
from . import (
    adapters,
    bench,
    calibrate,
    chat,
    doctor,
    evaluate,
    export,
    memory,
    page,
    prepare,
    serve,
    train,
    tune,
)
from .terminal import note

app = Typer(
    help="Long-term memory for a local model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

_tuning, _using = (partial(app.command, rich_help_panel=panel) for panel in ("Tune", "Use"))
_tuning()(tune.tune)
_tuning()(tune.demo)
_tuning()(doctor.doctor)
_tuning()(prepare.prepare)
_tuning()(train.train)
_tuning()(calibrate.calibrate)
_tuning("eval")(evaluate.evaluate)
_tuning()(export.export)
app.add_typer(adapters.app, name="adapters", rich_help_panel="Tune")

_using()(chat.chat)
_using()(chat.ask)
_using()(serve.serve)
_using()(serve.mcp)
_using()(page.page)
_using()(page.embed)
app.add_typer(memory.app, name="memory", rich_help_panel="Use")
app.add_typer(bench.app, name="bench")


def main() -> None:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # It would warn that PyTorch is missing.
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Memories are Unicode, whatever the locale says.
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        app()
    except (PagefaultError, OSError) as error:
        note(f"Error: {error}", "red")
        sys.exit(1)
