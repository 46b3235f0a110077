"""An adapter's folder: LoRA weights as mlx-lm expects them, and our manifest."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

import mlx.core as mx
from mlx.utils import tree_flatten
from mlx_lm.tuner.utils import linear_to_lora_layers

from ..kernel import Limits, PagefaultError, Profile
from ..kernel.files import read_json, replacing, write_json
from ..kernel.profile import NEVER_FAULT
from ..kernel.prompt import FORMATS
from ..kernel.validation import validate
from .loading import Network, canonical_name, open_network

FORMAT_VERSION = 1
WEIGHTS, CONFIG, MANIFEST = "adapters.safetensors", "adapter_config.json", "pagefault.json"

# An activated LoRA acts only from the last user turn on. mlx-lm would apply it everywhere, so its weights
# have a name that mlx-lm does not find.
Method = Literal["lora", "alora"]
_WEIGHTS = {"lora": WEIGHTS, "alora": "adapters-activated.safetensors"}


@dataclass(frozen=True)
class Lora:
    """The adapter's shape: y = Wx + scale * BAx on every linear map of the top `layers` blocks."""

    layers: int
    rank: int
    scale: float
    keys: tuple[str, ...] | None = None  # Only these maps, such as "self_attn.q_proj".


@dataclass(frozen=True)
class Manifest:
    base_model: str
    bits: int
    lora: Lora
    limits: Limits
    data_hash: str
    train_conversations: list[str]
    valid_conversations: list[str]
    steps: int
    method: Method = "lora"
    fault_threshold: float = 0.5
    validation: dict[str, Any] = field(default_factory=dict)  # What calibration measured.
    prompt_version: int = 1
    format_version: int = FORMAT_VERSION
    teaches_faults: bool = True  # False for a tune on ordinary data.
    closes_thinking: bool = False  # See `ChatFormat`. The first release left the block open.
    sources: list[str] = field(default_factory=list)  # Of its examples, beside the conversations.
    scope: str | None = None  # Whose personal adapter it is.

    @property
    def profile(self) -> Profile:
        """Without the token counter, which comes with the base model. See `profiles.py`."""
        # Version 0.1.0 took any threshold above 1 for "never", and such an adapter must still open.
        threshold = NEVER_FAULT if self.fault_threshold > 1 else self.fault_threshold
        return Profile(
            self.prompt_version, self.limits, None, threshold if self.teaches_faults else None, self.scope
        )

    def with_profile(self, profile: Profile) -> Self:
        threshold = self.fault_threshold if profile.threshold is None else profile.threshold
        return replace(
            self,
            prompt_version=profile.prompt_version,
            limits=profile.limits,
            fault_threshold=threshold,
            scope=profile.scope,
        )

    @property
    def saw_real_data(self) -> bool:
        """False for the demo's adapter."""
        return bool(self.train_conversations)

    def check_base(self, model: str) -> None:
        if canonical_name(model) != self.base_model:
            raise PagefaultError(f"The adapter was trained on {self.base_model}, not on {model}.")


def is_finished(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def read_manifest(folder: Path) -> Manifest:
    if not is_finished(folder):
        raise PagefaultError(f"{folder} is not a finished adapter: it has no {MANIFEST}.")
    fields = read_json(folder / MANIFEST)
    match fields:
        case {"format_version": version} if version != FORMAT_VERSION:
            raise PagefaultError(f"{folder} has adapter format {version}. Upgrade pagefault.")
        case {"limits": dict(limits)}:
            fields["limits"] = stored_limits(limits)
    manifest = validate(Manifest, fields, folder / MANIFEST)
    if manifest.prompt_version not in FORMATS:
        raise PagefaultError(
            f"{folder} was trained on prompt version {manifest.prompt_version}, "
            "which this pagefault does not have. Upgrade it."
        )
    return manifest


def stored_limits(fields: dict[str, Any]) -> dict[str, Any]:
    """Files from version 0.1.0 also hold the limit of a veto that the kernel no longer has."""
    return {name: value for name, value in fields.items() if name != "max_doubt"}


def weights_file(folder: Path) -> Path:
    return folder / _WEIGHTS[read_manifest(folder).method]


def is_export(folder: Path) -> bool:
    """An export keeps the manifest, and has its weights in another runtime's files."""
    return is_finished(folder) and not weights_file(folder).exists()


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_json(folder / MANIFEST, asdict(manifest))


def add_lora(network: Network, lora: Lora) -> None:
    linear_to_lora_layers(network, lora.layers, _lora_parameters(lora))


def _lora_parameters(lora: Lora) -> dict[str, Any]:
    return {"rank": lora.rank, "scale": lora.scale, "dropout": 0.0} | (
        {"keys": lora.keys} if lora.keys else {}
    )


def lora_weights(network: Network) -> dict[str, mx.array]:
    return dict(tree_flatten(network.trainable_parameters()))


def save_adapter(folder: Path, weights: dict[str, mx.array], manifest: Manifest) -> None:
    """The manifest comes last, because it is what marks the adapter as finished."""
    save_tensors(folder / _WEIGHTS[manifest.method], weights)
    config = {"fine_tune_type": manifest.method, "num_layers": manifest.lora.layers}
    write_json(folder / CONFIG, config | {"lora_parameters": _lora_parameters(manifest.lora)})
    write_manifest(folder, manifest)


def check_weights(folder: Path, manifest: Manifest) -> None:
    """Fail now rather than after a long wait. The base is opened lazily, so none of it is read."""
    load_adapter(open_network(manifest.base_model)[0], folder, manifest)


def load_adapter(network: Network, folder: Path, manifest: Manifest) -> None:
    if manifest.lora.layers > len(network.layers):
        raise PagefaultError(f"{folder} adapts more layers than its base model has.")
    network.freeze()
    add_lora(network, manifest.lora)
    path = folder / _WEIGHTS[manifest.method]
    set_lora_weights(network, load_tensors(path)[0], path)


def set_lora_weights(network: Network, weights: dict[str, mx.array], source: Path) -> None:
    """Strictly, because mlx-lm would load an adapter with missing tensors without a word."""
    expected = lora_weights(network)
    if missing := sorted(expected.keys() - weights.keys()):
        raise PagefaultError(f"{source} lacks {len(missing)} of its tensors, such as {missing[0]}.")
    for name, weight in weights.items():
        if name not in expected or weight.shape != expected[name].shape:
            raise PagefaultError(f"{source} does not fit this base model: see {name}.")
    network.load_weights([(name, w.astype(mx.float32)) for name, w in weights.items()], strict=False)


@contextmanager
def adapter_off(network: Network) -> Iterator[None]:
    """Graphs built inside this block compute the base model."""
    scales = [(module, module.scale) for module in network.modules() if "lora_a" in module]
    for module, _ in scales:
        module.scale = 0.0
    try:
        yield
    finally:
        for module, scale in scales:
            module.scale = scale


def save_tensors(path: Path, tensors: dict[str, mx.array], metadata: dict[str, str] | None = None) -> None:
    with replacing(path) as file:
        mx.save_safetensors(file, tensors, metadata)


def load_tensors(path: Path) -> tuple[dict[str, mx.array], dict[str, str]]:
    try:
        loaded: Any = mx.load(str(path), format="safetensors", return_metadata=True)
        mx.eval(loaded[0])
    except (RuntimeError, ValueError) as error:
        raise PagefaultError(f"{path} is missing, cut short or not a safetensors file.") from error
    return loaded[0], loaded[1]


def average_weights(adapter: Path, start: Path) -> None:
    """Move an adapter half of the way back to the one that it was trained from."""
    (tuned, metadata), (first, _) = (load_tensors(weights_file(each)) for each in (adapter, start))
    halfway = {name: ((each + first[name]) / 2).astype(each.dtype) for name, each in tuned.items()}
    save_tensors(weights_file(adapter), halfway, metadata)
