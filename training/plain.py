"""The forward pass for any architecture: one example at a time, through the model's own code."""

from typing import Any

import mlx.core as mx
import mlx.nn as nn

from ..inference.adapters import lora_weights
from ..inference.loading import Network
from .forward import SHORT_QUERIES, Layout


def plain_logits(network: Network, layout: Layout) -> mx.array:
    """Of the scored positions, for a layout with one branch."""
    padding = max(0, SHORT_QUERIES + 1 - layout.tokens.size)  # What follows a token cannot change its logits.
    logits: mx.array = network(traced(mx.pad(layout.tokens, [(0, 0), (0, padding)]), network))
    return logits[0, layout.scored].astype(mx.float32)


def traced(tokens: mx.array, network: Network) -> mx.array:
    """Make the blocks below the adapter part of a gradient's trace.

    Otherwise MLX compiles Gemma's GELU for this length only, and keeps that for the rest of the process.
    """
    tied: mx.array = mx.depends(tokens, mx.stop_gradient(next(iter(lora_weights(network).values()))))
    return tied


def recompute_blocks(blocks: list[Any]) -> None:
    """Each gets a class of its own, because mlx-lm's way would change every model in the process."""
    for block in blocks:
        block.__class__ = type(type(block).__name__, (_Recomputed, type(block)), {})


class _Recomputed(nn.Module):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return nn.utils.checkpoint(self, super().__call__)(*arguments, **options)
