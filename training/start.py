"""An adapter to train further: one of ours, or one from `mlx_lm.lora`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..inference.adapters import CONFIG, WEIGHTS, Lora, Manifest, is_finished, read_manifest, weights_file
from ..kernel import PagefaultError
from ..kernel.files import read_json
from ..kernel.validation import validate


@dataclass(frozen=True)
class Start:
    weights: Path
    settings: dict[str, Any]  # Those that the adapter fixes.
    manifest: Manifest | None = None


def read_start(path: Path) -> Start:
    """`path` is the adapter's folder, or a weights file in it."""
    folder, file = (path.parent, path) if path.is_file() else (path, None)
    if is_finished(folder):
        manifest = read_manifest(folder)
        fixed = {"model": manifest.base_model, "bits": manifest.bits, "method": manifest.method}
        return Start(file or weights_file(folder), fixed | {"lora": manifest.lora}, manifest)
    if not (folder / CONFIG).is_file():
        raise PagefaultError(f"{path} is not an adapter: there is no {CONFIG}.")
    if not isinstance(config := read_json(folder / CONFIG), dict):
        raise PagefaultError(f"{folder / CONFIG} does not hold an object.")
    fixed = {"bits": 16, "method": "lora", "lora": mlx_lm_lora(config, folder / CONFIG)}
    return Start(file or folder / WEIGHTS, fixed | ({"model": config["model"]} if "model" in config else {}))


def mlx_lm_lora(config: dict[str, Any], where: Path) -> Lora:
    """The adapter's shape, from a config in mlx-lm's words."""
    if (kind := config.get("fine_tune_type", "lora")) != "lora":
        raise PagefaultError(f"{where} has fine_tune_type {kind}, and pagefault trains only lora.")
    parameters = validate(dict[str, Any], config.get("lora_parameters"), f"{where}, lora_parameters")
    layers = validate(int, config.get("num_layers"), f"{where}, num_layers")
    shape = {key: parameters[key] for key in ("rank", "scale", "keys") if key in parameters}
    every_layer = 2**16  # The plan lowers it to the model's depth.
    return validate(
        Lora, shape | {"layers": layers if layers > 0 else every_layer}, f"{where}, lora_parameters"
    )
