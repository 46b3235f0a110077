"""Presets: a base model with the window and the recipe that suit it."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..kernel import Limits, PagefaultError, Profile
from ..kernel.files import read_text
from ..kernel.prompt import DEFAULT_VERSION
from ..kernel.validation import validate
from .hardware import GB, Machine, this_machine

_FOLDER = Path(__file__).with_name("presets")
_SIZES = ("small", "360m", "3b", "8b")


@dataclass(frozen=True)
class Preset:
    name: str
    reason: str  # Why it was chosen.
    model: str
    bits: int
    window: Limits
    calibration_questions: int
    data: dict[str, Any]  # Checked by data prep.
    train: dict[str, Any]  # Checked by the trainer.
    hours: float | None = None  # For the whole job.
    prompt_version: int = DEFAULT_VERSION
    own_words: bool = False  # Whether a tune's targets are sampled from the base model, if it is capable.

    @property
    def profile(self) -> Profile:
        """Of the untuned model, and of an adapter to be trained on it. See `profiles.py`."""
        return Profile(self.prompt_version, self.window)


def choose_preset(
    preset: str | None = None, model: str | None = None, machine: Machine | None = None
) -> Preset:
    """`preset` is a built-in's name, or a TOML file of changes to the one that would be chosen without it."""
    changes: dict[str, Any] = {}
    if preset in (*_SIZES, "demo"):
        name, reason = str(preset), "it was asked for"
    else:
        changes = _read(Path(preset)) if preset else {}
        name, reason = _suitable(model or changes.get("model"), machine or this_machine())
    fields = _merge(_built_in(name), changes) | ({"model": model} if model else {})
    return validate(Preset, fields | {"name": name, "reason": reason}, preset or name)


def _suitable(model: str | None, machine: Machine) -> tuple[str, str]:
    for name in _SIZES:
        if _built_in(name)["model"] == model:
            return name, "it is that model's own"
    if not machine.apple_silicon:
        return "small", "this machine is not Apple Silicon"
    has = f"this Mac has {machine.memory / GB:.0f} GB"
    return ("8b", has) if machine.memory >= 16 * GB else ("3b", f"{has} and the 8B model needs 16")


def _built_in(name: str) -> dict[str, Any]:
    return _read(_FOLDER / f"{name}.toml")


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise PagefaultError(f"{path} is not valid TOML: {error}.") from error


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merge(base[key], value)
        if isinstance(value, dict) and isinstance(base.get(key), dict)
        else value
        for key, value in changes.items()
    }
