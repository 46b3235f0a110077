import random
import sqlite3

import numpy as np
import pytest

from pagefault.kernel import Kernel, Memory, PagefaultError
from pagefault.kernel.store import Store, backups, erasure, quotes, scopes
from pagefault.kernel.store.verify import verify

SECRET = "qzxvjk4417wpt"
CORE = b"vjk4417w"  # The index shortens a word by the prefix that it shares with its neighbour.


def reply(text, id, **fields):
    return Memory(text, id=id, source_role="assistant", **fields)


def formed(text, id, type, *sources):
    return Memory(text, id=id, type=type, metadata={"sources": list(sources)})


def ids(memories):
    return {memory.id for memory in memories}


def filler(count, chance):
    return [
        Memory(" ".join(f"w{chance.randrange(900)}" for _ in range(chance.randrange(1, 90))))
        for _ in range(count)
    ]


@pytest.mark.parametrize("how", ["delete", "forget_scope", "prune", "clear_session"])
def test_the_text_is_in_no_byte_afterwards(how, path, store, on_disk):
    chance = random.Random(0)
    store.db.execute("PRAGMA secure_delete = OFF")  # Erasure must not depend on how earlier pages were freed.
    store.add(filler(100, chance))
    expiry = "2001-01-01" if how == "prune" else None
    store.add([Memory(f"code {SECRET} " * 600, id="a", kind="session", expires_at=expiry)])
    for _ in range(10):
        store.add(filler(10, chance))
    store.cache_folder.mkdir()
    (store.cache_folder / "turn.safetensors").write_text(SECRET)
    (salt,) = store.db.execute("SELECT salt FROM memories WHERE id = 'a'").fetchone()
    assert CORE in on_disk()
    assert salt.lower() in on_disk()

    with Store(path, "user:bob") as bystander:
        bystander.add([Memory("bob's note")])
        erasure.delete(store, "a") if how == "delete" else getattr(erasure, how)(store)
        assert CORE not in on_disk()
        assert salt.lower() not in on_disk()  # Without it, no guess can be tested against the audit log.
        assert len(bystander.memories()) == 1
    assert len(store.memories()) == (0 if how == "forget_scope" else 200)
    assert verify(path) == []


def test_delete_takes_versions_derived_memories_and_quoting_replies(store, on_disk):
    store.add([Memory("My code is 0000.", id="m", session_id="s")])
    store.correct("m", f"My locker code is {SECRET}.")
    store.add(
        [
            reply("Noted, I'll remember that locker.", "answer", session_id="s"),
            Memory("I like tea.", id="tea", session_id="s"),
            reply("Tea is lovely.", "small-talk", session_id="s", metadata={"loaded": ["m"]}),
            reply(f"By the way: {SECRET}", "same-session", session_id="s"),
            formed(f"locker: {SECRET}", "detail", "detail", "m"),
            formed("drink: tea", "other-detail", "detail", "tea"),
            formed(f"Tea, and {SECRET}", "summary", "summary", "detail", "other-detail"),
            reply(f"It is {SECRET}.", "via-summary", metadata={"loaded": ["summary"]}),
            reply(f"As I said, {SECRET}!", "via-reply", metadata={"loaded": ["via-summary"]}),
            reply(f"You wrote: my locker code is {SECRET}", "verbatim"),
            formed(f"Said: my locker code is {SECRET}", "unlinked", "summary"),
            reply("A locker is a small cupboard.", "unrelated"),
            Memory("Has a locker", id="app", type="fact", source_text=f"My locker code is {SECRET}."),
        ]
    )
    erased = erasure.delete(store, "m@1")
    assert ids(store.memories(superseded=True)) == {"tea", "small-talk", "other-detail", "unrelated"}
    assert {entry.id for entry in store.audit.entries() if entry.action == "delete"} == ids(erased)
    assert CORE not in on_disk()


def test_a_reply_is_found_through_a_detail_that_a_correction_withdrew(store, on_disk):
    store.add([Memory(f"My code is {SECRET}.", id="m"), formed(f"code: {SECRET}", "d", "detail", "m")])
    store.add([reply(SECRET, "r", session_id="later", metadata={"loaded": ["d"]})])
    store.correct("m", "I have no code.")
    erasure.delete(store, "m")
    assert CORE not in on_disk()


def chat(session, *texts):
    """As a front end or an import leaves it: no reply says what it saw."""
    roles = ("user", "assistant")
    return [
        Memory(text, id=f"{session}{n}", session_id=session, source_role=roles[n % 2])
        for n, text in enumerate(texts)
    ]


def test_a_reply_that_had_it_from_a_resent_chat_goes_and_its_neighbours_stay(store, on_disk):
    for session in "xyz":
        store.add(chat(session, "Any plans?", "Have a good day."))
    store.add(chat("a", "On a good day my alarm word is tamarind.", "Noted.", "And again?", "Tamarind."))
    store.add(chat("a", *"....", "Is an alarm loud?", "An alarm is loud.", "Bye!", "Good night."))
    store.add([reply("It is tamarind.", "b", session_id="b", metadata={"loaded": ["a0"]})])
    store.add(chat("b", "Spell it backwards.", "Tamarind is hard to spell."))
    store.add(chat("c", "Name a noisy thing.", "An alarm."))
    assert ids(erasure.delete(store, "a0")) == {"a0", "a3", "b", "b1"}
    assert b"tamarind" not in on_disk()


def test_a_code_is_followed_into_other_chats_unless_the_user_gave_it_there(store):
    store.add(chat("a", "The gate opens with 58213, and cost 1200 in 2021."))
    store.add(chat("b", "How do I get in?", "Type 58213.", "Rent?", "It was 1200 in 2021."))
    store.add(chat("c", "Is 58213 prime?", "58213 is not."))
    erased = erasure.delete(store, "a0")
    assert (ids(erased), erasure.still_holding(store, erased[0])) == ({"a0", "b1"}, ["b3", "c0", "c1"])


def test_a_copy_of_the_value_alone_is_named(store):
    store.add(chat("a", "My alarm word is tamarind."))
    store.add(
        Memory(text, id=text)
        for text in ("tamarind", "Tamarind stops the alarm", "I cook with tamarind", "My alarm word is long")
    )
    others = erasure.still_holding(store, *erasure.delete(store, "a0"))
    assert others == ["tamarind", "Tamarind stops the alarm"]


def test_a_quotation_is_found_in_a_script_without_spaces(store):
    store.add(
        [Memory("我对花生过敏", id="m"), reply("花生", "r", session_id="s", metadata={"loaded": ["m"]})]
    )
    assert ids(erasure.delete(store, "m")) == {"m", "r"}


def test_deleting_a_detail_names_its_source_or_takes_it_too(store):
    for n in "12":
        store.add(
            [Memory(f"I keep bees{n}.", id=f"m{n}"), formed(f"hobby: bees{n}", f"d{n}", "detail", f"m{n}")]
        )
    store.add([Memory("Note to self, HOBBY: bees1", id="copy")])
    assert erasure.still_holding(store, erasure.delete(store, "d1")[0]) == ["m1", "copy"]
    assert ids(erasure.delete(store, "d2", sources=True)) == {"m2", "d2"}


def test_deleting_the_source_of_a_new_value_reinstates_the_old_one(path, store):
    store.add([Memory("I live in Rome", id="m1"), Memory("I moved to Oslo", id="m2")])
    store.put(formed("home: Rome", "home", "identity", "m1"))
    store.put(formed("home: Oslo", "home", "identity", "m2"))
    erasure.delete(store, "m2")
    assert [each.content for each in store.pinned().values()] == ["home: Rome"]
    assert verify(path) == []


class Letters:
    name = "letters"

    def embed(self, texts, *, query=False):
        counts = np.array([[text.count(c) + 0.1 for c in "qzxvjkwptaeiouns"] for text in texts], np.float32)
        return counts / np.linalg.norm(counts, axis=1, keepdims=True)


def test_a_kernel_that_was_already_open_stops_serving_it_and_its_vector_is_gone(path, store, on_disk):
    with Kernel.open(path, scope=store.scope, embedder=Letters()) as kernel:
        kernel.add([Memory(f"code {SECRET}", id="a"), Memory("another code", id="b")])
        assert SECRET in kernel.page("code").text
        (vector,) = store.db.execute(f"SELECT vector FROM {store.index.vectors} WHERE seq = 1").fetchone()
        assert vector.lower() in on_disk()
        erasure.delete(store, "a")
        assert ids(kernel.page(f"code {SECRET}").memories) == {"b"}
        assert vector.lower() not in on_disk()


def test_a_reader_that_blocks_the_journal_is_reported_and_prune_finishes_later(
    path, store, on_disk, monkeypatch
):
    monkeypatch.setattr(erasure, "READER_PATIENCE", 0.05)
    store.add([Memory(SECRET, id="a")])
    reader = sqlite3.connect(path, isolation_level=None)
    reader.execute("BEGIN")
    reader.execute("SELECT * FROM memories").fetchall()
    with pytest.raises(erasure.UnfinishedErasure, match=r"did not finish.*in the middle of reading"):
        erasure.delete(store, "a")
    assert store.get("a") is None
    assert CORE in on_disk()
    assert "did not finish" in verify(path)[0]

    reader.close()
    assert erasure.prune(store) == 0
    assert CORE not in on_disk()
    assert verify(path) == []


def test_a_cache_that_cannot_be_removed_is_reported(store):
    store.add([Memory(SECRET, id="a")])
    store.cache_folder.write_text("not a folder")
    with pytest.raises(erasure.UnfinishedErasure):
        erasure.delete(store, "a")


def test_an_erasure_inside_a_transaction_is_refused(store):
    store.add([Memory(SECRET, id="a")])
    with store.transaction(), pytest.raises(PagefaultError, match="inside a transaction"):
        erasure.delete(store, "a")
    assert store.get("a")


@pytest.mark.parametrize(
    "erase", [erasure.prune, erasure.forget_scope, lambda store: erasure.delete(store, "door")]
)
def test_expired_text_under_a_reused_id_is_scrubbed(erase, store, on_disk):
    store.add([Memory("quince", id="door")])
    store.correct("door", "medlar", expires_at="2001-01-01")
    store.add([Memory("a key", id="door")])
    assert b"quince" in on_disk()
    erase(store)
    assert not any(word in on_disk() for word in (b"quince", b"medlar"))


def test_a_prune_with_nothing_to_scrub_keeps_the_caches(store):
    store.add([Memory("x", expires_at="2001-01-01")])
    erasure.prune(store)
    store.add([Memory("y")])
    store.cache_folder.mkdir()
    erasure.prune(store)
    assert store.cache_folder.exists()


def test_the_copies_that_remain_are_named(store, path):
    secret = Memory("My bike lock opens with 7315, since 2019.", id="lock")
    remaining = {
        "code": "Try 7315.",
        "words": "Since 2019 the lock on my bike opens.",
        "old": "It was a KEY.",
    }
    others = {"year": "We married in 2019.", "topic": "My bike is red."}
    store.add(
        [Memory("It was a key.", id="lock"), *(Memory(v, id=k) for k, v in (remaining | others).items())]
    )
    store.put(secret)
    with Store(path, "user:bob") as bob, Store(path, "user:eve") as eve:
        bob.add([secret])
        eve.add([Memory("Hello.")])
    erased = erasure.delete(store, "lock")
    assert erasure.still_holding(store, *erased) == list(remaining)
    assert quotes.scopes_holding(store, erased) == ["user:bob"]


def test_a_reply_stays_if_it_is_older_or_had_its_words_from_something_else(store):
    store.add([Memory("I like tea.", id="tea"), formed("drink: tea", "drink", "detail", "tea")])
    store.add([reply("Tea suits a locker room.", "older", metadata={"loaded": ["drink"]})])
    store.correct("tea", "I like coffee.")
    store.add([Memory("My pool locker is 7305.", id="pool"), Memory("My gym locker is 58213.", id="gym")])
    both = {"metadata": {"loaded": ["pool", "gym"]}}
    store.add([reply("Your pool locker is 7305.", "other", **both), reply("It is 58213.", "own", **both)])
    assert ids(erasure.doomed_with(store, "gym").values()) == {"gym", "own"}
    assert ids(erasure.delete(store, "gym", keep=["own"])) == {"gym"} and store.get("own")


@pytest.mark.parametrize("erase", [erasure.prune, erasure.clear_session])
def test_a_reply_goes_with_the_short_lived_memory_that_it_repeats(erase, store, on_disk):
    store.add([Memory(f"The door code is {SECRET}.", id="door", kind="session", expires_at="2001-01-01")])
    store.add([reply(text, text[:4], metadata={"loaded": ["door"]}) for text in (SECRET, "Good night.")])
    assert (erase(store), ids(store.memories())) == (2, {"Good"})
    assert CORE not in on_disk()


def test_a_forgotten_scope_leaves_no_name_but_keeps_its_log_and_counters(path, store, on_disk, tmp_path):
    with Store(path, f"{store.scope}/maria@example.org") as maria:
        maria.add([Memory("I like marzipan.", id="a")])
        backups.write_export(maria, tmp_path / "export.json")
        erasure.forget_scope(maria)
        assert b"maria" not in on_disk() and scopes.below(store) == []
        assert [each.name for each in backups.made_since(maria, ["a"])] == ["export.json"]
        erased = erasure.count(maria)
        maria.add([Memory("Hello again.")])
        assert [entry.action for entry in maria.audit.entries()] == ["add", "forget-scope", "add"]
        assert erasure.count(maria) == erased > 0 and scopes.below(store) == [maria.scope]
    assert verify(path) == []


def test_any_scope_finishes_an_erasure_that_a_crash_cut_short(path, store, on_disk, monkeypatch):
    store.add([Memory(SECRET, id="a")])
    with monkeypatch.context() as patch:
        patch.setattr(erasure, "finish", lambda store: None)
        erasure.delete(store, "a")
    assert CORE in on_disk()
    with Store(path, "user:bob") as bob:
        erasure.finish(bob)
    assert CORE not in on_disk() and verify(path) == []


def test_a_correction_passes_an_older_stores_pin_to_the_new_words(store):
    pin = Memory("I am alergic", type="detail", pinned=True, source="chat", metadata={"sources": ["m"]})
    store.add([Memory("Remember I am alergic", id="m"), pin])
    store.correct("m", "Remember I am allergic")
    assert [each.content for each in store.pinned().values()] == ["Remember I am allergic"]
