"""What users stored with the release opens whole."""

import shutil

import pytest
from commands import pagefault_json
from release.scenes import FIXTURES, SCOPES, ToyEmbedder, contents, open_adapter, pinned, training_job

from pagefault.inference.adapters import read_manifest
from pagefault.kernel import Kernel
from pagefault.kernel.forming.tasks import pending
from pagefault.kernel.store import Store, erasure
from pagefault.kernel.store.verify import verify
from pagefault.training.metrics import MetricsLog
from pagefault.training.run import train


@pytest.fixture
def db(tmp_path):
    path = shutil.copyfile(FIXTURES / "store.db", tmp_path / "store.db")
    path.chmod(0o600)  # Git does not keep this.
    return path


def as_released(rows, released):
    """Without the fields that a record has gained since."""
    return [{name: row[name] for name in released[0]} for row in rows]


@pytest.mark.parametrize("scope", SCOPES)
def test_a_store_holds_all_that_it_held(db, scope):
    with Store(db, scope) as store:
        held = contents(store)
    for part, released in pinned("store")[scope].items():
        assert as_released(held[part], released) == released
    assert verify(db) == []


def test_a_store_pages_with_the_vectors_that_it_has(db):
    with Kernel.open(db, embedder=ToyEmbedder()) as kernel:
        assert kernel.fill_vectors() == 0
        text = kernel.page("What is my gym locker, and my parking ticket?").text
        assert kernel.pager.vectors.problem is None
    assert all(shown in text for shown in ("7730", "Answer briefly.", "My home: Tartu"))
    assert not any(hidden in text for hidden in ("0419", "1206", "9034"))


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


def test_an_export_is_restored(tmp_path):
    path = tmp_path / "restored.db"
    pagefault_json("memory", "import", FIXTURES / "export.json", "--db", path, "--embedder", "none")
    with Store(path) as store:
        restored, released = contents(store), pinned("store")[SCOPES[0]]
        assert pending(store) == []
    assert as_released(restored["memories"], released["memories"]) == released["memories"]
    assert all(entry in as_released(restored["audit"], released["audit"]) for entry in released["audit"])


def test_an_adapter_replies_as_it_did(tmp_path):
    model = open_adapter(FIXTURES, tmp_path)
    replies = ["".join(model.reply(each["messages"]).pieces) for each in pinned("replies")]
    assert replies == [each["reply"] for each in pinned("replies")] == ["5821", "CONTEXT_NEEDED: swim"]


def test_a_stopped_run_goes_on_as_the_release_would_have(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "fixtures"))
    job = training_job()
    result = train(job)
    assert (result["resumed_from"], result["finished"]) == (3, True)
    losses = [row["loss"] for row in MetricsLog(job.out).rows() if row["event"] == "step"]
    assert losses == pytest.approx(pinned("losses"), rel=0.01)  # Other hardware rounds otherwise.
    assert read_manifest(job.out).prompt_version == 1
