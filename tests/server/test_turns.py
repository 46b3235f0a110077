import base64
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from daemons import PNG, first, on_disk, running, spawned, until
from standin import HOLD, Failure, StandIn, Stream

from pagefault.kernel import Memory
from pagefault.kernel.protocol import REFUSAL
from pagefault.kernel.store import Store
from pagefault.runtime import engine, monitoring
from pagefault.tools.code.index import index_folder

FACT, QUESTION = "My gym locker is 5821.", "What is my gym locker?"


def test_a_turn_streams_its_tokens_window_and_timings(daemon):
    fact = daemon.do("/memory/put", content=FACT)
    events = daemon.events(QUESTION)
    assert list(dict.fromkeys(e["type"] for e in events)) == ["start", "loading", "token", "window", "done"]
    assert "".join(e["text"] for e in events if e["type"] == "token") == "It is **5821**."
    assert first(events, "window")["memories"] == [fact]
    timings = events[-1]["timings"]
    assert timings["model"] + timings["kernel"] == pytest.approx(timings["total"])
    assert daemon.timeline() == [QUESTION, "It is **5821**."]


def test_a_fault_and_its_reload_are_streamed_and_can_be_traced_later(daemon, api):
    code = daemon.do("/memory/put", content="The padlock opens with 90210.")
    api.replies += ["CONTEXT_NEEDED: shed padlock", "90210"]
    events = daemon.events("How do I get into the shed?")
    assert first(events, "fault") == {"type": "fault", "topic": "shed padlock", "reloaded": 1}
    assert first(events, "reload")["memories"] == [code]
    trace = daemon.read("/turn/trace", id=events[-1]["reply_id"])
    assert trace.pop("prompts") == [request.body["messages"] for request in api.requests]
    assert (trace.pop("limits")["memories"], trace.pop("threshold")) == (30, None)
    assert trace == {"memories": [], "faults": [{"topic": "shed", "memories": [code]}], "recent": []}


def test_an_unresolved_fault_is_a_refusal(daemon):
    done = daemon.say(QUESTION)
    assert (done["text"], done["refused"], done["faults"]) == (REFUSAL, True, ["gym locker"])


def test_twenty_clients_at_once_lose_no_turn(daemon, api):
    texts = [f"Client {number} speaks." for number in range(20)]
    api.replies.append(Stream("Noted.", HOLD))
    with ThreadPoolExecutor(20) as pool:
        endings = pool.map(daemon.say, texts)
        until(lambda: daemon.read("/status")["turns"] == 20)
        api.released.set()
        assert [(done["type"], done["stored"]) for done in endings] == [("done", True)] * 20
    timeline = daemon.timeline()
    assert (sorted(timeline[::2]), timeline[1::2]) == (sorted(texts), ["Noted."] * 20)


def test_status_and_search_answer_during_a_generation(api):
    with StandIn() as encoder, running(model=api.model, embedder=encoder.model) as daemon:
        daemon.do("/memory/put", content=FACT)
        daemon.say("Hello there")
        until(lambda: daemon.read("/memory/search", q="gym")["by"] == "meaning")
        api.replies.append(Stream("Thinking", HOLD))
        with daemon.streaming("Take your time") as events:
            first(events, "token")
            assert daemon.read("/status")["activity"] == "working"
            found = daemon.read("/memory/search", q="gym")
    assert (found["by"], found["memories"][0]["content"]) == ("keywords", FACT)


def test_cancelling_stops_that_turn_alone_and_keeps_what_was_said(daemon, api):
    api.replies.append(Stream("On and on", HOLD))
    with daemon.streaming("First") as one, daemon.streaming("Second") as two:
        id = first(one, "start")["id"]
        first(one, "token")
        assert daemon.do("/turn/cancel", id=id) == {"cancelled": 1}
        assert [list(events)[-1]["type"] for events in (one, two)] == ["cancelled", "done"]
    assert daemon.timeline() == ["First", "Second", "Noted."]


def test_a_silent_server_is_passed_and_its_turn_still_ends_well(daemon, api, monkeypatch):
    monkeypatch.setattr(monitoring, "SILENCE_SECONDS", 0.1)
    api.replies.append(Stream("Slow", HOLD))
    with daemon.streaming("First") as slow:
        first(slow, "token")
        for number in range(10):  # More scopes than are kept open.
            assert '"done"' in daemon.post(f"/turn?scope=user:{number}", json={"text": "Hello"}).text
        api.released.set()
        assert first(slow, "done")["stored"]
    assert daemon.timeline() == ["First", "Slow"]


def test_a_dropped_connection_cancels_its_turn(daemon, api):
    api.replies.append(Stream("On and on", HOLD))
    with daemon.streaming(FACT) as events:
        first(events, "token")
    until(lambda: daemon.read("/status")["turns"] == 0)
    assert daemon.timeline() == [FACT]


def test_a_full_queue_turns_the_next_client_away(daemon, api, monkeypatch):
    monkeypatch.setattr(engine, "MAX_QUEUE", 2)
    api.replies.append(Stream("On and on", HOLD))
    with ExitStack() as stack:
        first(events := stack.enter_context(daemon.streaming("Running")), "token")
        for text in ("Next", "Last"):
            stack.enter_context(daemon.streaming(text))
        response = daemon.post("/turn", json={"text": "One too many"})
        api.released.set()
        assert list(events)[-1]["type"] == "done"
    assert (response.status_code, response.headers["retry-after"]) == (429, "5")


def test_a_failed_model_gives_an_error_event_and_loses_no_text(daemon, api, tmp_path):
    api.replies.append(Failure(404, "No such model"))
    assert "No such model" in daemon.say("One")["message"]
    assert "config.json" in daemon.say("Two", model=str(tmp_path))["message"]
    assert daemon.timeline() == ["One", "Two"]


def test_paused_recalls_and_follows_the_talk_but_writes_nothing(daemon):
    daemon.say(FACT)
    daemon.set(privacy="paused")
    daemon.say("My pool locker is 7305.", image=PNG)
    assert daemon.say(QUESTION)["text"] == "It is **5821**."
    assert daemon.say("What is my pool locker?")["text"] == "It is **7305**."
    for path, body in (("/memory/put", {"content": "7305"}), ("/memory/import", {}), ("/kv/save", {})):
        assert daemon.post(path, json=body).status_code == 409
    daemon.set(privacy="persistent")
    assert daemon.say("What is my pool locker?")["refused"]
    assert b"is 7305" not in on_disk()


def test_incognito_neither_recalls_nor_writes(daemon, api):
    daemon.say(FACT)
    daemon.set(privacy="incognito")
    assert daemon.say(QUESTION, privacy="persistent")["refused"]
    assert "5821" not in str(api.requests[-1].body)
    assert daemon.read("/memory/search", q="gym")["memories"] == []
    assert daemon.timeline() == [FACT, "Noted."]


def test_pausing_in_the_middle_of_a_turn_holds_for_that_turn(daemon, api):
    api.replies.append(Stream("On and on", HOLD))
    with daemon.streaming(FACT) as events:
        first(events, "token")
        daemon.set(privacy="paused")
        daemon.set(privacy="persistent")
        api.released.set()
        assert first(events, "done")["stored"] is False
    assert daemon.timeline() == []


def test_a_reply_is_not_stored_if_its_source_was_erased_meanwhile(daemon, api):
    fact = daemon.do("/memory/put", content=FACT)
    api.replies.append(Stream("It is 5821.", HOLD))
    with daemon.streaming(QUESTION) as events:
        first(events, "token")
        daemon.do("/memory/delete", id=fact["id"])
        api.released.set()
        assert first(events, "done")["stored"] is False
    assert b"is 5821" not in on_disk()


def test_memories_are_formed_between_turns(daemon, api):
    daemon.set(forming=True)
    api.replies += ["Hello!", "identity | home | Porto"]
    daemon.say("I live in Porto.")
    (identity,) = until(lambda: daemon.read("/memory/browse")["identity"])
    assert identity["content"] == "My home: Porto"
    assert daemon.read("/digest")["learned"] == [identity]
    assert [each["content"] for each in daemon.read("/memory/get", id=identity["id"])["sources"]] == [
        "I live in Porto."
    ]


def test_a_turn_does_not_wait_for_forming(daemon, api):
    daemon.set(forming=True)
    api.replies += ["Hello!", Stream("identity | ho", HOLD)]
    daemon.say("I live in Porto.")
    until(lambda: len(api.requests) == 2)
    assert daemon.read("/status")["activity"] == "forming"
    assert daemon.say("Are you there?")["text"] == "Noted."


def test_an_image_is_passed_on_stored_and_erased_with_its_message(daemon, api):
    done, data = daemon.say("Look at this", image=PNG), base64.b64decode(PNG.partition(",")[2])
    assert api.requests[0].body["messages"][-1]["content"][0]["image_url"]["url"] == PNG
    path = "/media/" + daemon.read("/memory/get", id=done["question_id"])["memory"]["metadata"]["image"]
    assert (daemon.get(path).content, daemon.get(path).headers["content-type"]) == (data, "image/png")
    assert daemon.get(path, params={"scope": "user:other"}).status_code == 404
    assert data in on_disk()
    daemon.do("/memory/delete", id=done["question_id"])
    assert daemon.get(path).status_code == 404
    assert data not in on_disk()


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        ("cat.png", "Links are not fetched"),
        ("data:image/png;base64,???", "not valid base64"),
        ("data:image/png;base64," + base64.b64encode(b"<svg/>").decode(), "not a PNG"),
    ],
)
def test_a_bad_image_is_refused(daemon, image, cause):
    response = daemon.post("/turn", json={"text": "Look", "image": image})
    assert response.status_code == 400 and cause in response.text


def test_the_timeline_pages_back_through_messages_said_at_the_same_time(daemon):
    said = [Memory(f"Message {n}", source_timestamp=f"2024-01-0{1 + n // 4}T10:00:00.1") for n in range(9)]
    daemon.engine.call(lambda worker: worker.store.add(said)).result()
    seen, page = [], {}
    while page.get("next", True):
        page = daemon.read("/timeline", limit=2, **({"before": page["next"]} if page else {}))
        seen[:0] = [message["content"] for message in page["messages"]]
    assert seen == [memory.content for memory in said]


def test_the_daemon_pages_code_that_another_process_indexed(daemon, tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/net.py").write_text("def retry_upload():\n    pass\n")
    daemon.say("Hello")
    with Store(daemon.engine.source.db, "user:default") as store:
        index_folder(store, tmp_path / "shop")
    assert "shop/net.py retry_upload:" in first(daemon.events("What is retry_upload?"), "window")["text"]
    assert daemon.read("/memory/browse")["topics"] == daemon.read("/digest")["learned"] == []


def test_a_message_that_the_model_always_declines_does_not_block_forming(daemon, api):
    for text in ("My locker is 5821.", "I live in Porto."):
        daemon.say(text)
    api.replies += [Stream("", "content_filter"), "identity | home | Porto", "yes"]
    daemon.set(forming=True)
    (identity,) = until(lambda: daemon.read("/memory/browse")["identity"])
    assert "Porto" in identity["content"]


def test_the_message_survives_a_kill_in_the_middle_of_the_reply(api, pagefault_home):
    api.replies.append(Stream("On and on", HOLD))
    with spawned("--model", api.model) as (process, daemon), daemon.streaming(FACT) as events:
        first(events, "token")
        process.kill()
        process.wait()
    with Store(pagefault_home / "memory.db") as store:
        assert [memory.content for memory in store.memories()] == [FACT]


def test_a_detached_turn_outlives_its_connection_and_is_followed_only_in_its_scope(daemon, api):
    api.replies.append(Stream("On and on", HOLD))
    with daemon.stream("POST", "/turn?detached=true", json={"text": FACT}) as response:
        id = json.loads(next(line for line in response.iter_lines() if line.startswith("data:"))[5:])["id"]
    assert daemon.get("/turn/events", params={"id": id, "scope": "user:b"}).status_code == 404
    with daemon.stream("GET", "/turn/events", params={"id": id}) as response:
        api.released.set()
        events = [json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:")]
    assert "".join(event["text"] for event in events if event["type"] == "token") == "On and on"
    assert (events[0]["type"], events[-1]["question_id"], events[-1]["stored"]) == ("start", id, True)
    assert daemon.get("/turn/events", params={"id": id}).status_code == 404


def test_waiting_messages_survive_a_kill_but_commands_and_private_ones_are_not_kept(api):
    api.replies.append(Stream("On and on", HOLD))
    with spawned("--model", api.model) as (process, daemon), ExitStack() as stack:
        first(stack.enter_context(daemon.streaming("First")), "token")
        stack.enter_context(daemon.streaming(FACT, image=PNG))
        stack.enter_context(daemon.streaming("/forget my PIN 730519"))
        stack.enter_context(daemon.streaming("My PIN is 730519.", privacy="incognito"))
        process.kill()
        process.wait()
    for _ in ("recovered", "only once"):
        with spawned("--model", api.model) as (_, daemon):
            running, waited = daemon.read("/timeline")["messages"]
            assert (waited["content"], waited["session_id"]) == (FACT, running["session_id"])
            assert daemon.get(f"/media/{waited['metadata']['image']}").status_code == 200
    assert b"730519" not in on_disk()


def test_pausing_takes_a_waiting_message_off_the_disk_at_once(daemon, api):
    api.replies.append(Stream("On and on", HOLD))
    with daemon.streaming("First") as one:
        first(one, "token")
        with daemon.streaming(FACT) as two:
            assert FACT.encode() in on_disk()
            daemon.set(privacy="paused")
            assert FACT.encode() not in on_disk()
            api.released.set()
            assert "privacy mode is paused" in first(two, "done")["not_stored"]
