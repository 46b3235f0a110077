"""The daemon with a tiny real model."""

import shutil
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from daemons import PNG, first, running, until
from filelock import FileLock
from lockers import GYM, POOL

from pagefault.inference import registry
from pagefault.inference.adapters import read_manifest, write_manifest
from pagefault.inference.decoder import Decoder
from pagefault.inference.generation import LocalModel
from pagefault.inference.profiles import with_caution
from pagefault.kernel import PagefaultError, Profile
from pagefault.kernel.profile import NEVER_FAULT
from pagefault.kernel.store import Store, erasure

FACT = "My gym locker is 5821."


def saved(home):
    return list((home / "memory.db.kv").glob("*"))


def test_the_cache_is_saved_on_exit_and_a_restart_is_warm(tiny_model, pagefault_home):
    with running(model=tiny_model, max_tokens=3) as daemon:
        daemon.do("/memory/put", content=FACT)
        cold = daemon.say(GYM, privacy="paused")
        daemon.do("/memory/delete", id=daemon.say(GYM)["question_id"], dry_run=True)
    assert len(saved(pagefault_home)) == 1
    with running(model=tiny_model, max_tokens=3) as daemon:
        warm = daemon.say(GYM)
    assert warm["timings"]["tokens_computed"] < cold["timings"]["tokens_computed"]
    assert warm["usage"]["prompt"] > cold["usage"]["prompt"]


def test_save_clear_and_restore_on_request(tiny_model, pagefault_home):
    with running(model=tiny_model, max_tokens=2) as daemon:
        daemon.say(FACT)
        tokens = daemon.read("/status")["kv_tokens"]
        assert daemon.do("/kv/save") == daemon.do("/kv/restore") == {"tokens": tokens} != {"tokens": 0}
        daemon.do("/kv/clear")
        assert (daemon.read("/status")["kv_tokens"], saved(pagefault_home)) == (0, [])


def test_an_unstored_turn_never_reaches_the_saved_cache(tiny_model, pagefault_home):
    with running(model=tiny_model, max_tokens=2) as daemon:
        daemon.say(FACT)
        daemon.say("A secret", privacy="paused")
    assert saved(pagefault_home) == []


def test_an_erasure_by_another_connection_empties_the_cache(tiny_model, pagefault_home):
    with running(model=tiny_model, max_tokens=2) as daemon:
        id = daemon.say(FACT)["question_id"]
        daemon.do("/kv/save")
        with Store(pagefault_home / "memory.db") as store:
            erasure.delete(store, id)
        until(lambda: daemon.read("/status")["kv_tokens"] == 0)
    assert saved(pagefault_home) == []


def test_the_model_is_unloaded_during_training_and_when_idle(tiny_model, pagefault_home, api):
    with running(model=tiny_model, max_tokens=2) as daemon:
        daemon.say("Hello")
        with FileLock(pagefault_home / "training.lock"):
            until(lambda: daemon.read("/status")["loaded"] is None)
            assert daemon.post("/turn", json={"text": "Hello"}).status_code == 503
            assert daemon.say("Hello", model=api.model)["text"] == "Noted."
        assert first(daemon.events("Hello"), "loading")["model"] == tiny_model
        daemon.set(idle_minutes=0.001)
        until(lambda: daemon.read("/status")["loaded"] is None)


def test_turns_and_forming_run_on_one_thread(tiny_model, monkeypatch):
    monkeypatch.setattr("pagefault.runtime.forming.LEAST_PARAMETERS", 0)
    calls, logits = [], Decoder.logits
    monkeypatch.setattr(
        Decoder, "logits", lambda *a: calls.append((threading.current_thread(), a[0])) or logits(*a)
    )
    with running(model=tiny_model, max_tokens=2, forming=True) as daemon:
        daemon.say(FACT)
        warm = daemon.read("/status")["kv_tokens"]
        until(lambda: len({decoder for _, decoder in calls}) == 2)
        assert daemon.read("/status")["kv_tokens"] == warm
    assert {thread.name for thread, _ in calls} == {"worker"}


def test_a_local_model_says_that_it_cannot_see_and_the_image_is_kept(tiny_model):
    with running(model=tiny_model) as daemon:
        assert "cannot see images" in daemon.say("Look", image=PNG)["message"]
        (message,) = daemon.read("/timeline")["messages"]
        assert daemon.get(f"/media/{message['metadata']['image']}").status_code == 200


def test_switching_to_an_adapter_and_moving_its_threshold(tiny_adapter, tmp_path, api):
    adapter = shutil.copytree(tiny_adapter, tmp_path / "adapter")
    write_manifest(adapter, replace(read_manifest(adapter), validation={"leak_rate": 0.04}))
    (adapter / "eval").mkdir(exist_ok=True)
    (adapter / "eval" / "report.html").write_text("<h1>Report</h1>")
    registry.use(adapter)
    with running(model=api.model, max_tokens=8) as daemon:
        daemon.say(FACT)
        (choice,) = [each for each in daemon.read("/models")["choices"] if each["adapter"]]
        report = daemon.get("/models/report", params={"adapter": choice["adapter"]})
        assert (choice["leak_rate"], report.text) == (0.04, "<h1>Report</h1>")
        assert report.headers["content-security-policy"].startswith("sandbox")

        daemon.set(model=choice["model"], adapter=choice["adapter"])
        answers = [daemon.say(text, session=text, privacy="paused") for text in (GYM, POOL)]
        assert [done["refused"] for done in answers] == [False, True]
        daemon.set(threshold=0)
        assert daemon.say(GYM)["refused"]


@pytest.mark.parametrize("threshold", [-0.1, 1.5, 50, float("nan")])
def test_a_threshold_outside_0_to_1_is_refused(threshold, tiny_model):
    with pytest.raises(PagefaultError, match="from 0 to 1"):
        Profile(threshold=threshold)
    with pytest.raises(PagefaultError, match="from 0 to 1"):
        replace(LocalModel.open(tiny_model), threshold=threshold)


def test_a_released_adapter_with_a_larger_threshold_opens_and_never_faults():
    released = read_manifest(Path(__file__).parents[1] / "release/fixtures/adapter")
    assert with_caution(replace(released, fault_threshold=1.5).profile, 3).threshold == NEVER_FAULT
