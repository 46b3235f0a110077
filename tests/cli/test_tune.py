"""The whole job through its commands, on a tiny real model and an invented file in LoCoMo's format."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import mlx.core as mx
import mlx.nn as nn
import pytest
from commands import error_line, pagefault
from typer.testing import CliRunner

from pagefault.benchmarks.shape_8b import CONFIG
from pagefault.cli.app import app
from pagefault.inference.adapters import WEIGHTS, read_manifest
from pagefault.inference.generation import LocalModel
from pagefault.inference.hardware import GB, Machine
from pagefault.inference.preset import choose_preset
from pagefault.inference.registry import SHIPPED, default_adapter
from pagefault.jobs import tune
from pagefault.kernel import PagefaultError
from pagefault.kernel.prompt import FORMATS
from pagefault.training.rehearsal import Rehearsal

PRESET = """
calibration_questions = 3
[window]
memories = 3
[data]
messy = 1
people = 1
[train]
validations = 1
valid_windows = 2
"""


def invented(number):
    things = ("kayak", "quilt", "drum", "kite")
    turns = [
        {"speaker": "Thea", "dia_id": f"D1:{n}", "text": f"I got a {thing} in town{number}{n}."}
        for n, thing in enumerate(things, 1)
    ]
    questions = [
        {"question": f"Where did {who} get a {thing}?", "evidence": [f"D1:{n}"], **gold}
        for n, thing in enumerate(things, 1)
        for who, gold in (("Thea", {"answer": f"town{number}{n}", "category": 4}), ("Cosmo", {"category": 5}))
    ]
    session = {"session_1": turns, "session_1_date_time": "9:05 am on 2 March, 2021"}
    conversation = {"speaker_a": "Thea", "speaker_b": "Cosmo", **session}
    return {"sample_id": f"conv-{number}", "conversation": conversation, "qa": questions}


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PAGEFAULT_LOCOMO", str(tmp_path / "locomo.json"))
    (tmp_path / "locomo.json").write_text(json.dumps([invented(number) for number in range(4)]))
    (tmp_path / "quick.toml").write_text(PRESET)


def run(*arguments):
    done = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def test_tune_resumes_after_training_and_then_starts_a_new_folder(tiny_model, tmp_path, monkeypatch):
    command = ["tune", "--model", tiny_model, "--preset", "quick.toml", "--embedder", "none", "--limit", 3]
    folder = tune.next_folder("small")
    for module in ("preset", "registry"):
        monkeypatch.setattr(
            f"pagefault.inference.{module}.this_machine", lambda: Machine("x86", 8 * GB, False)
        )

    with monkeypatch.context() as patch:
        patch.setattr(tune, "calibrate", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(*command, "--steps", 2)
    trained = (folder / WEIGHTS).stat().st_mtime_ns
    with pytest.raises(PagefaultError, match="steps was 2 and is now 3"):
        run(*command, "--steps", 3)
    # Meanwhile an upgrade gives the presets another prompt version.
    version, prompts, reply = read_manifest(folder).prompt_version, [], LocalModel.replies
    monkeypatch.setitem(FORMATS, 99, replace(FORMATS[1], instructions="Newer."))
    (tmp_path / "quick.toml").write_text(f"prompt_version = 99{PRESET}")
    monkeypatch.setattr(
        LocalModel, "replies", lambda model, asked: prompts.extend(asked) or reply(model, asked)
    )
    results = run(*command, "--steps", 2)
    assert read_manifest(folder).prompt_version == version
    assert {asked[0]["content"].startswith(FORMATS[version].instructions) for asked in prompts} == {True}

    manifest = read_manifest(folder)
    assert (folder / WEIGHTS).stat().st_mtime_ns == trained
    assert (manifest.train_conversations, manifest.valid_conversations) == (["conv-1", "conv-2"], ["conv-3"])
    assert (results["conversations"], results["questions"]) == (["conv-0"], 3)
    assert results["threshold"] == manifest.validation["threshold"]
    assert not re.search(r"town0\d", "".join(file.read_text() for file in (folder / "data").iterdir()))
    assert "non-commercial" in (folder / "README.md").read_text()
    assert default_adapter() == SHIPPED / "reference"  # Two steps on random weights do not beat it.
    assert tune.next_folder("small").name == "small-2"
    with pytest.raises(PagefaultError, match="trained or calibrated on conv-1"):
        run("eval", "--adapter", folder, "--conversation", 1)


def test_a_job_that_the_first_release_began_keeps_its_preset(tiny_model, tmp_path, monkeypatch):
    command = [
        "tune",
        "--model",
        tiny_model,
        "--embedder",
        "none",
        "--limit",
        3,
        "--steps",
        2,
        "--out",
        "job",
    ]
    (tmp_path / "old.toml").write_text(
        PRESET.replace("people = 1", "people = 0").replace("memories = 3", "memories = 2")
    )
    with monkeypatch.context() as patch:
        patch.setattr(tune, "calibrate", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(*command, "--preset", "old.toml")
    record = json.loads((tmp_path / "job/job.json").read_text())
    del record["version"], record["asked"]["window"]["chat_tokens"]  # As version 0.1.0 wrote it.
    record["asked"]["window"]["max_doubt"] = 1.0
    record["asked"]["recipe"] = {"synthetic_chats": 75, "drills": 100}
    (tmp_path / "job/job.json").write_text(json.dumps(record))
    assert run(*command, "--preset", "quick.toml")["limits"]["memories"] == 2


def test_eval_adds_the_everyday_suite(tiny_adapter, tmp_path):
    results = run(
        "eval", "--adapter", tiny_adapter, "--everyday", "--no-base", "--embedder", "none", "--limit", 4
    )
    assert results["conversations"] == ["conv-0"]
    assert results["everyday"]["tuned"]["right"]["count"] == results["tuned"]["right"]["count"] == 4
    assert (tmp_path / "results/everyday/report.html").exists()


def test_an_untuned_model_is_scored_on_every_conversation(tiny_model):
    results = run("eval", "--model", tiny_model, "--conversation", "all", "--embedder", "none", "--limit", 3)
    assert results["questions"] == 3
    assert set(results["conversations"]) - {"conv-0"}
    assert "tuned" not in results


def test_longmemeval_gets_its_official_format(tiny_model, tmp_path):
    question = {
        "question_id": "q1",
        "question_type": "single-session-user",
        "question": "What did I buy?",
        "answer": "a kite",
        "question_date": "2023/05/30 (Tue) 23:40",
        "haystack_session_ids": ["answer_1"],
        "haystack_dates": ["2023/05/20 (Sat) 02:21"],
        "haystack_sessions": [[{"role": "user", "content": "I did buy a kite.", "has_answer": True}]],
    }
    (tmp_path / "long.json").write_text(json.dumps([question]))
    results = run("eval", "--longmemeval", "long.json", "--model", tiny_model, "--embedder", "none")
    assert results["base"]["f1_single-session-user"]["count"] == 1
    assert json.loads((tmp_path / "results/base-hypotheses.jsonl").read_text()).keys() == {
        "question_id",
        "hypothesis",
    }


def test_doctor_fits_the_8b_plan_into_a_16_gb_mac(tmp_path, monkeypatch):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/config.json").write_text(json.dumps(CONFIG))
    monkeypatch.setattr("pagefault.inference.hardware.this_machine", lambda: Machine("M4", 16 * GB, True))
    report = run("doctor", "--model", "model", "--preset", "8b")
    assert report["plan"]["recompute"]
    assert 4.5e9 < report["estimated_peak_memory"] <= 10e9


def test_bad_input_gets_one_line_and_loses_nothing(tiny_model, tiny_adapter, tmp_path):
    adapter = shutil.copytree(tiny_adapter, tmp_path / "adapter")
    (tmp_path / "cut.json").write_text((tmp_path / "locomo.json").read_text()[:-40])
    (tmp_path / "typo.toml").write_text("[train]\nlearning_rat = 1")
    model = ["--model", tiny_model]

    assert "cut short" in error_line(pagefault("tune", *model, "--locomo", "cut.json", "--out", adapter))
    for arguments, complaint in [
        (["prepare", *model, "--locomo", "absent.json"], "absent.json"),
        (["tune", *model, "--preset", "typo.toml", "--out", adapter], "unknown key learning_rat"),
        (["tune", *model, "--out", adapter], "holds another kind of run"),
        (["train", *model, "--out", adapter, "--steps", 0], "steps must be above 0"),
        (["eval", "--adapter", adapter, "--model", "another/model"], "not on another/model"),
        (["eval", "--adapter", adapter, "--conversation", 7], "no conversation 7"),
    ]:
        with pytest.raises(PagefaultError, match=complaint):
            run(*arguments)
    assert (adapter / WEIGHTS).read_bytes() == (tiny_adapter / WEIGHTS).read_bytes()


def test_bench_train_runs_both_trainers_on_the_same_examples(tiny_model, monkeypatch):
    monkeypatch.setattr("pagefault.benchmarks.train.BATCH_SIZES", (2,))
    monkeypatch.setenv("MLX_DISABLE_COMPILE", "1")  # The stock step's kernels take minutes to build on Linux.
    results = run("bench", "train", "--model", tiny_model, "--windows", 1, "--minutes", 0.001)
    runs = results["runs"]
    assert runs["ours"]["examples"] == runs["ours_unshared"]["examples"] == results["questions_per_window"]
    assert runs["stock"]["examples"] == runs["ours"]["examples"] // 2 * 2
    assert 1 < results["flops_8b"]["ratio"] < results["questions_per_window"] * 1.2
    untrained = LocalModel.open(tiny_model)
    tokens = mx.array([untrained.format.encode_text("Where did Thea get a kayak? town31, town32, town33")])
    before = nn.losses.cross_entropy(untrained.decoder.network(tokens[:, :-1]), tokens[:, 1:]).mean().item()
    assert all(2 < side["valid_loss"] < before - 0.5 for side in results["equal_time"].values())


def test_a_tune_starts_from_python_without_the_cli(tiny_model, tmp_path):
    code = f"""
import sys
from pathlib import Path
from pagefault.inference.preset import choose_preset
from pagefault.jobs.progress import Progress
from pagefault.jobs.tune import Tuning

events = []
tuning = Tuning.on_locomo(choose_preset("quick.toml", {tiny_model!r}), embedder=None, steps=1, limit=3)
assert tuning.run(Path("mine"), events.append)["questions"] == 3
print(*dict.fromkeys(event.stage for event in events if isinstance(event, Progress)), sep=",")
assert not [name for name in sys.modules if name.startswith(("pagefault.cli", "pagefault.benchmarks"))]
"""
    stages = subprocess.check_output([sys.executable, "-c", code], text=True).strip().split(",")
    assert stages == [
        "Preparing",
        "Training",
        "Calibrating",
        "Base model",
        "Tuned model",
    ]
    assert read_manifest(tmp_path / "mine").prompt_version == choose_preset("small").prompt_version


def test_a_slow_machine_is_told_what_is_cut_and_gets_just_that(tiny_model, monkeypatch):
    monkeypatch.setattr(tune, "rehearse", lambda job: Rehearsal(600, GB, 600, windows=50))
    monkeypatch.setattr("pagefault.jobs.budget._FEWEST_QUESTIONS", 2)
    command = ["tune", "--model", tiny_model, "--preset", "quick.toml", "--embedder", "none", "--json"]
    done = CliRunner().invoke(app, [*command, "--hours", "3", "--steps", "20"], catch_exceptions=False)
    assert re.search(r"of 20 training steps, .*2 of 8 held-out questions", done.stderr)
    assert json.loads(done.stdout)["questions"] == 2
