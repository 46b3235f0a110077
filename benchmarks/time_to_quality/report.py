"""Time to quality, and the other ratios that make up the table of speed and memory."""

import hashlib
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...data_prep.conversation import Conversation
from ...inference.chat_format import ChatFormat
from ...inference.generation import LocalModel
from ...inference.hardware import this_machine
from ...inference.preset import choose_preset
from ...kernel.paging.models import Embedder
from ...training.rows import by_window, read_rows
from ...training.settings import Hyperparameters
from .. import decoding, train, turn
from ..tables import Table
from .compare import Race
from .data import write_shared, write_unshared

CHAT_BATCH = 4  # mlx-lm's default. On LoCoMo's long rows it is fastest with 1, and has the most updates.
MEASURES = {
    "shared": "time to mlx-lm's validation loss, on shared windows",
    "unshared": "the same on chat with nothing shared",
    "memory": "peak training memory",
    "decoding": "decoding speed on replies that quote a memory",
    "after_fault": "first token after a fault, to a full second prefill",
}


def comparisons(
    conversations: Sequence[Conversation],
    corpora: Path,
    settings: Hyperparameters,
    work: Path,
    **options: Any,
) -> dict[str, Race]:
    """What an earlier call left in `work` for the same settings is used again."""
    work /= hashlib.sha256(json.dumps(settings.identity()).encode()).hexdigest()[:8]
    if not (work / "unshared/train.jsonl").exists():
        write_unshared(work / "unshared", corpora)
    if not (work / "shared/train.jsonl").exists():
        write_shared(work / "shared", conversations, ChatFormat(settings.model).count_tokens)
    settings = replace(settings, model=train.saved_in_4_bits(settings.model, work / "base"))
    return {
        name: Race(replace(settings, windows_per_step=batch), work / name, **options)
        for name, batch in (("shared", 1), ("unshared", CHAT_BATCH))
    }


def run(
    model: str,
    sets: dict[str, Race],
    seeds: int,
    embedder: Embedder | str | None,
    on_step: Callable[[str], None] = lambda step: None,
) -> dict[str, Any]:
    shared = sets["shared"]
    details = {name: comparison.result(seeds) for name, comparison in sets.items()}

    on_step("Measuring memory, decoding and faults")
    window = [row.record for row in by_window(read_rows(shared.folder / "train.jsonl"))[0]]
    memory = train.memory(shared.settings, window, batch_size=1)
    local = LocalModel.open(model)
    decoded = decoding.run(local, repeats=3)
    clock = time.process_time if shared.cpu_time else time.perf_counter
    turns = {
        preset: turn.run(
            replace(local, max_tokens=8, limits=choose_preset(preset).window), embedder, 5, clock
        )
        for preset in ("8b", "small")
    }
    after_fault = {preset: each["first_token_to_full_prefill"] for preset, each in turns.items()}
    return {
        **{name: each["ratio"] for name, each in details.items()},
        "memory": memory["memory_ratio"],
        "decoding": decoded["speedup"],
        "after_fault": after_fault["8b"],
        "machine": this_machine().chip,
        "model": model,
        "minutes": shared.seconds / 60,
        "seeds": seeds,
        "clock": "CPU" if shared.cpu_time else "wall",
        "details": details
        | {"memory": memory["peak_memory"], "decoding": decoded, "after_fault": after_fault},
    }


def table(results: dict[str, Any]) -> Table:
    rows = {label: [results[name] and round(results[name], 2)] for name, label in MEASURES.items()}
    title = (
        f"Against mlx-lm, which trains for {results['minutes']:g} minutes (blank: its loss was not reached)"
    )
    return Table(title, ["ratio"], rows)
