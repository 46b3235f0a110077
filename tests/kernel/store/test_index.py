import pytest

from pagefault.kernel import Memory
from pagefault.kernel.store import Store

# The index stores a word without the prefix that it shares with the one before, so look for the tail.
SECRET, TAIL = "zqxjvkwpbfg", b"xjvkwpbfg"


def file_bytes(store):
    store.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return store.path.read_bytes()


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "m.db") as store:
        yield store


@pytest.mark.parametrize("batch", [1, 7, 60])
def test_removal_leaves_no_word_in_the_file_even_without_a_vacuum(store, batch):
    memories = [
        Memory(f"Entry {number} of many, {SECRET if number == 20 else 'plain'}.") for number in range(60)
    ]
    for start in range(0, 60, batch):
        store.add(memories[start : start + batch])
    assert TAIL in file_bytes(store)
    store.remove(store.index.search(SECRET, 1), "delete")
    assert TAIL not in file_bytes(store)
    assert len(store.index.search("entry", 100)) == 59
    assert store.index.check() == []


def test_removing_the_only_memory_leaves_no_word(store):
    store.add([Memory(SECRET)])
    store.remove(store.index.search(SECRET, 1), "delete")
    assert TAIL not in file_bytes(store)


def test_thousands_of_removals_leave_the_index_sound():
    with Store(":memory:") as store:
        store.add([Memory("This one stays.")])
        for number in range(2, 2100):  # Each merge can add a level, and FTS5 allows 2,000.
            store.index.add({number: Memory(SECRET, id="x")})
            store.index.remove([number])
        assert store.index.search("stays", 5) == [1]
        assert store.index.check() == []


def test_dropping_a_scope_leaves_the_others(store):
    with Store(store.path, "other") as other:
        other.add([Memory("This one stays.")])
        store.add([Memory(SECRET)])
        with store.transaction():
            store.index.drop()
            store.execute("DELETE FROM memories WHERE scope = :scope")
        assert TAIL not in file_bytes(store)
        assert store.index.name.encode() not in file_bytes(store)
        assert store.index.search("stays", 5) == []
        assert len(other.index.search("stays", 5)) == 1


def test_a_first_write_that_rolls_back_leaves_a_usable_index(store):
    with pytest.raises(KeyboardInterrupt), store.transaction():
        store.add([Memory("lost")])
        raise KeyboardInterrupt
    store.add([Memory("kept")])
    assert (store.index.search("lost", 5), len(store.index.search("kept", 5))) == ([], 1)


def test_check_names_what_is_missing_or_left_over(store):
    store.add([Memory("one"), Memory("two")])
    store.db.execute(f"DELETE FROM {store.index.words} WHERE rowid = 1")
    store.db.execute("DELETE FROM memories WHERE seq = 2")
    assert store.index.check() == [
        "1 memories are missing from the keyword index.",
        "1 rows of the keyword index have no memory.",
        "1 rows of the table of traits have no memory.",
    ]
