"""Who spoke, in what order and on which day, in logs of no particular app."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pagefault.data_prep.imports import ERASED, importer, load, survey
from pagefault.kernel import PagefaultError
from pagefault.kernel.store import Store, erasure
from pagefault.kernel.store.export import export

from .test_vendors import chatgpt, said

NOON = 1709640000


@pytest.fixture
def zone(monkeypatch):
    def move(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield move
    monkeypatch.undo()
    time.tzset()


def by_time(store):
    return [each.content for each in sorted(store.memories(), key=lambda each: each.when)]


@pytest.mark.parametrize(
    ("message", "who"),
    [
        ({"from": "Anna", "type": "message", "text": ["H", {"type": "bold", "text": "i"}]}, "Anna"),
        ({"from": "Ruth", "forwarded_from": "Anna", "text": "Hi"}, "Anna"),
        ({"author": {"id": "7", "name": "anna_k", "nickname": "Anna"}, "content": "Hi"}, "Anna"),
        ({"user": "U07", "user_profile": {"real_name": "Anna"}, "text": "Hi", "ts": "1709640000.02"}, "Anna"),
        ({"sender": "Claude", "text": "Hi"}, "Claude"),
        ({"from": "gpt", "value": "Hi"}, "assistant"),
        ({"type": "gemini", "content": "Hi"}, "assistant"),
        ({"role": "model", "parts": [{"text": "Hi"}]}, "assistant"),
        ({"author": {"role": "assistant"}, "content": "Hi"}, "assistant"),
        ({"type": "human", "content": "Hi"}, "user"),
        ({"role": "user", "user": "account-7", "content": "Hi"}, "user"),
        ({"text": "Hi"}, "user"),
    ],
)
def test_who_wrote_a_message(message, who, run, store):
    notices = [{"type": "info", "content": "Switched."}, {"from": "system", "value": "Be brief."}]
    report = run({"messages": [message, *notices]})
    assert [(each.speaker or each.source_role, each.content) for each in store.memories()] == [(who, "Hi")]
    assert (report.skipped, report.left_out.total()) == ({}, 2)


@pytest.mark.parametrize("field", [{"is_from_me": False}, {"sender_name": "Anna"}, {"type": "narrator"}])
def test_a_writer_that_we_cannot_read_is_not_taken_for_the_user(field, run, texts):
    with pytest.raises(PagefaultError, match=f"who wrote it.*{next(iter(field))}"):
        run({"messages": [{"content": "I am allergic to penicillin.", **field}]})
    assert texts() == []


def test_a_bare_list_of_a_messenger_keeps_its_writers_too(run, store):
    run([{"author": {"username": "anna"}, "content": "a"}, {"type": "gemini", "content": "b"}])
    assert [each.speaker or each.source_role for each in store.memories()] == ["anna", "assistant"]


@pytest.mark.parametrize(
    "stamp",
    ["18/05/2023, 13:56 - ", "[18.05.23, 13:56:00] ", "5/18/23, 1:56\u202fPM - ", "18/5/23 1.56 p. m. - "],
)
def test_a_whatsapp_chat_is_no_note_of_the_users(stamp, run, store, tmp_path):
    lines = ["Messages are encrypted.", "Anna: I am allergic\nto penicillin: really", "Ruth B: Oh"]
    (path := tmp_path / "_chat.txt").write_text("".join(f"{stamp}{line}\n" for line in lines))
    assert [run(path).added, run(path).added] == [2, 0]
    assert [(each.speaker, each.content, f"{each.said_at:%F %R}") for each in store.memories()] == [
        ("Anna", "I am allergic\nto penicillin: really", "2023-05-18 13:56"),
        ("Ruth B", "Oh", "2023-05-18 13:56"),
    ]


TALK = [("user", "one", 0.6), ("assistant", "two", 0.5), ("user", "three", 20), ("assistant", "four", None)]
TALK += [("user", "five", 40)]


@pytest.mark.parametrize("form", ["chatgpt", "lines", "conversation"])
def test_a_reply_stamped_early_or_not_at_all_keeps_its_place(form, run, store):
    talk = [(role, text, at and NOON + at) for role, text, at in TALK]
    lines = [{"role": role, "content": text, "timestamp": at} for role, text, at in talk]
    tree = chatgpt("c", *(said(role, text, time=at) for role, text, at in talk))
    source = {"chatgpt": tree, "lines": lines, "conversation": {"messages": lines}}[form]
    assert [run(source).added, run(source).added] == [5, 0]
    assert by_time(store) == [text for _, text, _ in TALK]


def test_a_conversation_listed_newest_first_is_turned_round(run, texts):
    run({"messages": [{"from": "Anna", "text": str(n), "date": NOON + 60 * n} for n in (3, 2, 1)]})
    assert texts() == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("stamp", "day"),
    [
        *((each, 5) for each in (1709695800, 1709695800000, "2024-03-06T03:30:00Z", "6 Mar 2024 03:30 GMT")),
        *((each, 6) for each in ("2024-03-06T04:30:00+01:00", "2024-03-06T03:30:00", "2024-03-06")),
    ],
)
def test_utc_is_read_on_the_local_calendar_and_another_zone_stays(stamp, day, zone, run, store):
    zone("PST8")
    run([{"role": "user", "content": "a", "timestamp": stamp}, {"content": "b", "source_timestamp": stamp}])
    assert [each.said_at.day for each in store.memories()] == [day, day]


def test_our_own_export_keeps_its_days_in_any_zone(zone, run, store):
    zone("UTC")
    run([{"role": "user", "content": "a", "timestamp": 1709695800}])
    saved = "".join(export(store)).encode()
    erasure.forget_scope(store)
    zone("PST8")
    run(saved)
    assert [each.said_at.day for each in store.memories()] == [6]


@pytest.mark.parametrize(
    ("january", "february"),
    [
        ({"role": "user", "id": 1, "session": "jan"}, {"role": "user", "id": 1, "session": "feb"}),
        ({"role": "user", "id": "m1"}, {"role": "user", "id": "m1"}),
        ({"role": "user", "time": NOON}, {"role": "user", "time": NOON + 1}),
        ({"role": "user"}, {"role": "user"}),
        ({"id": 1}, {"id": 1}),
        ({}, {}),
    ],
)
def test_an_erased_line_stays_erased_and_takes_no_other_with_it(january, february, run, store, texts):
    january, february = [january | {"content": "My PIN is 48213."}], [february | {"content": "No sesame."}]
    run(january)
    erasure.delete(store, store.memories()[0].id)
    assert [run(february).added, run(february).added] == [1, 0]
    assert (run(january).skipped, texts()) == ({ERASED.reason: 1}, ["No sesame."])
    assert run(january, with_erased=True).added == 1


def test_two_imports_at_once_store_each_line_once(tmp_path, monkeypatch):
    monkeypatch.setattr(importer, "_BATCH_ITEMS", 5)
    (path := tmp_path / "log.json").write_text(json.dumps([{"text": f"Entry {n}."} for n in range(100)]))
    Store(db := tmp_path / "memory.db").close()

    def once(_):
        with Store(db) as store:
            return load(survey(path), store, lambda *_: time.sleep(0.001)).added

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(once, range(2))) == [0, 100]
