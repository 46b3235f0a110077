"""What a model's shape costs in memory and arithmetic, worked out before any large download."""

import timeit
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import mlx.core as mx

from ..inference import linux
from ..inference.adapters import Lora
from ..inference.hardware import Machine
from ..inference.hub import model_folder
from ..inference.layers import is_plain_decoder
from ..inference.loading import canonical_name, open_skeleton
from ..kernel import Limits, PagefaultError
from ..kernel.files import read_json
from .examples import Branch, SharedWindow
from .packing import REPLY_TOKENS
from .settings import Hyperparameters


@dataclass(frozen=True)
class ModelShape:
    layers: int
    width: int
    mlp_width: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    tied: bool
    bits: int | None = None  # None if the saved weights are not quantized.

    @classmethod
    def of(cls, model: str) -> Self:
        config = read_json(model_folder(model, weights=False) / "config.json")
        try:
            width, heads = config["hidden_size"], config["num_attention_heads"]
            return cls(
                config["num_hidden_layers"],
                width,
                config["intermediate_size"],
                heads,
                config.get("num_key_value_heads") or heads,
                config.get("head_dim") or width // heads,
                config["vocab_size"],
                config.get("tie_word_embeddings", True),
                config.get("quantization", {}).get("bits"),
            )
        except (KeyError, TypeError) as error:
            raise PagefaultError(f"{model} is not a Llama-style model: its config lacks {error}.") from error

    @property
    def linears(self) -> list[tuple[int, int]]:
        """The inputs and outputs of one block's maps: k, v, q, o, gate, up and down."""
        q, kv = self.heads * self.head_size, self.kv_heads * self.head_size
        width, mlp = self.width, self.mlp_width
        return [(width, kv), (width, kv), (width, q), (q, width), (width, mlp), (width, mlp), (mlp, width)]

    @property
    def block_weights(self) -> int:
        return sum(inputs * outputs for inputs, outputs in self.linears)


_MATMUL_SHARE = 0.65  # Of a step's time, as measured on a CPU.

LLAMA_8B = ModelShape(32, 4096, 14336, 32, 8, 128, 128256, tied=False, bits=4)


def memory_parts(
    shape: ModelShape, settings: Hyperparameters, tokens: int, *, metal: bool, scored: int = REPLY_TOKENS
) -> dict[str, float]:
    """Estimated bytes at the peak of a step on a window of `tokens`, questions included."""
    number = 2 if metal else 4  # Bytes of an activation.
    bits = shape.bits or settings.bits
    adapted = min(settings.lora.layers, shape.layers)
    blocks, table = shape.layers * shape.block_weights, shape.vocabulary * shape.width * (2 - shape.tied)
    packed = bits / 8 + 2 * number / 64 if bits < 16 else number  # A scale and a bias for each 64 weights.
    weights = blocks * packed + table * (packed if shape.bits else number)
    if not metal and bits < 16:
        head = shape.vocabulary * shape.width if shape.bits or not shape.tied else 0
        weights += linux.unpacked_bytes(blocks, adapted * shape.block_weights, head)

    # What one block keeps for its backward pass. Metal's fused attention keeps no scores.
    block: float = tokens * number * (6 * shape.width + 5 * shape.mlp_width)
    if metal:
        block += tokens * 2 * sum(inputs for inputs, _ in shape.linears)  # The adapter's bfloat16 copies.
        whole, backward = (adapted - 1) * block, (2.5 if settings.recompute else 1) * block  # As measured.
    else:
        block += 4 * shape.heads * tokens**2 * 0.6
        whole, backward = adapted * block, 2 * block
    kept = adapted * tokens * number * shape.width if settings.recompute else whole
    lora = adapted * settings.lora.rank * sum(map(sum, shape.linears))
    return {
        "base weights": weights,
        "adapter, gradients and optimizer": 4 * 4 * lora,
        "activations kept for the backward pass": kept,
        "one block's backward pass": backward,
        "logits at reply positions": 4 * 4 * scored * shape.vocabulary,
    }


@dataclass(frozen=True)
class MemoryPlan:
    """How each window is to fit. With its questions, a window can be far longer than any one example."""

    shape: ModelShape
    settings: Hyperparameters
    machine: Machine

    def recomputes(self, window: SharedWindow) -> bool:
        asked = self.settings.recompute
        return not self._fits(window, recompute=False) if asked is None else asked

    def passes(self, window: SharedWindow) -> Iterator[SharedWindow]:
        """The window, or if it cannot fit even so, its prefix once for each part of its questions."""
        if not (half := len(window.branches) // 2) or self._fits(window, self.recomputes(window)):
            yield window
            return
        for branches in (window.branches[:half], window.branches[half:]):
            yield from self.passes(replace(window, branches=branches))

    def _fits(self, window: SharedWindow, recompute: bool) -> bool:
        settings, scored = replace(self.settings, recompute=recompute), window.scored
        parts = memory_parts(
            self.shape, settings, window.tokens, metal=self.machine.apple_silicon, scored=scored
        )
        return sum(parts.values()) <= settings.memory_share * self.machine.memory


def plan(settings: Hyperparameters) -> Hyperparameters:
    """Settle what depends on the model's shape."""
    skeleton = open_skeleton(settings.model)
    lora = replace(settings.lora, layers=min(settings.lora.layers, len(skeleton.layers)))
    settings = replace(settings, model=canonical_name(settings.model), lora=lora)
    if settings.recompute is None and not is_plain_decoder(skeleton):
        return replace(settings, recompute=True)  # The formula knows only Llama's blocks.
    return settings


def typical_window(limits: Limits) -> SharedWindow:
    """Ten short questions on memories of about 50 tokens each."""
    return SharedWindow([0] * min(limits.tokens, 50 * limits.memories), [Branch([0] * 28, [0] * 8)] * 10)


def step_seconds(shape: ModelShape, settings: Hyperparameters, window: SharedWindow) -> float:
    """The step's arithmetic, at a share of the speed at which this machine multiplies matrices now."""
    dtype = mx.float16 if mx.metal.is_available() else mx.float32
    x, weight = mx.ones((1024, shape.width), dtype), mx.ones((2048, shape.width), dtype)
    fastest = min(timeit.repeat(lambda: mx.eval(x @ weight.T), number=1, repeat=5))
    speed = _MATMUL_SHARE * 2 * x.size * len(weight) / fastest
    return shared_flops(shape, settings.lora, window) * (4 / 3 if settings.recompute else 1) / speed


def shared_flops(shape: ModelShape, lora: Lora, window: SharedWindow) -> float:
    """One step of our trainer on this window, without recomputation."""
    prefix = len(window.prefix)
    lengths = [len(branch.question) + len(branch.reply) - 1 for branch in window.branches]
    scored = sum(len(branch.reply) for branch in window.branches)
    branch_pairs = sum(length * (prefix + length / 2) for length in lengths)
    block = _block_flops(shape, window.tokens, prefix**2 / 2 + branch_pairs)
    k, v, q, *rest = (2 * inputs * outputs for inputs, outputs in shape.linears)
    last = (
        (k + v) * window.tokens + q * sum(lengths) + sum(rest) * scored,
        _block_flops(shape, 0, branch_pairs)[1],
    )
    return _total(shape, lora, block, last, scored)


def plain_flops(shape: ModelShape, lora: Lora, window: SharedWindow) -> float:
    """The same examples one by one, with logits at every position and no padding."""
    lengths = [len(window.prefix) + len(b.question) + len(b.reply) - 1 for b in window.branches]
    block = _block_flops(shape, sum(lengths), sum(length**2 / 2 for length in lengths))
    return _total(shape, lora, block, block, sum(lengths))


def _block_flops(shape: ModelShape, tokens: int, pairs: float) -> tuple[float, float]:
    """A forward pass's linear maps, and its attention over `pairs` of query and key."""
    return 2 * shape.block_weights * tokens, 4 * shape.heads * shape.head_size * pairs


def _total(
    shape: ModelShape, lora: Lora, block: tuple[float, float], last: tuple[float, float], logits: int
) -> float:
    """Backward, a frozen linear map costs as much as forward, and attention twice as much."""
    adapted = min(lora.layers, shape.layers)
    trained = [2 * linear + 3 * attention for linear, attention in [block] * (adapted - 1) + [last]]
    return (shape.layers - adapted) * sum(block) + sum(trained) + 4 * shape.width * shape.vocabulary * logits
