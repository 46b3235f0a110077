"""The `pagefault` command. Heavy imports wait inside each command, so that the light ones start at once."""

import io
import os
import sqlite3
import sys
import warnings
from functools import partial
from typing import Annotated, Any

from typer import Exit, Option, Typer
from typer.core import TyperGroup

from ..kernel import PagefaultError
from . import (
    adapters,
    bench,
    calibrate,
    chat,
    doctor,
    evaluate,
    examples,
    export,
    memory,
    page,
    prepare,
    serve,
    train,
    tune,
)
from .terminal import note


class _Commands(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        commands: list[Any] = [self]
        for command in commands:
            commands += getattr(command, "commands", {}).values()
            for option in command.get_params(ctx):
                if getattr(option, "is_flag", False):
                    option.metavar = ""  # Typer would show <bool>, as if a switch took a value.
        return super().parse_args(ctx, args)


app = Typer(
    cls=_Commands,
    help="Long-term memory for a local model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

_tuning, _using = (partial(app.command, rich_help_panel=panel) for panel in ("Tune", "Use"))
_using()(chat.chat)
_using()(chat.ask)
_using()(serve.serve)
_using()(serve.mcp)
_using()(page.page)
_using()(page.embed)
app.add_typer(memory.app, name="memory", rich_help_panel="Use")

_tuning()(tune.tune)
_tuning()(tune.demo)
_tuning()(doctor.doctor)
_tuning()(prepare.prepare)
_tuning()(examples.examples)
_tuning()(train.train)
_tuning()(calibrate.calibrate)
_tuning("eval")(evaluate.evaluate)
_tuning()(export.export)
app.add_typer(adapters.app, name="adapters", rich_help_panel="Tune")
app.add_typer(bench.app, name="bench", rich_help_panel="Tune")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"pagefault {version('pagefault')}")
        raise Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Options that come before a command."""


def main() -> None:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # It would warn that PyTorch is missing.
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Memories are Unicode, whatever the locale says.
            stream.reconfigure(encoding="utf-8", errors="replace")
    warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}", "yellow")
    try:
        try:
            app()
        finally:
            sys.stdout.flush()  # Here, where a closed pipe or a full disk can still be explained.
    except Exception as error:
        if os.environ.get("PAGEFAULT_DEBUG"):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python flushes once more as it exits.
        if not isinstance(error, BrokenPipeError):  # As when `head` has read enough.
            note(f"Error: {_cause(error)}", "red")
        sys.exit(1)


def _cause(error: Exception) -> str:
    match error:
        case PagefaultError() | OSError():
            return str(error)
        case MemoryError():
            return "There is not enough memory for this."
        case sqlite3.DatabaseError():
            return f"Cannot read the store: {error}. Check it with `pagefault memory verify`."
        case _:
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            return f"{cause}. This may be a bug. PAGEFAULT_DEBUG=1 shows where it happened."
