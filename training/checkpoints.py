"""Checkpoints: one atomic file each, with the weights, the optimizer and the run's position."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import mlx.core as mx
from mlx.utils import tree_flatten

from ..inference.adapters import load_tensors, save_tensors
from ..kernel import PagefaultError

FORMAT_VERSION = 1
_KEEP = 2


@dataclass
class Position:
    """With the seed, this fixes the learning rate and the next windows."""

    step: int = 0
    seconds: float = 0.0
    validations: int = 0
    best_loss: float | None = None


@dataclass(frozen=True)
class Checkpoint:
    weights: dict[str, mx.array]
    optimizer: dict[str, mx.array]
    position: Position
    identity: dict[str, Any]  # The settings and data that it was made with.

    def save(self, path: Path) -> None:
        tensors = self.weights | {f"optimizer.{name}": value for name, value in self.optimizer.items()}
        state = {
            "format_version": FORMAT_VERSION,
            "position": asdict(self.position),
            "identity": self.identity,
        }
        save_tensors(path, tensors, {"pagefault": json.dumps(state)})


def load_checkpoint(path: Path) -> Checkpoint:
    tensors, metadata = load_tensors(path)
    state = json.loads(metadata.get("pagefault", "{}"))
    if state.get("format_version") != FORMAT_VERSION:
        raise PagefaultError(
            f"{path} has checkpoint format {state.get('format_version')}. Upgrade pagefault."
        )
    names = [name for name in tensors if name.startswith("optimizer.")]
    optimizer = {name.removeprefix("optimizer."): tensors.pop(name) for name in names}
    return Checkpoint(tensors, optimizer, Position(**state["position"]), state["identity"])


def check_identity(saved: dict[str, Any], current: dict[str, Any], out: Path) -> None:
    """A setting that `saved` lacks came with a later release, and is no change."""
    before, now = dict(tree_flatten(saved)), dict(tree_flatten(current))
    if changed := [name for name in before if before[name] != now.get(name)]:
        changes = "; ".join(f"{name} was {before[name]} and is now {now.get(name)}" for name in changed)
        raise PagefaultError(f"{out} holds a run with other settings ({changes}). Use a new folder.")


@dataclass(frozen=True)
class Checkpoints:
    """The last few checkpoints of a run, and the best on validation."""

    folder: Path

    @property
    def best(self) -> Path:
        return self.folder / "best.safetensors"

    def latest(self) -> Path | None:
        return next(reversed(self._by_step()), None)

    def add(self, checkpoint: Checkpoint) -> None:
        checkpoint.save(self.folder / f"step-{checkpoint.position.step:07}.safetensors")
        for stale in [*self._by_step()[:-_KEEP], *self.folder.glob(".*.draft")]:
            stale.unlink()

    def _by_step(self) -> list[Path]:
        return sorted(self.folder.glob("step-*.safetensors"))
