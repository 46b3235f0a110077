"""A folder that PEFT loads, with the base's tokenizer beside it."""

import shutil
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from ...inference.hub import model_folder
from ...kernel.files import read_json, write_json
from .source import TunedModel
from .vocabulary import stop_tokens

_TOKENIZER_FILES = ("tokenizer.json", "tokenizer.model", "tokenizer_config.json", "special_tokens_map.json")
_ORIGINALS = {
    "mlx-community/Meta-Llama-3.1-8B-Instruct-4bit": "meta-llama/Llama-3.1-8B-Instruct",
    "mlx-community/Llama-3.2-3B-Instruct-4bit": "meta-llama/Llama-3.2-3B-Instruct",
}


def write_peft(folder: Path, source: TunedModel) -> None:
    tensors = {
        f"base_model.model.{module}.lora_{letter}.weight": np.ascontiguousarray(matrix)
        for module, pair in source.pairs.items()
        for letter, matrix in zip("AB", pair, strict=True)
    }
    (folder / "adapter_model.safetensors").write_bytes(save(tensors, {"format": "pt"}))
    lora, depth = source.manifest.lora, source.args.num_hidden_layers
    config = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "base_model_name_or_path": torch_base(source),
        "r": lora.rank,
        "lora_alpha": source.alpha,
        "lora_dropout": 0.0,
        "target_modules": sorted({module.rpartition(".")[2] for module in source.pairs}),
        "layers_to_transform": list(range(depth - lora.layers, depth)),
        "layers_pattern": "layers",
        "inference_mode": True,
    }
    write_json(folder / "adapter_config.json", config)
    base = model_folder(source.manifest.base_model, weights=False)
    for name in _TOKENIZER_FILES:
        if (base / name).is_file():
            shutil.copyfile(base / name, folder / name)
    _write_stops(folder, source)


def _write_stops(folder: Path, source: TunedModel) -> None:
    """Replies were trained to end as the template ends a turn, which a base need not take for its EOS."""
    stops = stop_tokens(source.chat)
    write_json(folder / "generation_config.json", {"eos_token_id": stops, "do_sample": False})
    for file in (folder / "tokenizer_config.json", folder / "special_tokens_map.json"):
        if file.is_file():
            write_json(file, read_json(file) | {"eos_token": source.chat.tokenizer.decode(stops[:1])})


def torch_base(source: TunedModel) -> str | None:
    """PyTorch cannot read MLX's quantized weights, so it needs the model that they were made from."""
    name = source.manifest.base_model
    return _ORIGINALS.get(name) if source.saved_quantized else name
