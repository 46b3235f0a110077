"""Conversations in, examples out, as a preset asks for them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..data_prep.conversation import Conversation
from ..data_prep.locomo import fetch_locomo, read_locomo
from ..data_prep.prepare import prepare_examples
from ..data_prep.recipe import Recipe
from ..data_prep.summary import Summary
from ..inference.embedder import load_embedder
from ..inference.preset import Preset
from ..inference.profiles import preset_profile
from ..inference.vector_cache import CachedEmbedder
from ..kernel.calculator import CALCULATOR
from ..kernel.paging.models import Embedder
from ..kernel.validation import validate
from .progress import Note, Progress, Report, silent


def load_locomo(path: Path | None = None, errata: Path | None = None) -> list[Conversation]:
    return read_locomo(fetch_locomo(path), errata)


def cached_embedder(name: str | None) -> Embedder | None:
    """For public text only: its vectors are cached outside any store."""
    return CachedEmbedder(load_embedder(name)) if name else None


def make_recipe(preset: Preset, **changes: Any) -> Recipe:
    return validate(Recipe, preset.data | changes, "The preset's [data]")


def prepare(
    conversations: Sequence[Conversation],
    out: Path,
    recipe: Recipe,
    preset: Preset,
    embedder: str | None = "default",
    report: Report = silent,
) -> Summary:
    summary = prepare_examples(
        conversations,
        out,
        recipe,
        preset_profile(preset),
        embedder=cached_embedder(embedder),
        calculator=CALCULATOR,
        on_progress=lambda done, total: report(Progress("Preparing", done / max(total, 1))),
    )
    for name, split in vars(summary).items():
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in split.kinds.items())
        report(
            Note(
                f"{name}: {split.rows:,} examples on {split.windows:,} windows, "
                f"{split.fault_share:.0%} faults, {split.mean_tokens:,} tokens on average "
                f"and {split.max_tokens:,} at most\n  {kinds}"
            )
        )
    return summary
