import subprocess

import pytest

from pagefault.kernel.store import Store


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store" / "memory.db"


@pytest.fixture
def store(path):
    with Store(path, "user:alice") as opened:
        yield opened


@pytest.fixture
def on_disk(path):
    """Every byte in the store's folder. Another process reads it, so that ours keeps its file locks."""

    def read():
        files = [file for file in path.parent.rglob("*") if file.is_file()]
        return subprocess.run(["cat", *files], capture_output=True, check=True).stdout.lower()

    return read
