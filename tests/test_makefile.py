"""The Makefile's checks of a Mac, with stand-ins for the programs that it asks."""

import os
import subprocess
from pathlib import Path

import pytest

MAKEFILE = Path(__file__).parents[1] / "Makefile"


@pytest.mark.parametrize(
    ("arm64", "version", "said"),
    [
        ("", "15.1", "needs Apple Silicon"),
        ("1", "13.6.9", "needs macOS 14 or later, and this is 13.6.9"),
        ("1", "26.0", "certificates true: venv --quiet --python cpython-3.12-macos-aarch64-none"),
    ],
)
def test_set_up_on_a_mac(tmp_path, arm64, version, said):
    answers = {
        "uname": "Darwin",
        "sysctl": arm64,
        "sw_vers": version,
        "uv": "certificates $UV_SYSTEM_CERTS: $*",
    }
    for name, answer in answers.items():
        (tmp_path / name).write_text(f'#!/bin/sh\necho "{answer}"\n')
        (tmp_path / name).chmod(0o755)
    for name in ("pyproject.toml", "requirements.lock"):
        (tmp_path / name).touch()
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["make", "-sf", MAKEFILE], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert said in done.stdout
    assert ("venv" in done.stdout) == ("venv" in said)
