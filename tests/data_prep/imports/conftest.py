import json

import pytest

from pagefault.data_prep.imports import load, survey
from pagefault.kernel.store import Store


@pytest.fixture
def store():
    with Store(":memory:") as opened:
        yield opened


@pytest.fixture
def run(store, tmp_path):
    """Import a path, some bytes, or a value saved as JSON."""

    def run(source, order=None, **options):
        if not hasattr(source, "exists"):
            data = source if isinstance(source, bytes) else json.dumps(source).encode()
            (source := tmp_path / "conversations.json").write_bytes(data)
        return load(survey(source, order), store, **options)

    return run


@pytest.fixture
def texts(store):
    return lambda: [memory.content for memory in store.memories()]
