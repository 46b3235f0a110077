"""A forward pass that computes a window's prefix once for all of its questions.

The prefix and the branches lie end to end in one row, with no padding. Only attention tells them apart:
the prefix is causal, and each branch is causal behind the prefix's keys. That needs no mask array, so
Metal's fused kernels apply.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import mlx.core as mx

from ..inference import linux
from ..inference.layers import heads, merge_heads
from .examples import Branch

Context = tuple[mx.array, mx.array]  # A block's keys and values for tokens that were computed beforehand.

# Metal sends up to this many queries to its decoding kernel, which has no backward pass.
SHORT_QUERIES = 8


@dataclass(frozen=True)
class Layout:
    tokens: mx.array  # (1, length)
    starts: list[int]  # Of each branch. The first is the prefix's length.
    scored: mx.array  # The positions that predict a reply's token.


def lay_out(prefix: list[int], branches: Sequence[Branch]) -> Layout:
    tokens, starts = list(prefix), []
    scored: list[int] = []
    for branch in branches:
        starts.append(len(tokens))
        tokens += branch.question + branch.reply[:-1]
        scored += [len(tokens) - len(branch.reply) + place for place in branch.scored]
    return Layout(mx.array([tokens]), starts, mx.array(scored))


def run_block(block: Any, h: mx.array, layout: Layout, context: Context | None, last: bool) -> mx.array:
    """One decoder block. The last one needs only keys and values of the prefix, and returns scored rows."""
    attention, prefix = block.self_attn, layout.starts[0]
    x = block.input_layernorm(h)
    skipped = prefix if last else 0
    q = heads(attention, "q", x[:, skipped:])
    shared_q, *qs = mx.split(q, [start - skipped for start in layout.starts], axis=2)
    shared_k, *ks = mx.split(heads(attention, "k", x), layout.starts, axis=2)
    shared_v, *vs = mx.split(heads(attention, "v", x), layout.starts, axis=2)

    def extend(past: Context | None, k: mx.array, v: mx.array) -> Context:
        if past is None:
            return attention.rope(k), v
        k = attention.rope(k, offset=past[0].shape[2])
        return mx.concatenate([past[0], k], axis=2), mx.concatenate([past[1], v], axis=2)

    def attend(q: mx.array, k: mx.array, v: mx.array) -> mx.array:
        q = attention.rope(q, offset=k.shape[2] - q.shape[2])
        return merge_heads(_causal_attention(q, k, v, attention.scale))

    shared = extend(context, shared_k, shared_v) if prefix else context
    parts = [attend(shared_q, *shared)] if shared and prefix and not last else []
    parts += [attend(q, *extend(shared, k, v)) for q, k, v in zip(qs, ks, vs, strict=True)]
    attended = mx.concatenate(parts, axis=1)

    if last:
        h, attended = h[:, layout.scored], attended[:, layout.scored - prefix]
    h = h + attention.o_proj(attended)
    return mx.add(h, block.mlp(block.post_attention_layernorm(h)))


def _causal_attention(q: mx.array, k: mx.array, v: mx.array, scale: float) -> mx.array:
    queries, keys = q.shape[2], k.shape[2]
    if queries > SHORT_QUERIES:
        return linux.attention(q, k, v, scale=scale, mask="causal")
    grouped = (q * scale).reshape(*k.shape[:2], -1, q.shape[3])  # Heads that share their keys, end to end.
    scores = (grouped @ k.swapaxes(2, 3)).reshape(*q.shape[:3], keys)
    visible = mx.arange(keys - queries, keys)[:, None] >= mx.arange(keys)
    weights = mx.softmax(mx.where(visible, scores, -mx.inf), axis=-1, precise=True)
    return (weights.reshape(*k.shape[:2], -1, keys) @ v).reshape(q.shape)
