"""The parts of a Llama-style decoder, for code that runs them in its own order."""

from typing import Any

import mlx.core as mx

PLAIN_DECODERS = ("llama", "mistral", "qwen2", "qwen3", "smollm3")


def is_plain_decoder(model: Any) -> bool:
    """Whether every block is full attention followed by a SwiGLU MLP."""
    sliding = any(getattr(block, "use_sliding", False) for block in model.layers)
    return getattr(model, "model_type", None) in PLAIN_DECODERS and not sliding


def heads(attention: Any, name: str, x: mx.array) -> mx.array:
    """The "q", "k" or "v" heads before rotation: (batch, length, width) to (batch, heads, length, size)."""
    count = attention.n_heads if name == "q" else attention.n_kv_heads
    y: mx.array = attention[f"{name}_proj"](x).reshape(*x.shape[:2], count, -1)
    if f"{name}_norm" in attention:
        y = attention[f"{name}_norm"](y)
    return y.transpose(0, 2, 1, 3)


def merge_heads(x: mx.array) -> mx.array:
    return x.transpose(0, 2, 1, 3).flatten(2)


def output_head(model: Any, hidden: mx.array) -> mx.array:
    """Float32 logits from the last block's output."""
    head = model.lm_head if "lm_head" in model else model.model.embed_tokens.as_linear
    logits: mx.array = head(model.model.norm(hidden))
    return logits.astype(mx.float32)
