"""What users stored with either release opens whole."""

import shutil
from pathlib import Path

import pytest
from commands import pagefault_json
from release.scenes import FIXTURES, SCOPES, SECOND, ToyEmbedder, contents, open_adapter, pinned

from pagefault.inference.adapters import Lora, read_manifest
from pagefault.kernel import Kernel
from pagefault.kernel.forming.tasks import pending
from pagefault.kernel.store import Store, erasure
from pagefault.kernel.store.feedback import read_feedback
from pagefault.kernel.store.tunes import Tunes
from pagefault.kernel.store.verify import verify
from pagefault.training.metrics import MetricsLog
from pagefault.training.run import Job, train
from pagefault.training.settings import Hyperparameters


@pytest.fixture(params=[FIXTURES, SECOND], ids=["4ec3dde", "1329ca1"])
def release(request):
    return request.param


@pytest.fixture
def db(release, tmp_path):
    path = shutil.copyfile(release / "store.db", tmp_path / "store.db")
    path.chmod(0o600)  # Git does not keep this.
    return path


def only(release):
    return pytest.mark.parametrize("release", [release], ids=[""])


def as_released(rows, released):
    """Without the fields that a record has gained since."""
    return [{name: row[name] for name in released[0]} for row in rows]


@pytest.mark.parametrize("scope", SCOPES)
def test_a_store_holds_all_that_it_held(release, db, scope):
    with Store(db, scope) as store:
        held = contents(store)
    for part, released in pinned("store", release)[scope].items():
        assert as_released(held[part], released) == released
    assert verify(db) == []


def test_a_store_pages_with_the_vectors_that_it_has(db):
    with Kernel.open(db, embedder=ToyEmbedder()) as kernel:
        assert kernel.fill_vectors() == 0
        text = kernel.page("What is my gym locker, and my parking ticket?").text
        assert kernel.pager.vectors.problem is None
        assert "Tartu" in kernel.page("Where do I live?").text
    assert all(shown in text for shown in ("7730", "Answer briefly."))
    assert not any(hidden in text for hidden in ("0419", "1206", "9034"))


@only(FIXTURES)
def test_a_store_keeps_its_history_links_and_progress(db):
    with Store(db) as store:
        assert pending(store) == []
        store.correct("gym", "My gym locker is 3355.")
        assert [each.content[-5:-1] for each in store.history("gym")] == ["5821", "7730", "3355"]
        assert {each.type for each in erasure.delete(store, "hello")} == {
            "message",
            "identity",
            "detail",
            "summary",
        }
    assert b"Biscotti" not in db.read_bytes()
    assert verify(db) == []


def test_an_export_is_restored(release, tmp_path):
    path = tmp_path / "restored.db"
    pagefault_json("memory", "import", release / "export.json", "--db", path, "--embedder", "none")
    with Store(path) as store:
        restored, released = contents(store), pinned("store", release)[SCOPES[0]]
        again = [each for task in pending(store) for each in store.fetch(task.seqs).values()]
    assert {each.source for each in again} <= {"feedback"}  # The releases formed nothing from corrections.
    assert as_released(restored["memories"], released["memories"]) == released["memories"]
    assert all(entry in as_released(restored["audit"], released["audit"]) for entry in released["audit"])


def test_a_backup_is_restored(tmp_path):
    path = tmp_path / "restored.db"
    pagefault_json("memory", "restore", SECOND / "backup.db", "--db", path, "--yes")
    for scope, released in pinned("store", SECOND).items():
        with Store(path, scope) as store:
            assert as_released(contents(store)["memories"], released["memories"]) == released["memories"]


@only(SECOND)
def test_a_marked_reply_and_a_personal_adapter_are_still_there(db, tmp_path):
    shutil.copytree(SECOND / "store.db.tunes", tmp_path / "store.db.tunes")
    with Store(db) as store:
        assert [(each.verdict, each.right_answer) for each in read_feedback(store)] == [("wrong", "Biscotti")]
    own = Tunes(db, SCOPES[0]).in_use()
    model = open_adapter(own.folder, tmp_path)
    assert (own.memories, model.profile.prompt_version, model.profile.scope) == (["gym"], 2, SCOPES[0])
    assert "".join(model.reply(pinned("replies")[0]["messages"]).pieces) == "5821"


def test_an_adapter_replies_as_it_did(tmp_path):
    model = open_adapter(FIXTURES / "adapter", tmp_path)
    replies = ["".join(model.reply(each["messages"]).pieces) for each in pinned("replies")]
    assert replies == [each["reply"] for each in pinned("replies")] == ["5821", "CONTEXT_NEEDED: swim"]


def test_a_stopped_run_goes_on_as_the_release_would_have(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "fixtures"))
    settings = Hyperparameters("base", 4, Lora(1, 4, 2.0), 1e-2, 512, steps=6, validations=1, save_every=3)
    job = Job(Path("examples"), Path("run"), settings)
    result = train(job)
    assert (result["resumed_from"], result["finished"]) == (3, True)
    losses = [row["loss"] for row in MetricsLog(job.out).rows() if row["event"] == "step"]
    assert losses == pytest.approx(pinned("losses"), rel=0.01)  # Other hardware rounds otherwise.
    assert read_manifest(job.out).prompt_version == 1
