"""Mixed precision for an adapter in training: float32 weights, multiplied in bfloat16."""

from typing import Any

import mlx.core as mx
from mlx_lm.tuner.lora import LoRALinear

from ..inference.loading import Network


class _MixedLoRA(LoRALinear):
    def __call__(self, x: mx.array) -> Any:
        if x.dtype == mx.float32:
            return super().__call__(x)
        # Not float16, even where the model is: the adapter's gradients would underflow.
        low, a, b = (each.astype(mx.bfloat16) for each in (x, self.lora_a, self.scale * self.lora_b))
        return self.linear(x) + (low @ a @ b).astype(x.dtype)


def mix_precision(network: Network) -> None:
    """mlx-lm's layer promotes its input to float32, and the backward pass then keeps every such copy."""
    for module in network.modules():
        if type(module) is LoRALinear:
            module.__class__ = _MixedLoRA
