"""Random operations on two scopes of one file, checked after each against plain dicts."""

import random
from dataclasses import dataclass

import pytest

from pagefault.data_prep.imports import load, survey
from pagefault.kernel import Memory, PagefaultError
from pagefault.kernel.store import Store, erasure
from pagefault.kernel.store.export import export
from pagefault.kernel.store.verify import verify

IDS = "abcdef"
WEIGHTS = {"add": 6, "put": 4, "correct": 4, "expired": 1, "delete": 2, "prune": 1, "clear": 1, "forget": 0.3}


@dataclass
class Held:
    texts: list[str]
    kind: str
    expired: bool = False


def apply(action, store, model, id, text, kind):
    """Do one thing to both, and return the texts that it must have erased."""
    live = id in model and not model[id].expired
    if action in ("correct", "delete") and not (live or (action == "delete" and id in model)):
        with pytest.raises(PagefaultError, match="no memory"):
            store.correct(id, text) if action == "correct" else erasure.delete(store, id)
    elif action == "correct":
        store.correct(id, text)
        model[id].texts.append(text)
    elif action == "put" and live:
        store.put(Memory(text, id=id, kind=model[id].kind))
        model[id].texts.append(text)
    elif action in ("add", "put"):
        assert bool(store.add([Memory(text, id=id, kind=kind)])) != live
        model[id] = model[id] if live else Held([text], kind)
    elif action == "expired":
        if store.add([Memory(text, id=id, kind=kind, expires_at="2001-01-01")]):
            assert id not in model
            model[id] = Held([text], kind, expired=True)
    else:
        erase, chosen = {
            "delete": (lambda store: len(erasure.delete(store, id)), lambda key: key == id),
            "prune": (erasure.prune, lambda key: model[key].expired),
            "clear": (erasure.clear_session, lambda key: model[key].kind == "session"),
            "forget": (erasure.forget_scope, lambda key: True),
        }[action]
        gone = [text for key in list(filter(chosen, model)) for text in model.pop(key).texts]
        assert erase(store) == len(gone)
        return gone
    return []


def assert_same(store, model):
    live = {id: held.texts for id, held in model.items() if not held.expired}
    assert {each.id: each.content for each in store.memories()} == {
        id: texts[-1] for id, texts in live.items()
    }
    for id in IDS:
        assert [each.content for each in store.history(id)] == live.get(id, [])
    found = store.fetch(store.index.search("common", 1000)).values()
    assert sorted(each.content for each in found) == sorted(text for texts in live.values() for text in texts)


@pytest.mark.parametrize("seed", range(4))
def test_random_operations(seed, path, on_disk, tmp_path):
    chance = random.Random(seed)
    stores = {scope: Store(path, scope) for scope in ("user:alice", "user:bob")}
    models = {scope: {} for scope in stores}
    for _ in range(120):
        scope = chance.choice(list(stores))
        if chance.random() < 0.05:
            stores[scope].close()
            stores[scope] = Store(path, scope)
        (action,) = chance.choices(list(WEIGHTS), list(WEIGHTS.values()))
        text = f"common {chance.getrandbits(96):024x}7"
        kind = chance.choice(["session", "long_term"])
        if gone := apply(action, stores[scope], models[scope], chance.choice(IDS), text, kind):
            held = on_disk()
            assert not [text for text in gone if text[-16:].encode() in held]
        for name, store in stores.items():
            assert_same(store, models[name])

    assert verify(path) == []
    for name, store in stores.items():
        (backup := tmp_path / "backup.json").write_text("".join(export(store)))
        with store, Store(":memory:") as restored:
            load(survey(backup), restored)
            assert_same(restored, models[name])
            assert restored.memories(superseded=True) == store.memories(superseded=True)
