"""`pagefault eval --chat`, with a tiny real model and with a scripted one."""

import json
import shutil
from pathlib import Path

import pytest
from commands import error_line, pagefault, pagefault_json
from lockers import GYM, POOL
from release.scenes import FIXTURES, SCOPES
from standin import StandIn

from pagefault.kernel import Kernel, Memory

SAID = "My gym locker is 5821."


@pytest.fixture
def score(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("log.jsonl").write_text(json.dumps({"role": "user", "content": SAID, "date": "2023-05-04"}))
    Path("q.csv").write_text(
        f"Question;Answer\n{GYM};5821\n{POOL};\nWhat is my dog called?;Rex\n", "utf-8-sig"
    )
    return lambda *options: pagefault_json("eval", "--embedder", "none", *options)


def test_a_chat_is_scored_four_ways_and_nothing_of_it_is_cached(score, tiny_adapter, tmp_path):
    results = score("--chat", "log.jsonl", "--questions", "q.csv", "--adapter", tiny_adapter)
    assert list(results["misses"]) == ["base", "tuned", "rag", "whole"]
    assert {cause for cause, count in results["misses"]["tuned"].items() if count} == {"not stored"}
    assert [results["misses"][name]["misread"] for name in ("base", "rag", "whole")] == [1, 1, 1]
    assert "2 of 3 right, on log.jsonl" in Path("results/report.html").read_text()
    assert (
        "<td>unanswerable declined</td><td>0 of 1</td><td>1 of 1</td>"
        in Path("results/report.html").read_text()
    )
    assert not list((tmp_path / "home").rglob("replies/*"))


def test_the_store_is_scored_and_not_written(score, tmp_path):
    with Kernel.open(db := tmp_path / "home/memory.db", scope="user:ann", embedder=None) as kernel:
        kernel.add([Memory(SAID, source_role="user")])
    before = db.read_bytes()
    with StandIn() as api:
        options = "--chat", "store", "--questions", "q.csv", "--model", api.model, "--no-baselines"
        assert "--scope" in error_line(pagefault("eval", *options))
        api.replies += ["5821", "17", "I don't know."]
        misses = score(*options, "--scope", "user:ann")["misses"]
    assert {cause for cause, count in misses["base"].items() if count} == {"guessed", "not stored"}
    assert db.read_bytes() == before


def test_a_store_of_an_earlier_release_is_not_migrated(score, tmp_path):
    (folder := tmp_path / "old").mkdir()
    db = shutil.copy(FIXTURES / "store.db", folder)
    before = Path(db).read_bytes()
    with StandIn() as api:
        assert (
            score("--chat", db, "--questions", "q.csv", "--model", api.model, "--scope", SCOPES[0])[
                "questions"
            ]
            == 3
        )
    assert Path(db).read_bytes() == before


def test_with_no_questions_the_model_writes_some_and_the_users_edits_stay(score):
    with StandIn() as api:
        api.replies += [f"{GYM} | 5821", "5821"]
        options = "--chat", "log.jsonl", "--model", api.model, "--no-baselines"
        assert score(*options)["base"]["right"]["value"] == 1
        written = Path("results/questions.csv")
        assert written.read_text("utf-8-sig").splitlines()[1] == f"{GYM},5821,{SAID}"
        written.write_text(f"{written.read_text()}{POOL},\n")
        assert score(*options)["questions"] == 2


def test_the_gauntlet_and_the_drift(score, tiny_adapter):
    results = score("--gauntlet", "--full", "--no-base", "--limit", 2, "--adapter", tiny_adapter)
    assert results["questions"] == 2
    assert results["drift"] > 0.1  # It was taught to say nothing but a number or a fault.
