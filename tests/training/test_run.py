import errno
import json
import shutil
from dataclasses import replace
from itertools import count

import mlx.core as mx
import mlx_lm
import pytest
from lockers import GYM, POOL, prompt, tiny_settings
from tiny import save_model

from pagefault.inference import linux
from pagefault.inference.adapters import WEIGHTS, is_finished, load_tensors, read_manifest
from pagefault.inference.generation import LocalModel
from pagefault.kernel import PagefaultError
from pagefault.training import run
from pagefault.training.checkpoints import Checkpoints, load_checkpoint
from pagefault.training.examples import Examples
from pagefault.training.export.source import open_source
from pagefault.training.metrics import MetricsLog
from pagefault.training.run import Job, train
from pagefault.training.schedule import Schedule
from pagefault.training.trainer import Trainer


@pytest.fixture
def job(tiny_model, locker_examples, tmp_path):
    (tmp_path / "out").mkdir()
    return Job(locker_examples, tmp_path / "out", tiny_settings(tiny_model, steps=6, save_every=2))


def changed(job, **changes):
    return replace(job, settings=replace(job.settings, **changes))


def after_steps(steps):
    calls = count(1)
    return lambda: next(calls) >= steps


def test_the_adapter_learns_to_answer_and_to_fault(tiny_adapter):
    model = LocalModel.open(adapter=tiny_adapter)
    assert "".join(model.reply(prompt(GYM, day=500)).pieces) == "5821"
    assert "".join(model.reply(prompt(POOL, day=500)).pieces) == "CONTEXT_NEEDED: swim"
    assert {"README.md", "metrics.jsonl", "metrics.svg"} <= {file.name for file in tiny_adapter.iterdir()}


def test_stock_mlx_lm_loads_the_adapter(tiny_model, tiny_adapter):
    ours = LocalModel.open(adapter=tiny_adapter)
    stock, _ = mlx_lm.load(tiny_model, adapter_path=str(tiny_adapter))
    for model in (stock, ours.decoder.network):
        model.set_dtype(mx.float32)
    tokens = ours.format.encode_prompt(prompt(GYM))
    assert mx.allclose(stock(mx.array([tokens]))[0, -1], ours.decoder.logits(tokens), atol=2e-3)


def test_an_activated_lora_runs_as_it_was_trained_and_nowhere_else(job, tmp_path):
    job = changed(job, method="alora", model=save_model(tmp_path / "model", dtype=mx.float32))
    train(job)
    model = LocalModel.open(adapter=job.out)
    trainer = Trainer(job.settings, model.format.marker[0])
    trainer.network.update(model.decoder.network.trainable_parameters())
    valid = Examples(job.data / "valid.jsonl", model.format, 512)
    trained = trainer.objective.scores(valid[0]).fault_probability.tolist()

    messages = prompt(GYM, day=9)
    # The same tokens are in the cache first, but with the adapter acting from another place.
    model.reply([*messages, {"role": "assistant", "content": "5821"}, messages[-1]])
    model.decoder.restore(model.decoder.snapshot(2**20))
    served = [model.reply(prompt(question, day=9)).fault_probability for question in (GYM, POOL)]
    everywhere = replace(model, activated=False).reply(messages).fault_probability

    assert served == pytest.approx(trained, rel=1e-3)
    assert everywhere != pytest.approx(trained[0], rel=1e-2)
    with pytest.raises(RuntimeError, match=WEIGHTS):
        mlx_lm.load(job.settings.model, adapter_path=str(job.out))
    with pytest.raises(PagefaultError, match="activated LoRA"):
        open_source(job.out)


def test_the_code_that_a_mac_runs_trains_and_answers(job, monkeypatch):
    monkeypatch.setattr(linux, "ACTIVE", False)
    train(changed(job, steps=4, recompute=True))
    losses = [row["loss"] for row in MetricsLog(job.out).rows() if "loss" in row]
    assert losses[-1] < losses[0]
    model = replace(LocalModel.open(adapter=job.out), threshold=0.0)
    assert model.decoder.network.model.norm.weight.dtype == mx.bfloat16
    assert "".join(model.reply(prompt(POOL)).pieces).startswith("CONTEXT_NEEDED:")


def test_a_stopped_run_ends_with_the_weights_of_an_unbroken_one(job, tmp_path):
    unbroken = replace(job, out=tmp_path / "unbroken")
    train(unbroken)

    assert not train(job, stop=after_steps(3))["finished"]
    assert not is_finished(job.out)
    assert train(job)["resumed_from"] == 3

    wanted, weights = load_tensors(unbroken.out / WEIGHTS)[0], load_tensors(job.out / WEIGHTS)[0]
    assert all(mx.array_equal(weights[name], wanted[name]) for name in wanted)
    assert [row["step"] for row in MetricsLog(job.out).rows() if row["event"] == "step"] == [1, 2, 3, 4, 5, 6]
    kept = sorted(file.stem for file in (job.out / "checkpoints").iterdir())
    assert kept == ["best", "step-0000004", "step-0000006"]


def test_changed_settings_or_data_are_refused_by_name(job, tmp_path):
    train(job, stop=after_steps(1))
    with pytest.raises(PagefaultError, match=r"learning_rate was 0\.01 and is now 0\.5"):
        train(changed(job, learning_rate=0.5))
    data = shutil.copytree(job.data, tmp_path / "data")
    (data / "train.jsonl").write_text((data / "valid.jsonl").read_text())
    with pytest.raises(PagefaultError, match="data was"):
        train(replace(job, data=data))


def test_an_adapter_from_elsewhere_is_not_overwritten(job):
    (job.out / WEIGHTS).write_bytes(b"precious")
    with pytest.raises(PagefaultError, match="already holds an adapter"):
        train(job)
    assert (job.out / WEIGHTS).read_bytes() == b"precious"


def test_a_full_disk_leaves_the_last_checkpoint_whole(job, monkeypatch):
    train(job, stop=after_steps(2))
    checkpoints = Checkpoints(job.out / "checkpoints")

    def fill_disk(file, *_):
        file.write(b"half a checkpoint")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(mx, "save_safetensors", fill_disk)
    with pytest.raises(OSError, match="No space"):
        train(job)
    assert [file.name for file in checkpoints.folder.iterdir()] == ["step-0000002.safetensors"]
    assert load_checkpoint(checkpoints.latest()).position.step == 2


def test_hours_follow_the_clock_when_the_machine_slows_down(job, monkeypatch):
    clock = [0.0]

    def throttle(event):
        if event["event"] == "step":
            clock[0] += 300 if event["step"] <= 4 else 600

    monkeypatch.setattr(run.time, "monotonic", lambda: clock[0])
    result = train(changed(job, steps=None, epochs=100, hours=1.0), throttle)

    assert (result["finished"], result["steps"], result["seconds"]) == (True, 8, 3600)
    rates = [row["learning_rate"] for row in MetricsLog(job.out).rows() if row["event"] == "step"]
    assert rates[-1] == pytest.approx(job.settings.learning_rate / 6)
    assert is_finished(job.out)


def test_after_several_passes_the_best_on_validation_is_kept(job, monkeypatch):
    losses = iter([2.0, 1.0, 3.0])
    monkeypatch.setattr(run.Trainer, "validate", lambda *_: {"valid_loss": next(losses)})
    train(changed(job, steps=12, validations=3))
    assert read_manifest(job.out).steps == 8


def test_each_pass_sees_every_window_once_in_a_new_order():
    schedule = Schedule(tiny_settings("any", windows_per_step=3), windows=12)
    first, second = ([w for step in steps for w in schedule.batch(step)] for steps in (range(4), range(4, 8)))
    assert sorted(first) == sorted(second) == list(range(12))
    assert first != second


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("\n", "holds no examples"),
        ('{"messages": [{"role": "user"', "line 1 is cut short"),
        ("[1]", "line 1 needs `messages`"),
        ('\n{"messages": [{"role": "user", "content": "Hi"}]}', "line 2 needs `messages`"),
        (
            json.dumps({"messages": [*prompt("so " * 600), {"role": "assistant", "content": "x"}]}),
            "max_tokens is 512",
        ),
    ],
)
def test_bad_examples_are_refused(job, tmp_path, text, complaint):
    data = shutil.copytree(job.data, tmp_path / "data")
    (data / "train.jsonl").write_text(text)
    with pytest.raises(PagefaultError, match=complaint):
        train(replace(job, data=data))


def test_examples_saved_on_windows_are_the_same_data(job, tmp_path):
    train(job, stop=after_steps(1))
    data = shutil.copytree(job.data, tmp_path / "data")
    text = (data / "train.jsonl").read_text().replace("\n", "\r\n\r\n")
    (data / "train.jsonl").write_bytes(text.encode("utf-16"))
    assert train(replace(job, data=data))["resumed_from"] == 1
