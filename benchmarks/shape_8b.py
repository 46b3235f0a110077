"""Llama 3.1 8B's exact shape with random 4-bit weights, through the product's own commands."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import mlx.core as mx
import numpy as np
from mlx.utils import tree_flatten
from mlx_lm.models import llama

from ..inference.hub import model_folder
from ..inference.preset import choose_preset
from ..kernel import PagefaultError, Window
from ..kernel.files import write_json, write_text
from ..kernel.prompt import build_prompt
from ..kernel.protocol import fault_line
from ..training.metrics import MetricsLog
from ..training.plan import LLAMA_8B

CONFIG = {
    "model_type": "llama",
    "num_hidden_layers": LLAMA_8B.layers,
    "hidden_size": LLAMA_8B.width,
    "intermediate_size": LLAMA_8B.mlp_width,
    "num_attention_heads": LLAMA_8B.heads,
    "num_key_value_heads": LLAMA_8B.kv_heads,
    "vocab_size": LLAMA_8B.vocabulary,
    "tie_word_embeddings": LLAMA_8B.tied,
    "max_position_embeddings": 131072,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500000.0,
    "rope_scaling": {
        "rope_type": "llama3",
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 8192,
    },
    "quantization": {"group_size": 64, "bits": 4},
}


def run(steps: int = 2) -> dict[str, Any]:
    """It needs 5 GB of temporary disk. The weights are noise, so only the mechanics mean anything."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        model, data, adapter = folder / "model", folder / "data", folder / "adapter"
        _write_model(model)
        _write_examples(data)
        choice = ["--model", model, "--preset", "8b"]
        doctor = _pagefault(folder, "doctor", *choice)
        _pagefault(
            folder, "train", *choice, "--data", data, "--out", adapter, "--steps", steps, "--recompute"
        )
        rows = MetricsLog(adapter).rows()
        started = time.monotonic()
        ask = ["ask", "What is my locker?", "--adapter", adapter, "--embedder", "none", "--max-tokens", 2]
        answer = _pagefault(folder, *ask)
        return {
            "steps": [
                {key: row[key] for key in ("loss", "tokens", "step_seconds", "peak_memory")}
                for row in rows
                if row["event"] == "step"
            ],
            "valid_loss": rows[-1]["valid_loss"],
            "adapter_bytes": (adapter / "adapters.safetensors").stat().st_size,
            "ask_seconds": time.monotonic() - started,
            "fault_probability": answer["fault_probability"],
            "machine": doctor["machine"]["chip"],
        }


def _pagefault(home: Path, *arguments: object) -> Any:
    command = [sys.executable, "-P", "-m", "pagefault", *map(str, arguments), "--json"]
    done = subprocess.run(command, stdout=subprocess.PIPE, env=os.environ | {"PAGEFAULT_HOME": str(home)})
    if done.returncode:
        raise PagefaultError(f"`pagefault {arguments[0]}` failed at the 8B shape.")
    return json.loads(done.stdout)


def _write_model(folder: Path) -> None:
    write_json(folder / "config.json", CONFIG)
    for file in model_folder(choose_preset("small").model, weights=False).glob("tokenizer*.json"):
        shutil.copy(file, folder)
    shapes = tree_flatten(llama.Model(llama.ModelArgs.from_dict(CONFIG)).parameters())  # Lazy: never filled.
    tensors, random = {}, np.random.default_rng(0)
    for name, weight in dict(shapes).items():
        if weight.ndim == 1:
            tensors[name] = mx.ones(weight.shape, mx.bfloat16)
            continue
        (rows, columns), stem = weight.shape, name.removesuffix(".weight")
        step = 0.2 / columns**0.5  # Random nibbles then have about the spread of a fresh layer.
        tensors[name] = mx.array(random.integers(0, 2**32, (rows, columns // 8), dtype=np.uint32))
        tensors[f"{stem}.scales"] = mx.full((rows, columns // 64), step, mx.bfloat16)
        tensors[f"{stem}.biases"] = mx.full((rows, columns // 64), -7.5 * step, mx.bfloat16)
    mx.save_safetensors(str(folder / "model.safetensors"), tensors)


def _write_examples(folder: Path) -> None:
    window = Window(text="User: My gym locker is 4417.")
    pairs = {"What is my gym locker?": "4417", "What is my pool locker?": fault_line("pool locker")}
    rows = [
        {"messages": [*build_prompt(window, question), {"role": "assistant", "content": reply}], "window": 0}
        for question, reply in pairs.items()
    ]
    for name in ("train.jsonl", "valid.jsonl"):
        write_text(folder / name, "\n".join(map(json.dumps, rows)))
