import mlx.core as mx
import pytest
from lockers import tiny_settings
from tiny import save_model

from pagefault.inference import linux
from pagefault.inference.adapters import Lora
from pagefault.inference.hardware import GB, Machine
from pagefault.training.examples import Branch, SharedWindow
from pagefault.training.plan import LLAMA_8B, MemoryPlan, ModelShape, memory_parts
from pagefault.training.trainer import Trainer


def without_scores(q, k, v, **_):
    """Like Metal's fused attention it keeps q, k and v, where the CPU's keeps the scores too."""
    return q * mx.repeat((k * v)[:, :, -q.shape[2] :], q.shape[1] // k.shape[1], axis=1)


@pytest.mark.skipif(mx.metal.is_available(), reason="`doctor --self-test` measures the real kernels")
@pytest.mark.parametrize("recompute", [False, True])
@pytest.mark.parametrize(("width", "mlp", "layers", "tokens"), [(128, 448, 5, 400), (64, 192, 9, 700)])
def test_the_plan_for_a_mac_matches_the_measured_peak(
    tmp_path, monkeypatch, width, mlp, layers, tokens, recompute
):
    monkeypatch.setattr(linux, "ACTIVE", False)
    monkeypatch.setattr(linux, "attention", without_scores)
    shape = {
        "hidden_size": width,
        "intermediate_size": mlp,
        "num_hidden_layers": layers,
        "head_dim": width // 4,
    }
    model = save_model(tmp_path / "model", bits=None, dtype=mx.float16, **shape)
    settings = tiny_settings(model, bits=16, lora=Lora(layers, 2, 2.0), recompute=recompute)
    trainer = Trainer(settings, 9)
    mx.eval(trainer.network.parameters())
    mx.synchronize()
    before = mx.get_active_memory()
    mx.reset_peak_memory()

    mx.eval(trainer.objective.gradients(SharedWindow([3] * (tokens - 20), [Branch([3] * 12, [4] * 9)])))

    parts = memory_parts(ModelShape.of(model), settings, tokens, metal=True)
    planned = sum(size for name, size in parts.items() if "backward" in name)
    assert (mx.get_peak_memory() - before) / planned == pytest.approx(1, abs=0.15)


def test_only_the_windows_that_need_it_are_recomputed_or_split():
    plan = MemoryPlan(
        LLAMA_8B, tiny_settings("any", lora=Lora(16, 16, 2.0), recompute=None), Machine("M4", 24 * GB, True)
    )
    short, long, crowded = (
        SharedWindow([0] * prefix, [Branch([n] * 40, [0] * 30) for n in range(questions)])
        for prefix, questions in ((800, 10), (4000, 10), (4000, 200))
    )
    assert [plan.recomputes(window) for window in (short, long)] == [False, True]
    assert list(plan.passes(long)) == [long]
    parts = list(plan.passes(crowded))
    assert len(parts) > 1
    assert [branch for part in parts for branch in part.branches] == crowded.branches
