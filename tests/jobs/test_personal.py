"""The personal tune, on a tiny real model."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from commands import pagefault, pagefault_json
from daemons import on_disk, running
from lockers import GYM, POOL, marked_chat

from pagefault.data_prep.conversation import Question
from pagefault.inference.adapters import load_tensors, read_manifest, weights_file
from pagefault.jobs import personal
from pagefault.jobs.personal import PersonalTuning
from pagefault.jobs.personal_history import read_history
from pagefault.jobs.personal_report import Examined, summarise
from pagefault.jobs.progress import Progress
from pagefault.jobs.train import train
from pagefault.kernel import Memory, PagefaultError
from pagefault.kernel.store import Store, erasure
from pagefault.kernel.store.tunes import Tunes

SCOPE = "user:default"


@pytest.fixture
def db(pagefault_home):
    marked_chat(path := pagefault_home / "memory.db")
    return path


def tuning(db, adapter):
    return PersonalTuning(db, SCOPE, adapter, None, steps=1, limit=2)


def weights(adapter):
    return load_tensors(weights_file(adapter))[0]


def test_a_tune_serves_its_scope_alone_and_erasure_reaches_all_but_its_weights(db, tiny_adapter, tmp_path):
    results = tuning(db, tiny_adapter).run()
    (adapter,) = Tunes(db, SCOPE).adapters()
    assert [row["question"] for row in results["questions"]] == [POOL] * 3
    assert read_manifest(adapter.folder).scope == SCOPE
    assert not (db.parent / "cache/examples").exists()
    assert not (db.parent / "cache/replies").exists()

    assert "of your 3 questions right" in pagefault("adapters", "mine", "--use", 1).stdout
    with running(adapter=str(tiny_adapter)) as daemon:
        for scope, folder in ((SCOPE, adapter.folder), ("user:bob", tiny_adapter)):
            daemon.post("/turn", json={"text": GYM}, params={"scope": scope})
            assert daemon.read("/status")["loaded"]["adapter"] == str(folder)
        stolen = {"text": GYM, "adapter": str(adapter.folder)}
        assert "another person's" in daemon.post("/turn", json=stolen, params={"scope": "user:bob"}).text
    exported = pagefault("export", adapter.folder, "--format", "peft", "--out", tmp_path / "peft")
    assert "Do not share it" in exported.stderr

    assert pagefault_json("memory", "delete", "locker", "--yes")["adapters"] == [str(adapter.folder)]
    pagefault_json("memory", "forget-scope", "--yes")
    assert b"pool locker" not in on_disk()
    assert pagefault_json("adapters", "mine", "--drop", 1) == []


def test_what_is_kept_lies_half_way_between_the_start_and_the_trained_weights(db, tiny_adapter, monkeypatch):
    trained = {}

    def train_and_look(job, **options):
        train(job, **options)
        trained.update(weights(Tunes(db, SCOPE).work / "run"))

    monkeypatch.setattr(personal, "train", train_and_look)
    kept, start = weights(Path(tuning(db, tiny_adapter).run()["adapter"])), weights(tiny_adapter)
    assert kept.keys() == start.keys()
    for end in (start, trained):
        assert any((kept[name] != end[name]).any() for name in kept)
    for name in kept:
        assert (kept[name] == (start[name] + trained[name]) / 2).all()


def test_an_erasure_in_mid_tune_discards_its_work(db, tiny_adapter):
    def erase(event):
        if isinstance(event, Progress) and event.stage == "Before":
            with Store(db) as store:
                erasure.forget_scope(store)

    with pytest.raises(PagefaultError, match="erased during the tune"):
        tuning(db, tiny_adapter).run(erase)
    assert Tunes(db, SCOPE).adapters() == []
    assert b"pool locker" not in on_disk()


def test_too_little_data_is_said_at_once(pagefault_home, tiny_adapter):
    with Store(db := pagefault_home / "memory.db") as store:
        store.add([Memory("My gym locker is 5821.", source_role="user")])
    with pytest.raises(PagefaultError, match=r"too little to learn from: 1 .* needs 12"):
        tuning(db, tiny_adapter).run()


def test_the_latest_weeks_are_held_out_and_no_training_window_can_hold_them():
    with Store(":memory:") as store:
        store.add(
            Memory(
                f"I swam {day} lengths today.",
                str(day),
                source_timestamp=f"2025-{1 + day // 10:02}-{1 + day % 10 * 3:02}",
            )
            for day in range(40)
        )
        history = read_history(store)
    assert [memory.id for memory in history.latest.statements] == list(map(str, range(35, 40)))
    assert history.earlier.messages[-1].id == "34"


@pytest.mark.parametrize(
    ("own", "general", "wins"), [("Leeds", 49, True), ("Leeds", 48, False), ("York", 50, False)]
)
def test_it_must_win_on_the_users_questions_and_not_lose_on_others(own, general, wins):
    held_out = SimpleNamespace(question=Question(0, "Where?", "Leeds", "plain"))
    before, after = Examined([None], [True] * 50, []), Examined([own], [n < general for n in range(50)], [])
    assert summarise(before, after, [held_out])["figures"]["wins"] is wins


@pytest.mark.parametrize(
    ("reply", "answered", "wins"), [(None, [1, 0, 1], False), ("Leeds", [1, 1, 1], True)]
)
def test_declining_more_wins_only_if_it_costs_no_answers(reply, answered, wins):
    held_out = [
        SimpleNamespace(question=Question(0, "Where?", answer, "plain")) for answer in ("Leeds", None, None)
    ]
    before, after = Examined(["Leeds", "York", "York"], [], []), Examined([reply, None, None], [], [])
    figures = summarise(before, after, held_out)["figures"]
    assert figures["own"][1] > figures["own"][0]
    assert (figures["answered"], figures["wins"]) == (answered, wins)
