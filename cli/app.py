"""The `pagefault` command. Heavy imports wait inside each command, so that the light ones start at once."""

import io
import os
import sys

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

for command in (
    tune.tune,
    tune.demo,
    prepare.prepare,
    train.train,
    calibrate.calibrate,
    doctor.doctor,
    export.export,
):
    app.command(rich_help_panel="Tune")(command)
app.command("eval", rich_help_panel="Tune")(evaluate.evaluate)
app.add_typer(adapters.app, name="adapters", rich_help_panel="Tune")

for command in (chat.chat, chat.ask, serve.serve, page.page, page.embed):
    app.command(rich_help_panel="Use")(command)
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
