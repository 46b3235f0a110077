import json
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagefault.kernel import Memory, PagefaultError
from pagefault.kernel.store import Store


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


def test_only_content_is_needed():
    first, second = Memory("x"), Memory("x")
    assert first.id != second.id
    assert abs(first.timestamp - datetime.now(UTC)) < timedelta(hours=1)


def test_when_it_was_said_keeps_its_zone_and_other_times_move_to_utc():
    memory = Memory("x", source_timestamp="2023-05-08T23:30-07:00", expires_at="2030-01-01T02:00+02:00")
    assert memory.said_at.date() == date(2023, 5, 8)
    assert memory.when.isoformat() == "2023-05-09T06:30:00+00:00"
    assert memory.expiry.isoformat() == "2030-01-01T00:00:00+00:00"
    assert Memory("x", source_timestamp=date(2023, 5, 8)).said_at == datetime(2023, 5, 8)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("content", " \n"),
        ("content", None),
        ("content", "x" * 2_000_001),
        ("id", ""),
        ("speaker", 3),
        ("source_timestamp", "last week"),
        ("expires_at", 5),
        ("timestamp", "0001-01-01T00:00+14:00"),
        ("kind", "forever"),
        ("status", "gone"),
        ("confidence", float("nan")),
        ("pinned", "no"),
        ("metadata", []),
        ("metadata", {"a": object()}),
        ("metadata", {"loaded": "m1"}),
        ("metadata", nested(65)),
        ("colour", "red"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_field_is_named(name, value):
    with pytest.raises(PagefaultError, match=name):
        Memory.from_dict({"content": "x", name: value})


texts = st.text(st.characters(exclude_categories=()), min_size=1).filter(str.strip)
values = st.recursive(
    st.none() | st.integers() | texts, lambda inner: st.lists(inner, max_size=3), max_leaves=5
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(texts, texts, st.datetimes(datetime(1000, 1, 1)), values)
def test_any_memory_reads_back_equal_from_json_and_from_the_store(content, id, said, value):
    memory = Memory(content, id=id, source_timestamp=said, metadata={"value": value})
    assert Memory.from_dict(json.loads(json.dumps(memory.to_dict()))) == memory
    with Store(":memory:") as store:
        store.add([memory])
        assert store.get(memory.id) == memory
