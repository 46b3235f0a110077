"""A YAML config of `mlx_lm.lora`, in our terms."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from mlx_lm.lora import CONFIG_DEFAULTS

from ..kernel import PagefaultError
from ..kernel.files import read_text
from ..kernel.validation import validate
from ..training.hub_data import HubData
from ..training.start import mlx_lm_lora

_ALL_ROWS = 2**31
# These only say what mlx-lm prints or runs, or tune its use of memory.
_WITHOUT_EFFECT = ("train", "config", "steps_per_report", "test_batches", "clear_cache_threshold")


@dataclass(frozen=True)
class MlxLmConfig:
    model: str | None = None
    data: str | list[HubData] | None = None
    out: Path | None = None
    start_from: Path | None = None
    report_to: list[str] = field(default_factory=list)
    project: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)  # What it asks for and does not get.


@dataclass(frozen=True)
class _Fields:
    batch_size: int
    grad_accumulation_steps: int
    iters: int
    val_batches: int
    steps_per_eval: int
    save_every: int
    learning_rate: float
    max_seq_length: int
    seed: int
    grad_checkpoint: bool
    lr_schedule: dict[str, Any] | None
    resume_adapter_file: Path | None
    report_to: str | None
    project_name: str | None
    model: str | None = None
    data: str | None = None
    adapter_path: Path | None = None


def read_config(path: Path) -> MlxLmConfig:
    """What it leaves out is mlx-lm's default, apart from the model, the data and the adapter's folder."""
    try:
        given = validate(dict[str, Any], yaml.safe_load(read_text(path)), path)
    except (yaml.YAMLError, RecursionError) as error:
        raise PagefaultError(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from error
    defaults = {k: v for k, v in CONFIG_DEFAULTS.items() if k not in ("model", "data", "adapter_path")}
    config = defaults | {key: value for key, value in given.items() if value is not None}
    fields = validate(_Fields, {k: v for k, v in config.items() if k in _Fields.__annotations__}, path)
    for name in ("batch_size", "grad_accumulation_steps", "iters", "steps_per_eval", "save_every"):
        if getattr(fields, name) < 1:
            raise PagefaultError(f"{path}: {name} must be at least 1.")

    batches = fields.grad_accumulation_steps  # In one of our steps. mlx-lm counts each as an iteration.
    settings = {
        "bits": 16,  # It trains on the model as saved.
        "lora": mlx_lm_lora(config, path),
        "learning_rate": fields.learning_rate,
        "lr_schedule": fields.lr_schedule,
        "steps": max(1, fields.iters // batches),
        "windows_per_step": fields.batch_size * batches,
        "validations": max(1, fields.iters // fields.steps_per_eval),
        "valid_windows": fields.val_batches * fields.batch_size if fields.val_batches > 0 else _ALL_ROWS,
        "save_every": max(1, fields.save_every // batches),
        "max_tokens": fields.max_seq_length,
        "skip_long": True,
        "recompute": fields.grad_checkpoint or None,
        "seed": fields.seed,
    }
    hub = config.get("hf_dataset")
    sources = hub and validate(list[HubData], hub if isinstance(hub, list) else [hub], f"{path}, hf_dataset")
    return MlxLmConfig(
        model=fields.model,
        data=sources or fields.data,
        out=fields.adapter_path,
        start_from=fields.resume_adapter_file,
        report_to=(fields.report_to or "").replace(",", " ").split(),
        project=fields.project_name,
        settings=settings,
        ignored=_ignored(given),
    )


def _ignored(given: dict[str, Any]) -> list[str]:
    read = {*_Fields.__annotations__, *_WITHOUT_EFFECT}
    read |= {"hf_dataset", "fine_tune_type", "num_layers", "lora_parameters"}
    ours: dict[str, list[object]] = {"mask_prompt": [True], "optimizer": ["adam", "adamw"]}
    ignored = [
        key for key, value in given.items() if key not in read and value not in ours.get(key, [None, False])
    ]
    return ignored + (["dropout"] if (given.get("lora_parameters") or {}).get("dropout") else [])
