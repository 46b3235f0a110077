import json
import subprocess
import sys
from importlib.metadata import version

import pytest
from commands import COMMAND, error_line, pagefault
from rich.table import Table
from rich.text import Text
from typer.main import get_command
from typer.testing import CliRunner

from pagefault.cli import terminal
from pagefault.cli.app import app
from pagefault.kernel import Memory
from pagefault.kernel.files import home
from pagefault.kernel.store import Store

CODES = "\x1b]0;title\x07\x9b2J"


def test_version():
    assert pagefault("--version").stdout == f"pagefault {version('pagefault')}\n"


def every_command(command, path=()):
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from every_command(inner, (*path, name))


def test_every_option_has_help_and_no_switch_seems_to_take_a_value():
    commands = dict(every_command(get_command(app)))
    assert [
        (path, each.name) for path, command in commands.items() for each in command.params if not each.help
    ] == []
    for path in [(), ("tune",), ("memory", "delete")]:
        assert "<bool>" not in CliRunner().invoke(app, [*path, "--help"]).stdout


def test_no_way_of_printing_lets_an_escape_code_through(capsys):
    (table := Table(CODES)).add_row(Text(CODES))
    terminal.out.print(CODES, table)
    terminal.note(CODES)
    assert not set("\x1b\x9b") & set("".join(capsys.readouterr()))
    terminal.print_json([CODES, "é"])
    printed = capsys.readouterr().out
    assert (json.loads(printed), "\x9b" in printed, "é" in printed) == ([CODES, "é"], False, True)


def test_an_export_to_a_reader_that_stops_early_ends_quietly():
    with Store(home() / "memory.db") as store:
        store.add(Memory(f"{CODES} {n} " + "garden " * 500) for n in range(100))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "memory", "export"], **pipes) as export:
        assert "\x9b".encode() not in export.stdout.read(60_000)
        export.stdout.close()
        assert export.stderr.read() == b""


@pytest.mark.parametrize(
    ("error", "said"),
    [
        ("MemoryError()", "not enough memory"),
        ("app.sqlite3.DatabaseError('malformed')", "memory verify"),
        ("KeyError('x')", "PAGEFAULT_DEBUG=1"),
    ],
)
def test_any_failure_is_one_line(error, said):
    script = f"from pagefault.cli import app\ndef fail(): raise {error}\napp.app = fail\napp.main()"
    assert said in error_line(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True))


def test_stdin_past_the_limit_is_refused():
    assert "2,000,000" in error_line(pagefault("memory", "put", "--text", "-", input="x" * 4_000_001))
