"""Models that the shared-prefix pass does not know take the plain path."""

from dataclasses import replace

import mlx.core as mx
import mlx_lm
import pytest
from lockers import GYM, POOL, prompt, tiny_settings
from mlx.utils import tree_flatten, tree_map
from mlx_lm.generate import generate_step
from tiny import save_model

from pagefault.inference import linux
from pagefault.inference.adapters import Lora, adapter_off, lora_weights
from pagefault.inference.generation import LocalModel
from pagefault.kernel import PagefaultError
from pagefault.training import loss
from pagefault.training.examples import Branch, SharedWindow
from pagefault.training.metrics import MetricsLog
from pagefault.training.plan import plan
from pagefault.training.run import Job, train
from pagefault.training.trainer import Trainer

ARCHITECTURES = {
    "gemma3_text": {"sliding_window": 32, "sliding_window_pattern": 2, "query_pre_attn_scalar": 16},
    "phi3": {},
    "mixtral": {"num_local_experts": 4, "num_experts_per_tok": 2},
    "qwen3_moe": {
        "num_experts": 4,
        "num_experts_per_tok": 2,
        "decoder_sparse_step": 1,
        "mlp_only_layers": [],
        "moe_intermediate_size": 64,
        "norm_topk_prob": True,
    },
}
WINDOW = SharedWindow([20, 21, 22], [Branch([30], [9, 31]), Branch([32] * 9, [33, 34], "general")])


def save(folder, architecture):
    return save_model(
        folder, model_type=architecture, dtype=mx.float32, **ARCHITECTURES.get(architecture, {})
    )


def gradients_of(trainer):
    """With the same weights each time. B starts at zero, which would hide every gradient of A."""
    mx.random.seed(1)
    weights = sorted(lora_weights(trainer.network).items())
    trainer.network.load_weights(
        [(name, 0.05 * mx.random.normal(w.shape)) for name, w in weights], strict=False
    )
    parts = [trainer.objective.gradients(part)[1] for part in trainer.objective.passes([WINDOW])]
    return dict(tree_flatten(tree_map(lambda *each: sum(each), *parts)))


def assert_alike(found, wanted):
    assert found.keys() == wanted.keys()
    for name, gradient in wanted.items():
        assert float(mx.linalg.norm(found[name] - gradient)) < 1e-3 * float(mx.linalg.norm(gradient)), name


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_it_trains_chats_and_gives_stock_mlx_lm_the_same_logits(tmp_path, locker_examples, architecture):
    base, out = save(tmp_path / "model", architecture), tmp_path / "out"
    train(Job(locker_examples, out, plan(tiny_settings(base, steps=4, validations=0))))
    losses = [loss for _, loss in MetricsLog(out).curve("loss")]
    assert losses[-1] < losses[0]

    ours = replace(LocalModel.open(adapter=out), threshold=None, max_tokens=6)
    stock, _ = mlx_lm.load(base, adapter_path=str(out))
    tokens = ours.format.encode_prompt(prompt(GYM))
    logits = ours.decoder.logits(tokens)
    assert mx.allclose(stock(mx.array([tokens]))[0, -1], logits, atol=2e-3)
    with adapter_off(ours.decoder.network):
        untuned = ours.decoder.network(mx.array([tokens]))[0, -1]
    assert mx.allclose(mlx_lm.load(base)[0](mx.array([tokens]))[0, -1], untuned, atol=2e-3)
    assert not mx.allclose(untuned, logits, atol=0.1)

    # Another question rewinds the cache, which a sliding window cannot do in place.
    steps = generate_step(mx.array(ours.format.encode_prompt(prompt(POOL))), stock, max_tokens=6)
    wanted = []
    for token, _ in steps:
        if token in ours.format.stop_tokens:
            break
        wanted.append(token)
    assert "".join(ours.reply(prompt(POOL)).pieces) == "".join(ours.format.stream(wanted))


def test_the_plain_path_equals_the_shared_one(tmp_path, monkeypatch):
    monkeypatch.setattr(linux, "ACTIVE", False)
    settings = tiny_settings(save(tmp_path / "model", "llama"))
    shared = gradients_of(Trainer(settings, 9))
    monkeypatch.setattr(loss, "is_plain_decoder", lambda _: False)
    fused, lengths = mx.fast.scaled_dot_product_attention, []

    def spy(q, *arguments, **options):
        lengths.append(q.shape[2])
        return fused(q, *arguments, **options)

    monkeypatch.setattr(mx.fast, "scaled_dot_product_attention", spy)
    assert_alike(gradients_of(Trainer(settings, 9)), shared)
    assert min(lengths) == 9  # Metal has no backward pass for fewer.


@pytest.mark.parametrize("architecture", ["gemma3_text", "mixtral"])
def test_recomputing_changes_no_gradient(tmp_path, architecture):
    settings = tiny_settings(save(tmp_path / "model", architecture))
    assert_alike(
        gradients_of(Trainer(replace(settings, recompute=True), 9)), gradients_of(Trainer(settings, 9))
    )


def test_only_the_named_maps_are_adapted(tiny_model):
    def adapted(*keys):
        return gradients_of(Trainer(tiny_settings(tiny_model, lora=Lora(1, 4, 2.0, keys)), 9))

    gradients = adapted("self_attn.v_proj", "lm_head")
    assert {name.rpartition(".")[0] for name in gradients} == {"model.layers.2.self_attn.v_proj", "lm_head"}
    assert all(gradient.any() for gradient in gradients.values())
    with pytest.raises(PagefaultError, match="no layers called v_proj"):
        adapted("v_proj")
