import json
import tracemalloc
from collections import Counter
from random import Random

from daemons import on_disk, running

from pagefault.kernel import Memory
from pagefault.kernel.store import Store
from pagefault.runtime.settings import read_settings
from pagefault.server import bodies


def contents(memories):
    return [memory["content"] for memory in memories]


def test_put_correct_and_delete(daemon):
    id = daemon.do("/memory/put", content="My bike is teal.", subject="bike")["id"]
    assert daemon.do("/memory/put", content="My bike is teal.", subject="bike")["id"] == id
    daemon.do("/memory/correct", id=id, text="My bike is ochre.")
    daemon.do("/memory/put", id=id, content="My bike is mauve.")
    found = daemon.read("/memory/get", id=id)
    assert contents(found["history"]) == ["My bike is teal.", "My bike is ochre.", "My bike is mauve."]
    assert found["memory"]["subject"] == "bike"
    assert contents(daemon.read("/digest")["changed"]) == ["My bike is mauve."]

    assert len(daemon.do("/memory/delete", id=id, dry_run=True)["would_erase"]) == 3
    assert daemon.do("/memory/delete", id=id)["erased"] == 3
    assert daemon.get("/memory/get", params={"id": id}).status_code == 404
    assert b"ochre" not in on_disk()
    assert daemon.read("/memory/audit", id=id)["entries"][-1]["action"] == "delete"


def test_browse_groups_by_topic_and_pages(daemon):
    daemon.do("/memory/put", content="My name: Sam", type="identity")
    for content, subject in (("Ferret", "pets"), ("Newt", "pets"), ("Loose end", None)):
        daemon.do("/memory/put", content=content, subject=subject)
    shelves = daemon.read("/memory/browse", topic="pets", limit=1, offset=1)
    assert shelves["topics"] == [{"topic": "pets", "count": 2}, {"topic": "", "count": 1}]
    assert (contents(shelves["identity"]), contents(shelves["memories"])) == (["My name: Sam"], ["Ferret"])
    assert contents(daemon.read("/memory/browse", topic="")["memories"]) == ["Loose end"]


def test_each_erasure_keeps_to_its_scope(daemon):
    for scope in ("user:default", "user:b"):
        for more in ({}, {"kind": "session"}, {"expires_at": "2001-01-01"}):
            daemon.do(f"/memory/put?scope={scope}", content=f"A note {more}", **more)
    assert daemon.do("/memory/prune?scope=user:b") == {"erased": 1}
    assert daemon.do("/memory/clear-session?scope=user:b") == {"erased": 1}
    assert daemon.post("/memory/forget-scope", json={"confirm": "user:b"}).status_code == 409
    assert daemon.do("/memory/forget-scope?scope=user:b", confirm="user:b") == {"erased": 1}
    assert daemon.read("/memory/search", q="note", scope="user:b")["memories"] == []
    assert len(daemon.read("/memory/search", q="note")["memories"]) == 2


def test_an_export_imports_into_another_scope_once(daemon):
    daemon.say("My gym locker is 5821.")
    file = daemon.get("/memory/export").content
    reports = [daemon.post("/memory/import?scope=user:b", content=file).json() for _ in range(2)]
    assert [(report["added"], report["known"]) for report in reports] == [(2, 0), (0, 2)]
    assert daemon.read("/timeline", scope="user:b") == daemon.read("/timeline")
    cut = daemon.post("/memory/import?scope=user:c", content=file[:-40])
    assert cut.status_code == 400 and "upload" not in cut.text


def test_an_export_is_never_whole_in_memory_and_holds_up_no_erasure(daemon):
    with Store(daemon.engine.source.db) as store:
        store.add(Memory("A note", str(n), metadata={"padding": "x" * 200_000}) for n in range(100))
    tracemalloc.start()
    try:
        with daemon.stream("GET", "/memory/export") as response:
            size = len(next(chunks := response.iter_bytes()))
            peak = tracemalloc.get_traced_memory()[1]
            assert daemon.do("/memory/delete", id="7")["erased"] == 1
            size += sum(map(len, chunks))
    finally:
        tracemalloc.stop()
    assert size > 20_000_000 > 2 * peak


def test_the_counts_are_those_of_the_current_memories(daemon):
    rng = Random(0)
    with Store(daemon.engine.source.db) as store, store.transaction():
        for n in range(120):
            type, expiry = (
                rng.choice(["message", "detail", "driver:code"]),
                rng.choice([None, "2001-01-01", "2999-01-01"]),
            )
            store.put(Memory(f"Text {n}", str(rng.randrange(50)), type=type, expires_at=expiry))
        expected = Counter(memory.type for memory in store.memories())
    assert daemon.read("/memory/browse")["counts"] == expected
    assert daemon.read("/memory/list")["total"] == expected["message"] + expected["detail"]


def test_a_correction_by_either_route_is_in_the_next_window(daemon, api):
    said = daemon.say("My gym locker is 5821.")["question_id"]
    fact = daemon.do("/memory/put", content="My gym locker is 5821.", metadata={"sources": [said]})
    for text in ("Lovely weather today.", "Time for lunch."):
        daemon.say(text)
    daemon.do("/memory/correct", id=fact["id"], text="My gym locker is 7305.")
    done = daemon.say("What is my gym locker?")
    assert done["text"] == "It is **7305**."
    daemon.do("/turn/feedback", id=done["reply_id"], verdict="wrong", correction="my gym locker is 341")
    assert daemon.say("What is my gym locker?")["text"] == "It is **341**."


def test_a_note_is_imported_under_its_name_which_is_no_path(daemon):
    names = ("Bike.md", "../Bike.md", "..")
    statuses = [daemon.post(f"/memory/import?name={name}", content=b"Red.").status_code for name in names]
    assert statuses == [200, 422, 422]
    assert "Bike:\\nRed." in daemon.get("/memory/export").text


def test_an_import_may_be_larger_than_other_requests(daemon):
    file = json.dumps([{"content": "A needle."}]).encode() + b" " * 17_000_000
    assert daemon.post("/memory/import", content=file).json()["added"] == 1


def test_settings_change_in_part_persist_and_never_show_a_key(daemon, api, monkeypatch):
    monkeypatch.setenv("PAGEFAULT_KEY_127_0_0_1", "sk-secret")
    daemon.set(privacy="paused")
    assert daemon.set(threshold=0.25)["privacy"] == "paused"
    for bad in ({"model": "ollama:"}, {"adapter": "nowhere"}, {"threshold": 2}, {"colour": "red"}):
        assert daemon.put("/settings", json=bad).status_code in (400, 422)
    assert read_settings().model_dump() == daemon.read("/settings")
    assert read_settings().model == api.model
    daemon.say("Hello")
    assert not any("sk-secret" in daemon.get(path).text for path in ("/settings", "/status", "/models"))


def test_a_broken_embedder_leaves_keywords(api, tmp_path):
    with running(model=api.model, embedder=str(tmp_path)) as daemon:
        daemon.do("/memory/put", content="My gym locker is 5821.")
        assert daemon.say("What is my gym locker?")["text"] == "It is **5821**."
        assert "keywords only" in daemon.read("/status")["problem"]


def test_a_list_holds_only_matches_and_keeps_to_its_scope(daemon):
    for content in ("The gym locker is 5821.", "The pool locker is 77.", "Café au lait"):
        daemon.do("/memory/put", content=content)
    daemon.do("/memory/put", content="An old gym locker", expires_at="2001-01-01")
    daemon.do("/memory/put?scope=user:b", content="Another gym locker")
    queries = ("", "lockers", "Where is my GYM lock", "cafe", "gym pool", 'gym" OR "pool', "*")
    assert [daemon.read("/memory/list", q=q)["total"] for q in queries] == [3, 2, 1, 1, 0, 0, 0]
    assert contents(daemon.read("/memory/list", q="locker", offset=1)["memories"]) == [
        "The gym locker is 5821."
    ]
    daemon.set(privacy="incognito")
    assert daemon.read("/memory/list", q="locker") == {"memories": [], "total": 0}


def test_the_timeline_s_pages_hold_a_corrected_message_in_its_place(daemon):
    for id in "abcd":
        daemon.do("/memory/put", id=id, content=id, type="message", source_timestamp="2024-05-01")
    daemon.do("/memory/correct", id="c", text="C")
    last = daemon.read("/timeline", limit=2)
    assert contents(daemon.read("/timeline", before=last["next"])["messages"] + last["messages"]) == list(
        "abCd"
    )


def test_what_is_read_is_as_the_openapi_document_says(daemon):
    daemon.say("My gym locker is 5821.")
    id = daemon.say("What is my pool locker?")["reply_id"]
    daemon.do("/memory/put", content="My bike is teal.", subject="bike", pinned=True)
    spec = daemon.get(f"{daemon.url}/openapi.json").json()
    paths = "timeline digest status models turn/trace memory/get memory/list memory/search memory/browse"
    for path in [*paths.split(), "memory/audit", "memory/pins", "memory/revision", "offer", "training"]:
        body = spec["paths"][f"/v1/{path}"]["get"]["responses"]["200"]["content"]["application/json"]
        name = body["schema"]["$ref"].rpartition("/")[2]
        answer = daemon.read(f"/{path}", id=id, q="locker")
        assert getattr(bodies, name).model_validate(answer).model_fields_set == answer.keys()
