import math
import random

import mlx.core as mx
import mlx.nn as nn
import pytest
from lockers import tiny_settings
from mlx.utils import tree_flatten, tree_map
from mlx_lm.models.cache import make_prompt_cache
from mlx_lm.utils import load_model
from tiny import save_model

from pagefault.inference import linux
from pagefault.inference.adapters import Lora, add_lora, lora_weights
from pagefault.training.examples import Branch, SharedWindow
from pagefault.training.trainer import Trainer

MARKER = 9


def some_window(kinds=("answer", "fault", "general", "answer")):
    rng = random.Random(0)

    def tokens(count):
        return [rng.randrange(10, 400) for _ in range(count)]

    sizes = zip(kinds, (1, 7, 4, 110), (3, 4, 5, 1), strict=False)
    branches = [Branch(tokens(q), [MARKER] * (kind == "fault") + tokens(r), kind) for kind, q, r in sizes]
    return SharedWindow(tokens(130), branches)


def plain_loss(model, base, window, settings):
    """One example at a time through the stock model, with logits everywhere."""
    total = 0
    for branch in window.branches:
        inputs = mx.array([window.prefix + branch.question + branch.reply[:-1]])
        cache, frozen = make_prompt_cache(model), window.last_turn * (settings.method == "alora")
        if frozen:
            base(inputs[:, :frozen], cache=cache)
        log_p = nn.log_softmax(model(inputs[:, frozen:], cache=cache)[0, -len(branch.reply) :])
        if branch.kind == "general":
            targets = mx.softmax(base(inputs)[0, -len(branch.reply) :], axis=-1)
        else:
            targets = mx.eye(log_p.shape[1])[mx.array(branch.reply)]
        reply, fault = -(targets * log_p).sum(axis=1).mean(), mx.exp(log_p[0, MARKER])
        if branch.kind == "fault":
            total += settings.topic_weight * reply - settings.decision_weight * mx.log(fault)
        else:
            total += reply - settings.decision_weight * mx.log(1 - fault)
    return total


def stock_model(folder):
    model, _ = load_model(folder)
    model.set_dtype(mx.float32)
    model.freeze()
    return model


@pytest.mark.parametrize(
    ("model", "changes", "shortcuts"),
    [
        ({"bits": 4}, {}, True),
        ({"bits": 4}, {}, False),
        ({"bits": 4}, {"method": "alora"}, True),
        ({"bits": 4}, {"method": "alora", "recompute": True}, False),
        ({"bits": 4}, {"recompute": True, "lora": Lora(3, 4, 2.0)}, True),
        ({"bits": 4, "tied": True}, {"recompute": True}, True),
        ({"bits": 4, "tied": True}, {"recompute": True}, "integers"),
        ({"bits": 4}, {"method": "alora"}, "integers"),
        ({"bits": 4, "model_type": "smollm3", "no_rope_layer_interval": 2, "tied": True}, {}, True),
        ({"bits": 4, "model_type": "smollm3", "no_rope_layer_interval": 3}, {"method": "alora"}, False),
        ({"bits": None, "model_type": "mistral"}, {"bits": 16, "lora": Lora(1, 4, 2.0)}, True),
        ({"bits": 8, "model_type": "qwen2", "tied": True}, {"decision_weight": 2.0}, True),
        ({"bits": 4, "model_type": "qwen3"}, {}, True),
        ({"bits": 4, "head_dim": 64}, {}, False),  # Metal fuses attention only at real head sizes.
        ({"bits": 4, "head_dim": 128}, {"recompute": True}, False),
    ],
)
@pytest.mark.parametrize("questions", [1, 4])
def test_shared_prefix_equals_plain_training(tmp_path, monkeypatch, model, changes, shortcuts, questions):
    monkeypatch.setattr(linux, "ACTIVE", linux.ACTIVE and bool(shortcuts))
    rounded = linux.ACTIVE and shortcuts == "integers"  # Each product is then good to about 2%.
    if rounded:
        monkeypatch.setattr(linux, "_DENSE_LIMIT", 0)
    folder = tmp_path / "model"
    settings = tiny_settings(save_model(folder, dtype=mx.float32, **model), **changes)
    trainer, plain = Trainer(settings, MARKER), stock_model(folder)
    add_lora(plain, settings.lora)
    # B starts at zero, which would hide every gradient of A.
    weights = tree_map(lambda w: 0.05 * mx.random.normal(w.shape), plain.trainable_parameters())
    trainer.network.update(weights)
    plain.update(weights)
    window = some_window()
    window = SharedWindow(
        window.prefix, window.branches[:questions], last_turn=130 if questions == 1 else 120
    )

    loss, gradients = trainer.objective.gradients(window)
    base = stock_model(folder)
    wanted_loss, wanted = nn.value_and_grad(plain, lambda: plain_loss(plain, base, window, settings))()

    assert trainer.objective.shares_prefix
    assert float(loss) == pytest.approx(float(wanted_loss), rel=1e-2 if rounded else 1e-4)
    gradients, wanted = dict(tree_flatten(gradients)), dict(tree_flatten(wanted))
    assert gradients.keys() == wanted.keys()
    for name, gradient in wanted.items():
        error = float(mx.linalg.norm(gradients[name] - gradient) / mx.linalg.norm(gradient))
        assert error < (0.1 if rounded else 1e-3), name


def test_a_non_finite_step_is_not_applied(tiny_model):
    trainer = Trainer(tiny_settings(tiny_model), MARKER)
    trainer.network.model.norm.weight *= mx.inf
    before = tree_flatten(trainer.network.trainable_parameters())

    assert math.isnan(trainer.step([some_window()], 0.1))

    after = dict(tree_flatten(trainer.network.trainable_parameters()))
    assert all(mx.array_equal(after[name], weight) for name, weight in before)
    assert trainer.optimizer.step == 0


def test_a_short_branch_stays_out_of_metals_decoding_kernel(tiny_model, monkeypatch):
    fused, lengths = mx.fast.scaled_dot_product_attention, set()

    def spy(q, *arguments, **options):
        lengths.add(q.shape[2])
        return fused(q, *arguments, **options)

    monkeypatch.setattr(linux, "ACTIVE", False)
    monkeypatch.setattr(mx.fast, "scaled_dot_product_attention", spy)
    branches = [Branch([11] * length, [12]) for length in (1, 8, 9)]
    Trainer(tiny_settings(tiny_model), MARKER).objective.gradients(SharedWindow([10] * 8, branches))
    assert lengths == {9}


@pytest.mark.parametrize("dtype", [mx.float16, mx.bfloat16])
def test_mixed_precision_gives_the_gradients_of_float32(tmp_path, monkeypatch, dtype):
    monkeypatch.setattr(linux, "ACTIVE", False)
    settings = tiny_settings(save_model(tmp_path / "model", dtype=dtype))
    half, full = Trainer(settings, MARKER), Trainer(settings, MARKER)
    full.network.set_dtype(mx.float32)
    # B is this small after a first step, and A's gradient must not underflow.
    weights = {name: 1e-5 * mx.random.normal(w.shape) for name, w in lora_weights(full.network).items()}
    gradients = []
    for trainer in (half, full):
        trainer.network.load_weights([(n, w) for n, w in weights.items() if n.endswith("b")], strict=False)
        gradients.append(dict(tree_flatten(trainer.objective.gradients(some_window(["answer", "fault"]))[1])))
    for name, wanted in gradients[1].items():
        assert gradients[0][name].dtype == mx.float32
        assert float(mx.linalg.norm(gradients[0][name] - wanted) / mx.linalg.norm(wanted)) < 0.1, name
