"""Finding a model's profile without loading its weights, and making it more or less cautious."""

import math
from dataclasses import replace
from pathlib import Path

from ..kernel import PagefaultError, Profile
from .adapters import read_manifest
from .chat_format import ChatFormat
from .endpoints import is_remote
from .preset import Preset


def adapter_profile(adapter: Path) -> Profile:
    manifest = read_manifest(adapter)
    return with_tokenizer(manifest.profile, manifest.base_model)


def preset_profile(preset: Preset) -> Profile:
    return Profile() if is_remote(preset.model) else with_tokenizer(preset.profile, preset.model)


def with_tokenizer(profile: Profile, model: str) -> Profile:
    """A remote model's is not at hand."""
    return profile if is_remote(model) else replace(profile, count_tokens=ChatFormat(model).count_tokens)


def with_caution(profile: Profile, caution: float) -> Profile:
    """Above 0 the model faults sooner, and below 0 later."""
    return replace(profile, threshold=move_threshold(profile.threshold, caution))


def move_threshold(threshold: float | None, caution: float) -> float | None:
    """Shift it by `caution` in log-odds."""
    if not -20 <= caution <= 20:
        raise PagefaultError(f"Caution must lie between -20 and 20, not {caution}.")
    if not caution or (threshold or 0) > 1:
        return threshold
    start = 0.5 if threshold is None else threshold
    odds = start * math.exp(-caution)
    return odds / (odds + (1 - start))
