import json

import pytest

from pagefault.kernel import Memory, PagefaultError, Window
from pagefault.runtime import errors, events
from pagefault.server.wire import decode, encode

FACT, SAID = Memory("My locker is 5821."), Memory("Hello")
WINDOW = Window([FACT], "Note: My locker is 5821.", 9, [SAID])
PAGE = {"memories": [FACT.to_dict()], "recent": [SAID.to_dict()], "text": WINDOW.text, "tokens": 9}
TIMINGS = {"waiting": 1, "first_token": 2, "model": 3, "kernel": 4, "total": 7, "tokens_computed": None}
ADDED = {
    "finish_reason": "stop",
    "tool_calls": [],
    "sources": [],
    "not_stored": None,
    "prompts": [],
    "limits": {},
    "threshold": None,
}  # Since the release.
DONE = {"text": "Hi", "refused": False, "faults": ["gym"], "fault_probability": 0.5}
DONE |= {"loaded": ["m"], "stored": True, "question_id": "q", "reply_id": "r"}


@pytest.mark.parametrize(
    ("event", "name", "fields"),
    [
        (events.Started("t", 2, "paused"), "start", {"id": "t", "ahead": 2, "privacy": "paused"}),
        (events.Loading("m"), "loading", {"model": "m"}),
        (events.Token("Hi"), "token", {"text": "Hi"}),
        (events.Faulted("gym", 1), "fault", {"topic": "gym", "reloaded": 1}),
        (events.Reloaded(WINDOW), "reload", PAGE),
        (
            events.ConfirmCall("c", "t", {"a": 1}),
            "confirm",
            {"call": "c", "tool": "t", "arguments": {"a": 1}},
        ),
        (events.Handled("calc", "1+1", ""), "handled", {"handler": "calc", "request": "1+1", "problem": ""}),
        (events.Paged(WINDOW, 300), "window", PAGE | {"budget": 300}),
        (
            events.Done(**DONE, usage=events.Usage(5, 1), timings=events.Timings(**TIMINGS)),
            "done",
            DONE | {"usage": {"prompt": 5, "reply": 1, "cut": False}, "timings": TIMINGS} | ADDED,
        ),
        (events.Cancelled(), "cancelled", {}),
    ],
)
def test_an_event_has_its_released_json_and_reads_back(event, name, fields):
    sent = json.dumps(encode(event))
    assert sent == json.dumps({"type": name} | fields)
    assert decode(json.loads(sent)) == event


@pytest.mark.parametrize(
    ("kind", "status"),
    [(PagefaultError, 400), (errors.RemoteError, 502), (errors.Unavailable, 503), (MemoryError, 500)],
)
def test_a_failure_gets_its_status_here(kind, status):
    record = encode(events.Failed("Why", kind("Why")))
    assert record == {"type": "error", "message": "Why", "status": status} == encode(decode(record))
