import json
import subprocess
import sys
from pathlib import Path

import pytest

from pagefault.kernel import ContinuityEngine, Memory, PagefaultError

NOTES = [
    Memory("Use SQLite for storage", id="1", type="decision", session_id="a", source_timestamp="2024-03-01"),
    Memory("Write the importer", id="2", type="task", subtype="code", source_timestamp="2024-05-01T00:00Z"),
    Memory("Café in der Straße", id="3", type="task", status="archived", source_timestamp="2024-01-01"),
    Memory(
        "Test the importer",
        id="4",
        type="task",
        subtype="code",
        session_id="a",
        source_timestamp="2024-02-01",
    ),
]


def ids(memories):
    return "".join(memory.id for memory in memories)


def filled(path):
    with ContinuityEngine(path) as engine:
        for memory in NOTES:
            engine.save(memory)
    return path


@pytest.fixture(params=["notes.jsonl", "notes.db"])
def path(request, tmp_path):
    return filled(tmp_path / "new" / request.param)


@pytest.fixture
def engine(path):
    with ContinuityEngine(path) as opened:
        yield opened


def test_history_filters_in_any_combination(engine):
    assert engine.history() == NOTES
    assert ids(engine.history(type="task", status="active")) == "24"
    assert ids(engine.history(subtype="code", session_id="a")) == "4"
    assert ids(engine.history(status="archived")) == "3"
    with pytest.raises(PagefaultError, match="not 'done'"):
        engine.history(status="done")


def test_latest_goes_by_when_it_was_said(engine):
    assert engine.latest().id == "2"
    assert engine.latest(session_id="a").id == "1"
    assert engine.latest(type="wish") is None
    engine.save(Memory("a tie", id="5", source_timestamp="2024-05-01"))
    assert engine.latest().id == "5"


def test_search_needs_every_term_and_ignores_case(engine):
    assert ids(engine.search("TASK importer")) == "24"
    assert ids(engine.search("CAFÉ strasse")) == "3"
    assert engine.search("importer sqlite") == engine.search(" ") == []


def test_retrieve_ranks(engine):
    assert ids(engine.retrieve("What storage do we use?", limit=1)) == "1"
    assert ids(engine.retrieve("testing importers", limit=2)) == "42"
    assert engine.retrieve("zeppelin") == []


def test_saving_an_id_again_is_a_version_that_another_engine_sees(path, engine):
    with ContinuityEngine(path) as other:
        other.save(Memory("Use Postgres for storage", id="1", type="decision", source_timestamp="2020-01-01"))
    assert [each.status for each in engine.history(type="decision")] == ["superseded", "active"]
    assert engine.latest(type="decision").content == "Use Postgres for storage"
    assert [each.content for each in engine.retrieve("SQLite", 1)] == ["Use Postgres for storage"]


def test_what_is_refused_or_unchanged_is_not_written(tmp_path):
    path = filled(filled(tmp_path / "notes.jsonl"))
    with ContinuityEngine(path) as engine, pytest.raises(PagefaultError, match="no memory"):
        engine.save(Memory("x", supersedes="missing"))
    assert [json.loads(line)["id"] for line in path.read_text().splitlines()] == list("1234")
    assert "Café" in path.read_text()
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("cut", [1, 2, 3, 30])
def test_a_torn_last_line_loses_nothing_else(encoding, cut, tmp_path):
    path = filled(tmp_path / "notes.jsonl")
    path.write_bytes((path.read_text() + '{"id": "torn", "content": "日本').encode(encoding)[:-cut])
    with pytest.warns(UserWarning, match="line 5, was skipped"):
        ContinuityEngine(path).save(Memory("after\u2028wards", id="5"))
        assert ids(ContinuityEngine(path).history()) == "12345"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_that_an_editor_saved_can_be_read_and_added_to(encoding, tmp_path):
    path = filled(tmp_path / "notes.jsonl")
    path.write_bytes((path.read_text().replace("\n", "\r\n\r\n") + '{"content": "typed"}').encode(encoding))
    ContinuityEngine(path).save(Memory("más", id="5"))
    history = ContinuityEngine(path).history()
    assert history[:4] == NOTES
    assert [each.content for each in history[4:]] == ["typed", "más"]


@pytest.mark.parametrize("name", ["notes.jsonl", "notes.db"])
def test_the_example_remembers_its_first_run(name, tmp_path):
    command = [sys.executable, Path(__file__).parents[2] / "examples" / "two_runs.py", tmp_path / name]
    first, second = (subprocess.check_output(command, text=True) for _ in range(2))
    assert "Run me again" in first
    assert "Write the import command" in second
    assert "Use SQLite" in second
