"""`pagefault train` as someone who comes from mlx_lm.lora uses it."""

import json
import shutil
from dataclasses import replace

import datasets
import mlx.core as mx
import pytest
from lockers import GYM
from typer.testing import CliRunner

from pagefault.cli.app import app
from pagefault.inference import registry
from pagefault.inference.adapters import (
    CONFIG,
    MANIFEST,
    WEIGHTS,
    Lora,
    load_tensors,
    read_manifest,
    write_manifest,
)
from pagefault.inference.generation import LocalModel
from pagefault.jobs import train as job
from pagefault.jobs.mlx_lm_config import read_config
from pagefault.kernel import PagefaultError
from pagefault.kernel.prompt import FORMATS
from pagefault.training.metrics import MetricsLog
from pagefault.training.run import train

YAML = """
model: {model}
train: true
adapter_path: mine
hf_dataset:
  path: table
  prompt_feature: question
  completion_feature: answer
num_layers: -1
batch_size: 2
grad_accumulation_steps: 2
iters: 6
learning_rate: 1e-3
lr_schedule: {{name: cosine_decay, warmup: 1, arguments: [1e-3, 10, 1e-7]}}
lora_parameters: {{keys: [self_attn.q_proj], rank: 4, scale: 20.0, dropout: 0.05}}
optimizer: muon
mask_prompt: true
report_to: tensorboard
"""


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """The trainer runs in this process, which is quicker. Its supervisor has tests of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(job, "supervise", lambda job, report, launch: train(job, report))
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    (tmp_path / "rows.jsonl").write_text('{"prompt": "Which bird?", "completion": "A rook."}\n')


def run(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, env={"COLUMNS": "200"})
    assert done.exit_code == 0, done.output
    return done


def test_a_config_of_mlx_lm_trains_a_plain_adapter_that_claims_nothing(tiny_model, tmp_path):
    table = {"question": [f"{n}?" for n in range(20)], "answer": ["Yes."] * 20}
    datasets.Dataset.from_dict(table).to_parquet(tmp_path / "table" / "train.parquet")
    (tmp_path / "lora.yaml").write_text(YAML.format(model=tiny_model))

    said = run("train", "--config", "lora.yaml").stderr

    out = tmp_path / "mine"
    steps = [row for row in MetricsLog(out).rows() if row["event"] == "step"]
    assert [row["examples"] for row in steps] == [4, 4, 4]
    assert [row["learning_rate"] for row in steps] == pytest.approx([0, 1e-3, 1e-3])
    assert read_manifest(out).lora == Lora(3, 4, 20.0, ("self_attn.q_proj",))
    assert "no effect here: optimizer, dropout." in said
    assert "18 sequences to train on, 2 held out" in said
    assert b"valid_loss" in next((out / "tensorboard").iterdir()).read_bytes()
    assert registry.read_registry().default is None
    assert not any(
        claim in (out / "README.md").read_text() for claim in ("LoCoMo", "NEEDED", "memor", "fault")
    )
    assert LocalModel.open(adapter=out).threshold is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("iters: [", "not valid YAML"),
        ("- 1", "valid dictionary"),
        ("iters: many", "iters: Input should be a valid integer"),
        ("batch_size: 0", "batch_size must be at least 1"),
        ("fine_tune_type: dora", "fine_tune_type dora"),
        ("lora_parameters: {rank: 8, alpha: 16}", "scale: Field required"),
        ("hf_dataset: {name: x}", "hf_dataset"),
    ],
)
def test_a_bad_config_is_refused(tmp_path, text, cause):
    (tmp_path / "lora.yaml").write_text(text)
    with pytest.raises(PagefaultError, match=rf"lora\.yaml.*{cause}"):
        read_config(tmp_path / "lora.yaml")


def test_only_a_name_that_is_no_path_here_is_sought_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.setattr(job, "fetch", lambda sources: sources[0].path)
    (tmp_path / "data").mkdir()
    assert job.find_data("someone/chats") == "someone/chats"
    for local in ("data/typo", "typo", "typo/train.jsonl", "a/b/c"):
        assert job.find_data(local) == tmp_path / local


@pytest.mark.parametrize("ours", [True, False])
def test_training_goes_on_from_an_adapter(tiny_model, tiny_adapter, tmp_path, ours):
    first = shutil.copytree(tiny_adapter, tmp_path / "first")
    write_manifest(first, replace(read_manifest(first), prompt_version=1, train_conversations=["conv-26"]))
    earlier = read_manifest(first)
    if not ours:
        (first / MANIFEST).unlink()
        (first / CONFIG).write_text(
            json.dumps(json.loads((first / CONFIG).read_text()) | {"model": tiny_model})
        )

    run(
        "train",
        "--from-adapter",
        first,
        "--data",
        "rows.jsonl",
        "--out",
        "next",
        "--steps",
        1,
        "--learning-rate",
        1e-4,
    )

    before, after = (load_tensors(tmp_path / name / WEIGHTS)[0] for name in ("first", "next"))
    assert 0 < max(float(mx.abs(after[name] - before[name]).max()) for name in before) < 2e-4
    manifest = read_manifest(tmp_path / "next")
    assert (manifest.lora, manifest.teaches_faults) == (earlier.lora, ours)
    assert ("non-commercial" in (tmp_path / "next/README.md").read_text()) == ours
    assert not ours or manifest.profile == earlier.profile


def test_an_adapter_is_not_trained_further_on_another_prompt_version(
    tiny_adapter, locker_examples, tmp_path, monkeypatch
):
    data = shutil.copytree(locker_examples, tmp_path / "data")
    manifest = json.loads((data / "manifest.json").read_text())
    monkeypatch.setitem(FORMATS, other := 99, FORMATS[1])
    (data / "manifest.json").write_text(json.dumps(manifest | {"prompt_version": other}))
    with pytest.raises(PagefaultError, match=f"and .*data has {other}. Prepare it again"):
        run("train", "--from-adapter", tiny_adapter, "--data", data, "--out", "next")


def test_an_experiment_leaves_the_default_alone_and_is_compared_with_it(
    tiny_model, tiny_adapter, locker_examples
):
    registry.offer(tiny_adapter)
    run("train", "--model", tiny_model, "--data", locker_examples, "--out", "try", "--steps", 2)
    assert registry.default_adapter() == tiny_adapter
    assert "try  (not the default: it is not calibrated)" in run("adapters", "list").stdout

    compare = ["adapters", "compare", tiny_adapter, "try", "--data", locker_examples, "--limit", 1]
    report = json.loads(run(*compare, "--json").stdout)
    trained, tried = report["adapters"]
    assert report["prompts"][0].endswith(GYM)
    assert trained["replies"] == report["wanted"] == ["5821"] != tried["replies"]
    assert trained["losses"][-1][1] < tried["losses"][-1][1]
    table = run(*compare, "--ask", "[/b] Hello", "--embedder", "none").stdout
    assert all(shown in table for shown in ("▁▁", "Wanted: 5821", "[/b] Hello"))
