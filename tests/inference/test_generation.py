import json
import shutil
from dataclasses import replace

import mlx.core as mx
import mlx_lm
import pytest
from lockers import GYM, LIMITS, POOL, prompt
from mlx_lm.generate import generate_step

from pagefault.inference import hub
from pagefault.inference.adapters import MANIFEST, WEIGHTS, load_tensors, save_tensors
from pagefault.inference.generation import LocalModel
from pagefault.inference.preset import choose_preset
from pagefault.inference.profiles import move_threshold
from pagefault.kernel import PagefaultError


def text_of(model, messages):
    return "".join(model.reply(messages).pieces)


def test_the_small_model_still_speaks_after_quantizing():
    model = replace(LocalModel.open(choose_preset("small").model), max_tokens=16)
    assert "Paris" in text_of(model, [{"role": "user", "content": "What is the capital of France?"}])


def test_generation_equals_stock_mlx_lm(tiny_model):
    ours = replace(LocalModel.open(tiny_model), max_tokens=12)
    stock, _ = mlx_lm.load(tiny_model)
    for network in (stock, ours.decoder.network):
        network.set_dtype(mx.float32)
    tokens = ours.format.encode_prompt(prompt(GYM))
    wanted = [token for token, _ in generate_step(mx.array(tokens), stock, max_tokens=12)]
    assert text_of(ours, prompt(GYM)) == ours.format.decode(wanted).rstrip("\ufffd")


def test_the_threshold_decides_whether_to_fault(tiny_adapter):
    model = LocalModel.open(adapter=tiny_adapter)
    assert model.limits == LIMITS
    low, high = (model.reply(prompt(question)).fault_probability for question in (GYM, POOL))
    assert low < 0.5 < high
    assert text_of(replace(model, threshold=low / 2), prompt(GYM)).startswith("CONTEXT_NEEDED:")
    assert not text_of(replace(model, threshold=2.0, max_tokens=4), prompt(POOL)).startswith("CON")
    assert model.with_caution(1).threshold < 0.5 < model.with_caution(-1).threshold


@pytest.mark.parametrize("changes", [{}, {"threshold": None, "max_tokens": 3}, {"activated": True}])
def test_a_batch_gives_the_replies_of_one_at_a_time(tiny_adapter, changes):
    model = replace(LocalModel.open(adapter=tiny_adapter), **{"max_tokens": 12} | changes)
    prompts = [
        prompt(GYM),
        prompt(POOL),
        [{"role": "user", "content": "Hi"}],
        prompt(f"{GYM} " * 9),
        prompt(GYM),
    ]

    def read(replies):
        return [
            ("".join(r.pieces), r.finish(), pytest.approx(r.fault_probability, abs=1e-3)) for r in replies
        ]

    wanted = read(map(model.reply, prompts))
    assert len({text for text, _, _ in wanted}) > 1
    assert read(model.replies(prompts)) == wanted
    assert read(model.replies(prompts[::-1])) == wanted[::-1]


def test_a_batch_reads_again_only_what_the_last_one_did_not(tiny_model):
    model = replace(LocalModel.open(tiny_model), max_tokens=2)
    chats = [[{"role": "user", "content": f"{n} lockers " * 40}] for n in range(3)]
    model.replies(chats)
    before = [lane.computed for lane in model.lanes]
    model.replies([[{"role": "user", "content": chat[0]["content"] + "more"}] for chat in chats])
    assert all(lane.computed - done < 20 < done for lane, done in zip(model.lanes[:3], before, strict=True))


def test_caution_moves_the_threshold_in_log_odds():
    assert move_threshold(None, 0) is None
    assert move_threshold(0.5, 1) == pytest.approx(0.2689, abs=1e-4)
    assert move_threshold(move_threshold(0.3, 2), -2) == pytest.approx(0.3)
    with pytest.raises(PagefaultError, match="Caution"):
        move_threshold(0.5, float("nan"))


def drop_a_tensor(folder):
    weights, _ = load_tensors(folder / WEIGHTS)
    weights.popitem()
    save_tensors(folder / WEIGHTS, weights)


def cut_weights(folder):
    (folder / WEIGHTS).write_bytes((folder / WEIGHTS).read_bytes()[:-100])


def edit(**changes):
    return lambda folder: (folder / MANIFEST).write_text(
        json.dumps(json.loads((folder / MANIFEST).read_text()) | changes)
    )


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (drop_a_tensor, "lacks 1 of its tensors"),
        (cut_weights, "cut short"),
        (lambda folder: (folder / WEIGHTS).unlink(), "is missing"),
        (lambda folder: (folder / MANIFEST).unlink(), "not a finished adapter"),
        (lambda folder: (folder / MANIFEST).write_text("{"), "not valid JSON"),
        (edit(base_model="another/model"), "trained on another/model"),
        (edit(lora={"layers": 2, "rank": 4, "scale": 2}), "does not fit"),
        (edit(prompt_version=0), "prompt version 0"),
        (edit(format_version=2), "Upgrade pagefault"),
        (edit(steps="many"), "steps: Input should be a valid integer"),
    ],
)
def test_a_damaged_adapter_is_refused(tiny_model, tiny_adapter, tmp_path, damage, complaint):
    folder = shutil.copytree(tiny_adapter, tmp_path / "adapter")
    damage(folder)
    with pytest.raises(PagefaultError, match=complaint):
        LocalModel.open(tiny_model, folder)


@pytest.mark.parametrize("file", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_damaged_model_is_refused(tiny_model, tmp_path, file):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / file).write_bytes((folder / file).read_bytes()[:-50])
    with pytest.raises(PagefaultError, match="cannot be loaded"):
        LocalModel.open(str(folder))


def test_an_unknown_model_gets_one_line(monkeypatch):
    def not_found(name):
        raise OSError("404 Client Error.\nAnd a long explanation")

    monkeypatch.setattr(hub, "model_info", not_found)
    with pytest.raises(PagefaultError, match=r"^Model 'no/such' .* downloaded: 404 Client Error\.$"):
        LocalModel.open("no/such")
