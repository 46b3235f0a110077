import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def pagefault_home(tmp_path, monkeypatch):
    """Keep every test out of the user's own folder."""
    monkeypatch.setenv("PAGEFAULT_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def public_data(variable):
    path = os.environ.get(variable)
    if not path or not Path(path).is_file():
        pytest.skip(f"set {variable} to a local copy of the data to run this test")
    return Path(path)


@pytest.fixture(scope="session")
def locomo_path():
    return public_data("PAGEFAULT_LOCOMO")


@pytest.fixture(scope="session")
def errata_path():
    return public_data("PAGEFAULT_LOCOMO_ERRATA")


@pytest.fixture(scope="session")
def longmemeval_path():
    return public_data("PAGEFAULT_LONGMEMEVAL")
