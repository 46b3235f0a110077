import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from pagefault.kernel import Kernel, Memory, PagefaultError
from pagefault.kernel.store import Store, database, erasure
from pagefault.kernel.store.database import files_of
from pagefault.kernel.store.schema import MIGRATIONS
from pagefault.kernel.store.verify import self_test, verify


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


@pytest.fixture
def filled(path):
    with Store(path, "user:alice") as store:
        store.add([Memory("one", id="a"), Memory("two", id="b")])
        store.correct("b", "three")
    return path


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_a_store_of_each_format_version_opens(version, tmp_path):
    """Each dump was made when its version was current, and is never made again."""
    path = tmp_path / "old.db"
    run_sql(path, (Path(__file__).parent / f"format-{version}.sql").read_text())
    with Kernel.open(path, scope="user:alice", embedder=None) as kernel:
        assert [each.content for each in kernel.store.history("home")] == [
            "I live in Rome.",
            "I live in Oslo.",
        ]
        assert "Oslo" in kernel.page("Where do I live?").text
        kernel.store.correct("home", "I live in Lima.")
        assert kernel.store.db.execute("PRAGMA user_version").fetchone() == (len(MIGRATIONS),)
    path.chmod(0o600)
    assert verify(path) == []


def test_a_migration_is_all_or_nothing(filled, monkeypatch):
    step = "ALTER TABLE memories ADD COLUMN mood TEXT"
    monkeypatch.setattr(database, "MIGRATIONS", [*MIGRATIONS, (step, "not SQL")])
    with pytest.raises(PagefaultError, match="syntax error"):
        Store(filled)
    monkeypatch.setattr(database, "MIGRATIONS", [*MIGRATIONS, (step,)])
    for _ in range(2):
        with Store(filled, "user:alice") as store:
            assert store.db.execute("SELECT content, mood FROM memories").fetchall()[0] == ("one", None)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("PRAGMA user_version = 99", "version 99, from a newer pagefault"),
        ("PRAGMA application_id = 0", "another program"),
    ],
)
def test_a_newer_or_foreign_database_is_refused_untouched(script, message, filled):
    run_sql(filled, f"PRAGMA journal_mode = DELETE; {script}")
    before = filled.read_bytes()
    with pytest.raises(PagefaultError, match=message):
        Store(filled)
    assert filled.read_bytes() == before


def test_what_is_not_a_database_is_refused_untouched(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("my notes\n" * 100)
    with pytest.raises(PagefaultError, match=r"notes\.txt: file is not a database"):
        Store(notes)
    assert notes.read_text() == "my notes\n" * 100
    with pytest.raises(PagefaultError, match="is a folder"):
        Store(tmp_path)


def test_a_full_disk_is_one_line_and_loses_nothing(store):
    store.add([Memory("kept")])
    store.db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(PagefaultError, match="disk is full"):
        store.add([Memory("x " * 100_000)])
    assert [each.content for each in store.memories()] == ["kept"]


def test_files_are_private(path, store):
    store.add([Memory("x")])
    assert [file.stat().st_mode & 0o777 for file in (path.parent, *files_of(path))] == [
        0o700,
        0o600,
        0o600,
        0o600,
    ]


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        ("UPDATE memories SET content = 'forged' WHERE id = 'a'", "does not match the audit log: 1"),
        ("DELETE FROM memories WHERE id = 'a'", "gone with no entry in the audit log: 1"),
        ("UPDATE memories SET status = 'active'", "more than one current version: 1"),
        ("INSERT INTO marks VALUES (99, 'read')", "belong to no memory"),
    ],
)
def test_verify_finds_damage_in_any_scope(damage, problem, filled):
    assert verify(filled) == []
    run_sql(filled, damage)
    assert problem in verify(filled)[0]


def test_verify_finds_open_permissions_and_a_cut_file(filled):
    filled.chmod(0o644)
    assert "chmod 600" in verify(filled)[0]
    filled.write_bytes(filled.read_bytes()[:20_000])
    with pytest.raises(PagefaultError, match="malformed"):
        verify(filled)


def test_the_self_test_passes():
    assert set(self_test().values()) == {True}


def test_a_damaged_index_is_found_and_rebuilt(filled):
    with Store(filled, "user:alice") as store:
        store.index.remove([1])
        assert "missing from" in verify(filled)[0]
        store.reindex()
        assert store.index.search("one", 5) == [1]
    assert verify(filled) == []


@pytest.mark.parametrize("suffix", ["", "-wal", "-shm"])
@pytest.mark.parametrize("replace", [False, True])
def test_no_write_is_acknowledged_once_a_file_was_deleted_or_replaced(suffix, replace, store, path):
    store.add([Memory("one")])
    with pytest.raises(database.StoreReplaced), store.transaction():
        store.add([Memory("two")])
        (file := Path(f"{path}{suffix}")).unlink()
        if replace:
            file.touch()
    with pytest.raises(database.StoreReplaced, match="deleted or replaced"):
        store.add([Memory("three", id="late")])
    assert not store.holds("late")


def test_closing_a_replaced_store_leaves_the_new_one_alone(store, path):
    store.add([Memory("old")])
    for file in files_of(path):
        file.unlink()
    with Store(path) as new:
        new.add([Memory("new")])
        store.close()
        new.add([Memory("newer")])
    with Store(path) as new:
        assert [each.content for each in new.memories()] == ["new", "newer"]


def test_a_read_only_store_says_what_to_check(store):
    store.db.execute("PRAGMA query_only = ON")
    with pytest.raises(PagefaultError, match=r"readonly.*can be written to"):
        store.add([Memory("x")])


def test_commits_ask_for_a_full_sync(store):
    assert store.db.execute("PRAGMA fullfsync").fetchone() == (1,)


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS)))
def test_a_store_is_copied_aside_before_a_migration_and_erasure_reaches_the_copy(version, path, on_disk):
    path.parent.mkdir()
    run_sql(path, (Path(__file__).parent / f"format-{version}.sql").read_text())
    (own := Path(f"{path}.bak")).write_text("the user's own")
    with Store(path, "user:alice") as store:
        with closing(sqlite3.connect(f"{path}.format-{version}")) as copy:
            sql = "SELECT user_version, count(*) FROM pragma_user_version, memories"
            assert copy.execute(sql).fetchone() == (version, 3)
        erasure.delete(store, "home")
        assert b"oslo" not in on_disk() and own.exists()
