import io
import json
import tracemalloc
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagefault.data_prep.imports import DateOrder, files, importer, json_stream, load, survey
from pagefault.data_prep.imports.formats import read
from pagefault.data_prep.imports.items import Item
from pagefault.data_prep.imports.times import parse_time
from pagefault.kernel import Memory, PagefaultError
from pagefault.kernel.store import Store, derived, erasure
from pagefault.kernel.store.export import export

seeded = settings(max_examples=50, derandomize=True, deadline=None, database=None)
KEYS = "content text role id messages mapping message parent current_node chat_messages uuid sender timestamp"
KEYS += " metadata audit mark sample_id conversation confidence parts author create_time"
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=30)
values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
    max_leaves=10,
)


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def parsed(data):
    return [
        each.value
        for each in files.read_records(
            files.File("f", len(data), lambda: io.BufferedReader(io.BytesIO(data)))
        )
    ]


@seeded
@given(
    st.lists(values, max_size=4),
    st.integers(1, 40),
    st.sampled_from([None, 2]),
    st.floats(0, 1, exclude_max=True),
)
def test_streaming_equals_json_loads_and_any_cut_is_noticed(records, chunk, indent, share):
    data = json.dumps(records, indent=indent).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "_CHUNK", chunk)
        patch.setattr(json_stream, "_CHUNK", chunk)
        assert parsed(data) == records
        with pytest.raises(PagefaultError, match="cut short"):
            parsed(data[: max(1, int(share * len(data)))])


@seeded
@given(st.dictionaries(st.sampled_from(KEYS.split()), values, min_size=1, max_size=4))
def test_any_record_is_read_or_skipped(record):
    assert all(isinstance(item, Item) for item in read(record, DateOrder.DAY_FIRST))


def test_memory_records_keep_their_fields_and_unknown_ones_become_metadata(run, store):
    run(
        lines(
            {
                "id": 7,
                "Content": "tea",
                "type": " Identity",
                "pinned": "TRUE",
                "supersedes": "",
                "mood": "calm",
            }
        )
    )
    memory = store.get("7")
    assert (memory.type, memory.pinned, memory.supersedes, memory.metadata) == (
        "identity",
        True,
        None,
        {"mood": "calm"},
    )


def test_chat_messages_one_a_line_or_a_conversation_a_line(run, store):
    turns = [
        {"role": "system", "content": "x"},
        {"role": "Assistant", "content": [{"type": "text", "text": "b"}]},
    ]
    run(
        lines(
            {"speaker": "Ann", "text": "a", "date": "8 May 2023", "session_id": 1},
            {"id": "c", "messages": turns},
        )
    )
    assert [
        (each.content, each.speaker, each.source_role, each.session_id, each.said_at)
        for each in store.memories()
    ] == [
        ("a", "Ann", "user", "1", datetime(2023, 5, 8)),
        ("b", None, "assistant", "c", None),
    ]


def test_records_without_ids_are_matched_by_content_and_count(run, store, texts):
    yes, chat = {"role": "user", "content": "yes"}, {"messages": [{"role": "user", "content": "hi"}]}
    assert [run(lines(yes, chat, yes, {"content": "note"})).added for _ in range(2)] == [4, 0]
    store.correct(store.memories()[-1].id, "mended")
    assert run(lines(yes, yes, yes, {"content": "note"})).added == 1
    assert texts() == ["yes", "hi", "yes", "mended", "yes"]


def test_logs_that_reuse_ids_lose_no_message_and_other_clashes_are_reported(run):
    log = lines(*({"id": 1, "role": "user", "content": "hi", "session_id": session} for session in "ab"))
    assert [run(log).added, run(log).added] == [2, 0]
    report = run(lines({"id": 1, "content": "other"}, {"content": "x", "supersedes": "gone"}))
    assert (report.added, report.skipped.total()) == (0, 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize(
    "layout",
    [
        "{}\r\n\r\n{}\r\n",
        "\n {}\r{}",
        "[\r\n{},\r\n{}]",
        "{}{}",
        "```json\n{}\n# note\n{}\n```",
        "{}\n\ufeff{}\n",
    ],
)
def test_files_as_people_save_them(encoding, layout, run, texts):
    run(layout.format('{"content": "café"}', '{"content": "日本\u2028語"}').encode(encoding))
    assert texts() == ["café", "日本\u2028語"]


@pytest.mark.parametrize("chunk", [1, 7, 1000])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r'["\ud83d\u00e9", "\ude00", "\ud83d\ude00", "\\ud83d"]', ["\ufffdé", "\ufffd", "😀", r"\ud83d"]),
        ('["a\tb\nc", "NaN, ] \\" \ufeff"]', ["a\tb\nc", 'NaN, ] " \ufeff']),
        (f"[NaN, -Infinity, 0.1, {10**30}, {'9' * 5000}]", [None, -float("inf"), 0.1, 10**30, None]),
        ("[1,\u00a0[2],\n]\ufeff[3]", [1, [2], 3]),
    ],
    ids=["surrogates", "strings", "numbers", "spaces"],
)
def test_loose_json_is_read(text, expected, chunk, monkeypatch):
    monkeypatch.setattr(json_stream, "_CHUNK", chunk)
    assert parsed(text.encode()) == expected


def test_an_id_that_repeats_in_a_file_of_memories_is_a_new_version(run, store):
    second = {"id": "a", "content": "Oslo"}
    journal = lines({"id": "a", "content": "Rome"}, second, second, second | {"status": "archived"})
    assert [run(journal).added, run(journal).added] == [3, 0]
    assert [each.content for each in store.history("a")] == ["Rome", "Oslo", "Oslo"]
    assert store.get("a").status == "archived"


def test_a_bad_line_in_the_middle_is_reported(run, texts):
    report = run(b'{"content": "a"}\n{oops\n{"content": "b", "kind": "odd"}\n{"content": "c"}\n')
    assert texts() == ["a", "c"]
    assert ["line 2" in each or "line 3" in each for each in report.examples.values()] == [True, True]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "nothing to import"),
        (b"name,age\n", "not JSON"),
        (b'[{"content": "a"},\n{"content": "b" "c"},\n{}]', "not JSON.*line 2"),
        (b'[{"name": "x"}]', "nothing to import"),
        (b'[{"content": ""}]', "content must be given"),
        (b'{"content": "a"}\n{"content": "b', "cut short.*line 2"),
        (b'[{"content": "a"},\n{"content": "b"}', "cut short.*line 2"),
        ('{"content": "café"}'.encode("cp1252"), "Save it as UTF-8"),
        (b'[{"content": "a"}, ' + b"[" * 200_000, "nests too deeply"),
        (b'{"content": "a"}\n{"content": "' + b"x" * 300_000 + b'"}', "more than 250,000 characters"),
        (b'[{"content": "' + b"x" * 300_000 + b'"}]', "more than 250,000 characters"),
        (b'{"content": "a"}\n{"content": "b", "timestamp": "01/02/2024"}', "line 2.*--date-order"),
        (b'[{"pagefault_export": 2}, {"content": "a"}]', "Upgrade"),
        (b"\x1f\x8b\x08", "gzip"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_cut_or_unknown_file_names_the_cause_and_changes_nothing(data, cause, run, texts, monkeypatch):
    monkeypatch.setattr(files, "MAX_RECORD", 250_000)
    monkeypatch.setattr(importer, "_BATCH_ITEMS", 1)
    with pytest.raises(PagefaultError, match=cause):
        run(data)
    assert texts() == []


@pytest.mark.parametrize(
    "spelling",
    [
        *("2023-05-18T13:56:00Z", "2023-05-18 15:56+02:00", 1684418160, "1684418160000", 1684418160e6),
        *(
            "18/05/2023 13:56",
            "5/18/23 1:56 PM",
            "18.05.2023 13:56",
            "2023/05/18 (Thu) 13:56",
            "202305181356",
        ),
        *("1:56 pm on 18 May, 2023", "Thu, 18 May 2023 13:56:00 GMT", "May 18 2023 15:56 GMT+0200 (CEST)"),
    ],
)
def test_spellings_of_one_time(spelling):
    assert Memory("x", source_timestamp=parse_time(spelling)).when == datetime(
        2023, 5, 18, 13, 56, tzinfo=UTC
    )


@pytest.mark.parametrize(
    "spelling", ["May 2023", "18 May", "13:56", "soon", "45064", "18 May 2023 13:56 XYZ"]
)
def test_a_date_with_a_part_missing_is_not_guessed(spelling):
    with pytest.raises(PagefaultError, match="not a date"):
        parse_time(spelling)


def test_the_date_order_settles_an_ambiguous_date():
    assert [parse_time("01/02/2024", order).month for order in DateOrder] == [2, 1]
    assert parse_time("2024/01/02", DateOrder.DAY_FIRST).month == 1


def test_an_export_restores_versions_links_marks_and_the_audit_log(run, store):
    with Store(":memory:", "user:alice") as old:
        old.add([Memory("Rome", id="m", session_id="s"), Memory("gone", id="x", expires_at="2001-01-01")])
        old.correct("m", "Oslo")
        old.add([Memory("home: Oslo", id="d", type="detail", subject="", metadata={"sources": ["m"]})])
        derived.mark(old, ["m"], derived.READ)
        backup = "".join(export(old)).encode()
    assert [run(backup).added, run(backup).added] == [4, 0]
    before, after = json.loads(backup), json.loads("".join(export(store)))
    assert after[1:5] + after[9:] == before[1:]  # In between are the four entries of the import itself.
    assert [each.id for each in erasure.delete(store, "m")] == ["m@1", "m", "d"]
    assert (run(backup).added, run(backup, with_erased=True).added) == (0, 3)


def test_memory_use_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_CHUNK", 10_000)
    monkeypatch.setattr(json_stream, "_CHUNK", 10_000)
    monkeypatch.setattr(importer, "_BATCH_ITEMS", 10)
    (path := tmp_path / "big.json").write_text(
        json.dumps([{"content": f"{n} " + "." * 20_000} for n in range(300)])
    )
    with Store(":memory:") as store:
        tracemalloc.start()
        added = load(survey(path), store).added
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert added == 300
    assert peak < path.stat().st_size / 3


def test_locomo_conversations_do_not_collide(run, store):
    turn = {"speaker": "Ann", "dia_id": "D1:1", "text": "Hi", "blip_caption": "a dog"}
    dialogue = {"session_1": [turn], "session_1_date_time": "1:56 pm on 8 May, 2023"}
    assert (
        run([{"sample_id": id, "conversation": dialogue, "observation": {"a": "b"}} for id in "ab"]).added
        == 2
    )
    assert store.get("b:D1:1").content == "Hi [photo: a dog]"


def test_all_of_locomo(run, locomo_path):
    report = run(locomo_path)
    assert (report.added, report.skipped) == (5882, {})
