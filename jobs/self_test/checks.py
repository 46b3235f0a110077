"""Each check takes a scratch folder, and returns how far it is from the plain computation."""

import json
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import mlx.core as mx
import mlx.nn as nn
from mlx.utils import tree_flatten, tree_map
from mlx_lm.models.cache import make_prompt_cache

from ...inference.adapters import Lora, adapter_off, add_lora
from ...inference.decoder import Decoder
from ...inference.generation import LocalModel
from ...inference.loading import Network, load_network, open_network
from ...inference.sampling import Sampling
from ...kernel import Kernel, Memory
from ...kernel.files import write_text
from ...kernel.prompt import Message
from ...training.examples import Branch, SharedWindow
from ...training.plain import traced
from ...training.plan import ModelShape, memory_parts
from ...training.rehearsal import power_warning
from ...training.run import Job
from ...training.settings import Hyperparameters
from ...training.supervisor import keep_awake, supervise
from ...training.trainer import Trainer
from .models import save_model

# A wrong kernel is off by about 1. Rounding to bfloat16's 8 bits, layer after layer, gives a few hundredths.
_ROUNDING = 0.1
_NO_FUSED_BACKWARD = "MLX_SDPA_VJP_FALLBACK=1"
_GEMMA: dict[str, Any] = {"model_type": "gemma3_text", "sliding_window": 16, "sliding_window_pattern": 2}
# Every expert takes every token, so that rounding cannot change the routing.
_EXPERTS: dict[str, Any] = {"model_type": "mixtral", "num_local_experts": 2, "num_experts_per_tok": 2}


@dataclass(frozen=True)
class Gap:
    found: float
    limit: float


def all_checks() -> dict[str, Callable[[Path], Gap]]:
    checks: dict[str, Callable[[Path], Gap]] = {}
    for name, dtype, head in (("float16", mx.float16, 128), ("bfloat16", mx.bfloat16, 64)):
        kind, gradients = f"{name}, head size {head}", partial(_gradients, dtype=dtype, head_dim=head)
        checks |= {
            f"gradients, {kind}": gradients,
            f"gradients with recomputation, {kind}": partial(gradients, recompute=True),
            f"gradients of an activated LoRA, {kind}": partial(gradients, method="alora"),
            f"logits from the cache, {kind}": partial(_decoding, dtype=dtype, head_dim=head),
        }
    return checks | {
        # Metal's attention backward works in tiles of 1,024 tokens. A CPU has none, and is slow.
        f"gradients over several tiles (if this fails, set {_NO_FUSED_BACKWARD})": partial(
            _gradients,
            dtype=mx.float16,
            prefix=2150 if mx.metal.is_available() else 130,
            num_attention_heads=4,
            num_key_value_heads=2,
        ),
        # In bfloat16, rounding alone takes its gradients to the limit.
        "gradients of Gemma 3": partial(_gradients, dtype=mx.float16, recompute=True, **_GEMMA),
        "gradients of a mixture of experts": partial(
            _gradients, dtype=mx.bfloat16, recompute=True, **_EXPERTS
        ),
        "peak memory over the plan's": partial(_memory, recompute=False),
        "peak memory over the plan's, with recomputation": partial(_memory, recompute=True),
        "wrong replies after training in a child process": _whole_run,
        "memories lost by a store": _store,
    }


def _gradients(
    folder: Path,
    dtype: mx.Dtype,
    method: Any = "lora",
    recompute: bool = False,
    prefix: int = 70,
    **config: Any,
) -> Gap:
    """Branches on either side of the length at which Metal changes kernels."""
    settings = _settings(save_model(folder, dtype, **config), method=method, recompute=recompute)
    branches = [Branch(_tokens(asked), _tokens(said)) for asked, said in ((1, 1), (5, 4), (5, 5), (20, 14))]
    window = SharedWindow(_tokens(prefix), branches, last_turn=prefix - 10)
    trainer = Trainer(settings, None)
    # B starts at zero, which would hide every gradient of A.
    weights = tree_map(lambda w: 0.02 * mx.random.normal(w.shape), trainer.network.trainable_parameters())
    trainer.network.update(weights)
    parts = [trainer.objective.gradients(part)[1] for part in trainer.objective.passes([window])]
    found = tree_map(lambda *each: sum(each), *parts)
    mx.eval(found)

    with mx.stream(mx.cpu):
        plain = _float32(settings.model)
        add_lora(plain, settings.lora)
        plain.update(weights)
        frozen = window.last_turn if method == "alora" else 0
        wanted = dict(
            tree_flatten(nn.value_and_grad(plain, partial(_plain_loss, plain, window, frozen))()[1])
        )
        return _worst([(gradient, wanted[name]) for name, gradient in dict(tree_flatten(found)).items()])


def _plain_loss(network: Network, window: SharedWindow, frozen: int) -> mx.array:
    total = mx.array(0.0)
    for branch in window.branches:
        tokens, cache = mx.array([window.prefix + branch.question + branch.reply[:-1]]), None
        if frozen:
            with adapter_off(network):
                network(tokens[:, :frozen], cache=(cache := make_prompt_cache(network)))
        logits = network(traced(tokens[:, frozen:], network), cache=cache)[0, -len(branch.reply) :]
        total += nn.losses.cross_entropy(logits, mx.array(branch.reply)).sum()
    return total


def _decoding(folder: Path, dtype: mx.Dtype, **config: Any) -> Gap:
    """One token, a draft's worth and a chunk, then a rewind and a restored cache. Metal splits long ones."""
    model, tokens = save_model(folder, dtype, **config), _tokens(4200 if mx.metal.is_available() else 200)
    decoder = Decoder(load_network(model, 4))
    lengths = [30, 31, 39, 49, len(tokens) - 1, len(tokens), 100]
    found = [decoder.logits(tokens[:length]) for length in lengths]
    decoder.restore(decoder.snapshot(2**30))
    found.append(decoder.logits(tokens[:101]))
    with mx.stream(mx.cpu):
        wanted = _float32(model)(mx.array([tokens]))[0]
        return _worst([(logits, wanted[n - 1]) for logits, n in zip(found, [*lengths, 101], strict=True)])


def _memory(folder: Path, recompute: bool) -> Gap:
    """The CPU is too slow for a large shape, and at a small one its attention scores weigh little."""
    width, tokens = (1024, 2048) if mx.metal.is_available() else (128, 160)
    shape = {"hidden_size": width, "intermediate_size": width * 7 // 2, "num_hidden_layers": 6}
    model = save_model(folder, mx.float16, **shape, head_dim=128, num_attention_heads=width // 128)
    settings = _settings(model, lora=Lora(6, 4, 2.0), recompute=recompute)
    mx.synchronize()
    before = mx.get_active_memory()
    trainer = Trainer(settings, 0)
    mx.reset_peak_memory()
    trainer.step([SharedWindow(_tokens(tokens - 20), [Branch(_tokens(12), _tokens(9))])], 1e-4)
    planned = sum(memory_parts(ModelShape.of(model), settings, tokens, metal=True).values())
    return Gap((mx.get_peak_memory() - before) / planned, 1.25)


def _whole_run(folder: Path) -> Gap:
    """Train, save, load and reply, on a thread as the daemon does."""
    keep_awake()
    power_warning()
    question, reply = Message(role="user", content="Say it."), "one, two, one, two."
    write_text(folder / "rows.jsonl", json.dumps({"prompt": question["content"], "completion": reply}))
    settings = _settings(save_model(folder / "model", mx.bfloat16), lora=Lora(3, 8, 2.0), steps=100)
    supervise(Job(folder / "rows.jsonl", folder / "adapter", settings), lambda event: None)

    def ask() -> list[str]:
        try:
            model = replace(LocalModel.open(adapter=folder / "adapter"), max_tokens=40)
            models = model, replace(model, sampling=Sampling(temperature=0.02, top_p=0.5, seed=0))
            return ["".join(each.reply([question]).pieces) for each in models]
        finally:
            mx.clear_streams()

    with ThreadPoolExecutor(1) as thread:
        return Gap(sum(text != reply for text in thread.submit(ask).result()), 0)


def _store(folder: Path) -> Gap:
    """macOS needs another call than Linux to flush a write to the disk."""
    with Kernel.open(folder / "memory.db", embedder=None) as kernel:
        kernel.add([Memory("My locker is 4417.")])
    with Kernel.open(folder / "memory.db", embedder=None) as kernel:
        return Gap("4417" not in kernel.page("What is my locker?").text, 0)


def _settings(model: str, **changes: Any) -> Hyperparameters:
    return replace(Hyperparameters(model, 4, Lora(2, 4, 2.0), learning_rate=1e-2, max_tokens=4096), **changes)


def _tokens(count: int) -> list[int]:
    return random.Random(count).choices(range(1, 257), k=count)


def _float32(model: str) -> Network:
    network, _ = open_network(model)
    network.set_dtype(mx.float32)
    network.freeze()
    return network


def _worst(pairs: list[tuple[mx.array, mx.array]]) -> Gap:
    """The largest relative error. A NaN stays one, and so fails."""
    errors = [mx.linalg.norm(found - wanted) / mx.linalg.norm(wanted) for found, wanted in pairs]
    return Gap(float(mx.stack(errors).max()), _ROUNDING)
