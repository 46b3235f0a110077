"""Loading a base model, quantized, with MLX set up for this machine."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mlx.core as mx
import mlx.nn as nn
from mlx_lm.models.switch_layers import SwitchLinear
from mlx_lm.utils import _get_classes, load_config, load_model

from ..kernel import PagefaultError
from . import linux
from .hub import model_folder

Network = Any  # An mlx-lm model. They share no base class that names their parts.

_GROUP_SIZE = 64


def load_network(name: str, bits: int) -> Network:
    """A frozen model. One that is not quantized yet is quantized to `bits`, unless that is 16."""
    limit_memory()
    gc.collect()  # A model that was dropped may still be held by cycles.
    network, _ = open_network(name, bits)
    linux.accelerate(network)
    network.freeze()
    mx.eval(network.parameters())
    release_memory()
    return network


def open_network(name: str, bits: int = 16) -> tuple[Network, dict[str, Any]]:
    """The model and its config, with the weights still on disk."""
    open_skeleton(name)  # It refuses an unsupported model before the weights are downloaded.
    with _explained(name):
        network, config = load_model(model_folder(name), lazy=True)
    if "quantization" not in config and bits < 16:
        nn.quantize(network, _GROUP_SIZE, bits, class_predicate=_is_quantizable)
    return network, config


def open_skeleton(name: str) -> Network:
    """The model's layers from its config alone. MLX is lazy, so their random weights take no memory."""
    with _explained(name):
        config = load_config(model_folder(name, weights=False))
        model_class, args_class = _get_classes(config)
        return model_class(args_class.from_dict(config))


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RuntimeError, KeyError, TypeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise PagefaultError(f"Model {name!r} cannot be loaded: {cause}") from error


def _is_quantizable(path: str, module: nn.Module) -> bool:
    return isinstance(module, nn.Linear | SwitchLinear) and module.weight.shape[-1] % _GROUP_SIZE == 0


def limit_memory() -> None:
    """Without limits, Metal's buffer cache grows until the Mac itself runs out of memory."""
    if mx.metal.is_available():
        working_set = int(mx.device_info()["max_recommended_working_set_size"])
        mx.set_wired_limit(working_set)
        mx.set_cache_limit(working_set // 10)


def release_memory() -> None:
    """Give back to the system what is no longer in use."""
    gc.collect()
    mx.clear_cache()
    linux.return_freed_memory()


def canonical_name(name: str) -> str:
    """A name for the model that holds from any working folder."""
    folder = Path(name).expanduser()
    return str(folder.resolve()) if folder.is_dir() else name
