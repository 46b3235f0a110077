import sqlite3
from dataclasses import replace
from datetime import date, datetime

import pytest

from pagefault.kernel import Kernel, Memory, PagefaultError
from pagefault.kernel.store import Store, erasure

PAST = "2001-01-01"


def contents(memories):
    return [each.content for each in (memories.values() if isinstance(memories, dict) else memories)]


def test_an_id_is_stored_once(store):
    first = Memory("one", id="a")
    assert store.add([first, Memory("two", id="a")]) == [first]
    assert store.add([first]) == []
    assert store.memories() == [first]


def test_a_batch_that_fails_stores_nothing(store):
    with pytest.raises(PagefaultError, match="no memory 'missing'"):
        store.add([Memory("one"), Memory("two", supersedes="missing")])
    assert store.memories() == list(store.audit.entries()) == store.index.search("one", 5) == []


def test_fetch_keeps_the_order_asked_for(store):
    store.add([Memory("a"), Memory("b", expires_at=PAST), Memory("c")])
    assert contents(store.fetch([3, 2, 99, 1])) == ["c", "a"]


def test_a_correction_keeps_the_id_and_the_history(store):
    store.add([Memory("Rome", id="home", speaker="Alice", pinned=True, source_timestamp="2020-01-01")])
    store.correct("home", "Oslo", said_at="2022-01-01")
    store.correct("home@1", "Lima", said_at="2024-01-01")
    assert [(each.id, each.content, each.status, each.supersedes) for each in store.history("home")] == [
        ("home@1", "Rome", "superseded", None),
        ("home@2", "Oslo", "superseded", "home@1"),
        ("home", "Lima", "active", "home@2"),
    ]
    assert contents(store.pinned()) == contents(store.memories(speaker="Alice")) == ["Lima"]
    assert store.get("home", at=datetime(2023, 1, 1)).content == "Oslo"
    assert store.get("home", at=datetime(2019, 1, 1)) is None


def test_a_version_can_have_an_id_of_its_own(store):
    store.add([Memory("Rome", id="a"), Memory("Oslo", id="b", supersedes="a")])
    assert store.get("a").id == "b"
    assert contents(store.history("b")) == ["Rome", "Oslo"]


def test_writing_what_is_there_makes_no_version(store):
    first = store.put(Memory("Rome", id="a"))
    assert store.put(Memory("Rome", id="a")) == store.correct("a", "Rome") == first
    store.put(Memory("Oslo", id="a"))
    assert [entry.action for entry in store.audit.entries("a")] == ["add", "supersede"]


def test_paging_serves_the_current_value_and_can_reach_the_old_one():
    with Kernel.open(":memory:", embedder=None) as kernel:
        kernel.add([Memory("I live in Rome.", id="home", source_timestamp="2020-01-01")])
        kernel.store.correct("home", "I live in Oslo.", said_at="2023-01-01")
        assert "Oslo" in kernel.page("Where do I live?").text
        assert "Oslo" in kernel.page("Rome").text
        assert "Rome" in kernel.page("Where did I live in 2021?", today=date(2024, 1, 1)).text


def test_a_duplicate_ignores_case_and_spacing_but_not_whose_it_is(store):
    (first,) = store.add([Memory("I like  Tea", speaker="Alice")])
    assert store.duplicate_of(Memory("i like tea", speaker="Alice")) == first
    assert store.duplicate_of(Memory("i like tea", speaker="Bob")) is None
    assert store.duplicate_of(Memory("i like tea", speaker="Alice", expires_at="2999-01-01")) is None


def test_recent_turns_keep_their_order_and_refusals_are_not_indexed(store):
    turns = [Memory(f"t{n}", id=f"t{n}", session_id="s", source_timestamp="2024-01-01") for n in range(5)]
    turns[3] = replace(turns[3], metadata={"refused": True})
    store.add([*turns[:2], Memory("fact", type="detail", session_id="s"), *turns[2:]])
    store.add([Memory("imported later", session_id="old", source_timestamp="2020-01-01")])
    store.correct("t1", "mended")
    assert contents(store.recent(4, "s")) == ["mended", "t2", "t3", "t4"]
    assert store.index.search("t3", 5) == []


def test_nothing_crosses_scopes(path, store):
    store.add([Memory("alice's secret", id="a", pinned=True, session_id="s", kind="session")])
    with Kernel.open(path, scope="user:bob", embedder=None) as kernel:
        bob = kernel.store
        assert bob.get("a") is None
        assert not any([bob.fetch([1]), bob.pinned(), bob.recent(5), bob.history("a")])
        assert list(bob.audit.entries("a")) == kernel.page("secret").memories == []
        for attempt in (
            lambda: bob.correct("a", "x"),
            lambda: erasure.delete(bob, "a"),
            lambda: bob.add([Memory("x", supersedes="a")]),
        ):
            with pytest.raises(PagefaultError, match="no memory 'a' in scope user:bob"):
                attempt()
        bob.remove([1], "delete")
        bob.put(Memory("bob's own", id="a"))
        assert erasure.clear_session(bob) == 0
        assert erasure.forget_scope(bob) == 1
    assert contents(store.history("a")) == ["alice's secret"]
    assert store.index.search("secret", 5) == [1]


def test_a_memory_is_invisible_from_the_moment_it_expires(monkeypatch):
    with Kernel.open(":memory:", embedder=None) as kernel:
        (memory,) = kernel.add([Memory("parking bay 12", pinned=True, expires_at="2999-01-01")])
        assert kernel.page("parking").memories == [memory]
        monkeypatch.setattr("time.time", memory.expiry.timestamp)
        assert kernel.page("parking").memories == kernel.store.memories() == []
        assert [erasure.prune(kernel.store), erasure.prune(kernel.store)] == [1, 0]


def test_an_old_value_does_not_return_when_the_new_one_expires(store):
    store.put(Memory("old", id="a"))
    store.put(Memory("new", id="a", expires_at=PAST))
    assert store.memories(superseded=True) == []
    assert contents(store.add([Memory("afresh", id="a")])) == contents(store.history("a")) == ["afresh"]


def test_clear_session_keeps_long_term_memories(store):
    store.add(Memory(name, session_id=name[0], kind="session") for name in ("a1", "b1"))
    store.add([Memory("a2", session_id="a")])
    assert erasure.clear_session(store, "a") == 1
    assert contents(store.memories()) == ["b1", "a2"]
    assert erasure.clear_session(store) == 1
    assert contents(store.memories()) == ["a2"]


def test_the_counters_tell_another_connection_what_happened(path, store):
    with Store(path, store.scope) as watcher:
        store.add([Memory("x", id="a")])
        added = watcher.changes()
        erasure.delete(store, "a")
        assert added == (1, 0)
        assert watcher.changes() == (2, 1)


def test_the_audit_log_links_fingerprints_and_cannot_be_changed(store):
    store.add([Memory("1234", id="a"), Memory("1234", id="b")])
    store.correct("a", "5678")
    first, twin, second = store.audit.entries()
    assert second.old == first.new != second.new
    assert twin.new != first.new  # Storing a guess does not reveal a secret's fingerprint.
    for sql in ("DELETE FROM audit", "UPDATE audit SET id = 'x'"):
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            store.db.execute(sql)


@pytest.mark.parametrize("scope", ["", " ", None, "a\nb"])
def test_a_scope_needs_a_name(scope):
    with pytest.raises(PagefaultError, match="A scope is a name"):
        Store(":memory:", scope)


@pytest.mark.parametrize(
    ("between", "repeated"),
    [
        (Memory("I live in Oslo."), False),
        (Memory("We moved last week."), False),
        (Memory("Lisbon", subject="home"), False),
        (Memory("The cat likes fish."), True),
        (Memory("I live in Oslo.", speaker="Ann"), True),
        (Memory("You live in Oslo.", source_role="assistant"), True),
    ],
)
def test_the_same_words_are_news_once_the_fact_may_have_changed(between, repeated, store):
    (first,) = store.add([Memory("I live in Rome.", subject="home")])
    store.add([Memory.from_dict(between.to_dict() | {"timestamp": first.timestamp})])
    again = Memory("I live in Rome.", subject="home")
    assert store.duplicate_of(again) == (first if repeated else None)
    store.add([again])
    assert store.duplicate_of(Memory("I live in Rome.", subject="home")) == again


def test_words_dated_to_another_day_are_no_duplicate(store):
    (first,) = store.add([Memory("Rome", source_timestamp="2020-01-01")])
    dated = [Memory("Rome", source_timestamp=day) for day in ("2020-01-01", "2022-01-01", None)]
    assert [store.duplicate_of(each) for each in dated] == [first, None, first]


@pytest.mark.parametrize("expires_at", [None, "2999-01-01"])
def test_a_correction_does_not_read_the_whole_history(expires_at, store):
    def steps_after(corrections):
        with store.transaction():
            for n in range(corrections):
                store.correct("meter", f"It reads {n}.", expires_at=expires_at)
            steps = []
            store.db.set_progress_handler(lambda: steps.append(1), 10)
            store.correct("meter", "It is broken.", expires_at=expires_at)
            store.db.set_progress_handler(None, 0)
        return len(steps)

    store.add([Memory("It is new.", id="meter", type="detail")])
    assert 1.5 * steps_after(10) > steps_after(300)
    assert store.history("meter")[-2].id == "meter@312"
