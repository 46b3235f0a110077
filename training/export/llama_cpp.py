"""GGUF files: the adapter alone, or a whole model at 16 bits."""

import shutil
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import gguf
import mlx.core as mx
import numpy as np
from mlx_lm.models.rope_utils import Llama3RoPE

from ...kernel import PagefaultError
from .source import TunedModel
from .vocabulary import add_vocabulary

Progress = Callable[[float, str], None]  # The fraction written, and the last tensor's name.

_ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "mistral": gguf.MODEL_ARCH.LLAMA,
    "qwen2": gguf.MODEL_ARCH.QWEN2,
    "qwen3": gguf.MODEL_ARCH.QWEN3,
    "smollm3": gguf.MODEL_ARCH.SMOLLM3,
}
_ROTATING_NEIGHBOURS = (gguf.MODEL_ARCH.LLAMA, gguf.MODEL_ARCH.SMOLLM3)


def write_lora(path: Path, source: TunedModel, card: str) -> None:
    writer = _writer(path, source, gguf.GGUFType.ADAPTER, card)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, source.alpha)
    rename, tensors = _renamer(source), {}
    for module, (a, b) in source.pairs.items():
        name = rename(f"{module}.weight")
        tensors[f"{name}.lora_a"], tensors[f"{name}.lora_b"] = a, _reorder_rows(source, name, b)
    _stream(writer, tensors, lambda fraction, name: None)


def write_model(
    path: Path, source: TunedModel, weights: dict[str, mx.array], card: str, on_progress: Progress
) -> None:
    """Empties `weights`, since a reference left there would keep each tensor in memory once it is read."""
    writer = _writer(path, source, gguf.GGUFType.MODEL, card)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    _add_shape(writer, source)
    add_vocabulary(writer, source.chat, source.args.vocab_size)
    writer.add_chat_template(source.layout.jinja)
    rename, tensors = _renamer(source), _rope_factors(source)
    for key in list(weights):  # A tied model has no head, and llama.cpp then uses the embedding too.
        name = rename(key)
        precision = mx.float16 if weights[key].ndim == 2 else mx.float32
        tensors[name] = _reorder_rows(source, name, weights.pop(key).astype(precision))
    _stream(writer, tensors, on_progress)


def _writer(path: Path, source: TunedModel, kind: str, card: str) -> gguf.GGUFWriter:
    if source.args.model_type == "smollm3":
        _check_smollm3(source)
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[_ARCHITECTURES[source.args.model_type]])
    writer.add_type(kind)
    writer.add_name(Path(source.manifest.base_model).name)
    writer.add_description(card)  # A GGUF often travels alone, and the licence note must go with it.
    return writer


def _check_smollm3(source: TunedModel) -> None:
    """GGUF has no key for the layers without rotation: llama.cpp takes every fourth, whatever the model."""
    args, name = source.args, source.manifest.base_model
    if any(bool(rotates) != (layer % 4 != 0) for layer, rotates in enumerate(args.no_rope_layers, 1)):
        raise PagefaultError(f"llama.cpp skips rotation in every fourth layer, and {name} skips others.")
    if args.attention_bias or args.mlp_bias:
        raise PagefaultError(f"llama.cpp's SmolLM3 has no biases, and {name} has.")


def _add_shape(writer: gguf.GGUFWriter, source: TunedModel) -> None:
    args = source.args
    if not args.max_position_embeddings:
        raise PagefaultError(f"The config of {source.manifest.base_model} lacks max_position_embeddings.")
    writer.add_context_length(args.max_position_embeddings)
    writer.add_vocab_size(args.vocab_size)
    writer.add_block_count(args.num_hidden_layers)
    writer.add_embedding_length(args.hidden_size)
    writer.add_feed_forward_length(args.intermediate_size)
    writer.add_head_count(args.num_attention_heads)
    writer.add_head_count_kv(args.num_key_value_heads)
    writer.add_key_length(source.head_size)
    writer.add_value_length(source.head_size)
    writer.add_layer_norm_rms_eps(args.rms_norm_eps)
    writer.add_rope_dimension_count(source.head_size)
    writer.add_rope_freq_base(args.rope_theta)


def _renamer(source: TunedModel) -> Callable[[str], str]:
    names = gguf.get_tensor_name_map(_ARCHITECTURES[source.args.model_type], source.args.num_hidden_layers)
    return lambda key: names.get_name(key, try_suffixes=(".weight", ".bias"))


def _reorder_rows(source: TunedModel, name: str, tensor: mx.array) -> mx.array:
    """MLX rotates a head's row i with row i + half. Except for Qwen, llama.cpp rotates neighbours."""
    rotated = ".attn_q." in name or ".attn_k." in name
    if not rotated or _ARCHITECTURES[source.args.model_type] not in _ROTATING_NEIGHBOURS:
        return tensor
    halves = mx.arange(len(tensor)).reshape(-1, 2, source.head_size // 2)  # (heads, 2, half)
    return tensor[halves.swapaxes(1, 2).flatten()]


def _rope_factors(source: TunedModel) -> dict[str, mx.array]:
    """Llama 3 stretches its long wavelengths, and llama.cpp reads by how much from a tensor."""
    scaling = source.args.rope_scaling or {}
    kind = scaling.get("type") or scaling.get("rope_type", "default")
    if kind == "default":
        return {}
    if kind != "llama3" or _ARCHITECTURES[source.args.model_type] != gguf.MODEL_ARCH.LLAMA:
        raise PagefaultError(
            f"The base's {kind} rope scaling cannot be written. `--format gguf` writes the adapter alone."
        )
    size, theta = source.head_size, source.args.rope_theta
    stretched = Llama3RoPE(size, base=theta, scaling_config=scaling)._freqs
    return {"rope_freqs.weight": stretched / theta ** (mx.arange(0, size, 2) / size)}


def _stream(writer: gguf.GGUFWriter, tensors: dict[str, mx.array], on_progress: Progress) -> None:
    """The header needs only shapes, so each tensor is computed, written and freed in its turn."""
    sizes = {name: tensors[name].nbytes for name in tensors}
    total, written = sum(sizes.values()), 0
    if total > (free := shutil.disk_usage(writer.path.parent).free):
        raise PagefaultError(f"The export takes {total / 1e9:.1f} GB, and the disk has {free / 1e9:.1f} GB.")
    for name, size in sizes.items():
        dtype = np.float16 if tensors[name].dtype == mx.float16 else np.float32
        writer.add_tensor_info(name, tensors[name].shape, np.dtype(dtype), size)
    with closing(writer):
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for name, size in sizes.items():
            _write_tensor(writer, name, tensors.pop(name))
            mx.clear_cache()
            written += size
            on_progress(written / total, name)


def _write_tensor(writer: gguf.GGUFWriter, name: str, tensor: mx.array) -> None:
    mx.eval(tensor)
    values = np.ascontiguousarray(tensor)
    if not np.isfinite(values).all():
        raise PagefaultError(f"{name} holds values that do not fit 16 bits.")
    writer.write_tensor_data(values)
