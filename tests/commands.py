"""Running `pagefault` as a user does."""

import json
import subprocess
import sys

COMMAND = [sys.executable, "-m", "pagefault"]


def pagefault(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def pagefault_json(*arguments, **options):
    done = pagefault(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def error_line(done):
    """The one line with which a command refused."""
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    (line,) = [line for line in done.stderr.splitlines() if line.startswith("Error: ")]
    assert done.stderr.endswith(line + "\n")
    return line
