"""What an export is made from: the adapter's matrices, and its base model as it was in training."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mlx.core as mx

from ...inference.adapters import WEIGHTS, Manifest, check_weights, load_tensors, read_manifest
from ...inference.chat_format import ChatFormat
from ...inference.layers import PLAIN_DECODERS, is_plain_decoder
from ...inference.loading import open_network
from ...kernel import PagefaultError
from .template import TurnLayout, read_layout


@dataclass(frozen=True)
class TunedModel:
    folder: Path
    manifest: Manifest
    # By module: A (rank, in) and B (out, rank). Other runtimes hold the transposes of MLX's matrices.
    pairs: dict[str, tuple[mx.array, mx.array]]
    args: Any  # The base's config as mlx-lm read it, defaults included.
    saved_quantized: bool
    chat: ChatFormat
    layout: TurnLayout

    @property
    def alpha(self) -> float:
        """Other runtimes scale BA by alpha / rank."""
        return self.manifest.lora.scale * self.manifest.lora.rank

    @property
    def head_size(self) -> int:
        args = self.args
        return int(getattr(args, "head_dim", None) or args.hidden_size // args.num_attention_heads)


def open_source(folder: Path) -> TunedModel:
    manifest = read_manifest(folder)
    if manifest.method != "lora":
        raise PagefaultError(
            f"{folder} is an activated LoRA. Other runtimes would apply it to the window too."
        )
    name = manifest.base_model
    network, config = open_network(name)
    if not is_plain_decoder(network):
        raise PagefaultError(f"Export takes {', '.join(PLAIN_DECODERS)} with full attention, and not {name}.")
    if getattr(network.args, "rope_traditional", False):
        raise PagefaultError(f"{name} sets rope_traditional, which only MLX reads.")
    check_weights(folder, manifest)
    chat = ChatFormat(name, close_thinking=manifest.closes_thinking)
    pairs = _read_pairs(folder / WEIGHTS)
    if outside := [module for module in pairs if ".layers." not in module]:
        raise PagefaultError(f"Export takes adapters of a model's blocks, and {folder} adapts {outside[0]}.")
    layout = read_layout(chat, manifest.profile)
    return TunedModel(folder, manifest, pairs, network.args, "quantization" in config, chat, layout)


def base_weights(source: TunedModel) -> dict[str, mx.array]:
    """In float32, and lazy: none is read until it is evaluated, and it is freed when it is dropped."""
    # The adapter was fitted to the rounded weights, so those are the ones to hand on.
    network, _ = open_network(source.manifest.base_model, source.manifest.bits)
    network.set_dtype(mx.float32)
    return {
        f"{path}.{name}": value
        for path, module in reversed(network.named_modules())
        for name, value in _unpacked(module).items()
    }


def merged_weights(source: TunedModel) -> dict[str, mx.array]:
    """W + scale * BA, as lazy as the base's."""
    weights = base_weights(source)
    for path, (a, b) in source.pairs.items():
        weights[f"{path}.weight"] = weights[f"{path}.weight"] + (source.manifest.lora.scale * b) @ a
    return weights


def _unpacked(module: Any) -> dict[str, mx.array]:
    parts = {name: module[name] for name in ("weight", "bias") if name in module}
    if "scales" in module:
        packing = module.scales, module.get("biases"), module.group_size, module.bits, module.mode
        parts["weight"] = mx.dequantize(module.weight, *packing).astype(mx.float32)
    return parts


def _read_pairs(path: Path) -> dict[str, tuple[mx.array, mx.array]]:
    tensors = {name: tensor.T.astype(mx.float32) for name, tensor in load_tensors(path)[0].items()}
    for name, tensor in tensors.items():
        if not mx.isfinite(tensor).all():
            raise PagefaultError(f"{path} is damaged: {name} holds values that are not finite.")
    modules = sorted({name.rpartition(".")[0] for name in tensors})
    return {module: (tensors[f"{module}.lora_a"], tensors[f"{module}.lora_b"]) for module in modules}
