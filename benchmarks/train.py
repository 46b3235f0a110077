"""Our trainer against `mlx_lm.lora`: the same 4-bit base, examples, layers and rank, side by side."""

import sys
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import mlx_lm

from ..data_prep.conversation import Conversation
from ..data_prep.prepare import Recipe, prepare_examples
from ..inference.adapters import Lora
from ..inference.chat_format import ChatFormat
from ..inference.hardware import this_machine
from ..inference.hub import model_folder
from ..kernel import Limits, Profile
from ..training.plan import LLAMA_8B, ModelShape, plain_flops, shared_flops
from ..training.rows import by_window, read_rows
from ..training.settings import Hyperparameters
from .trainers import Rows, encode, isolated, ours, stock

LIMITS = Limits(memories=12, tokens=700, reloads=1, reload_memories=4, reload_tokens=250)
BATCH_SIZES = (1, 2, 4)
_VALID_EXAMPLES = 30


def run(
    conversations: Sequence[Conversation],
    settings: Hyperparameters,
    limits: Limits,
    *,
    windows: int,
    minutes: float,
) -> dict[str, Any]:
    """Speed and memory on `windows` shared windows. With `minutes`, also the loss after equal time."""
    with tempfile.TemporaryDirectory() as scratch:
        name, chat = settings.model, ChatFormat(settings.model)
        settings = replace(
            settings, model=saved_in_4_bits(name, Path(scratch) / "base"), epochs=1, hours=None
        )

        profile = Profile(1, limits, chat.count_tokens)

        def examples(file: str, **changes: Any) -> list[Rows]:
            recipe = Recipe(**changes)
            if not (folder := Path(scratch) / f"data-{len(changes)}").exists():
                prepare_examples(conversations, folder, recipe, profile, embedder=None)
            return [[row.record for row in rows] for rows in by_window(read_rows(folder / file))]

        shared = examples("train.jsonl")
        rows = _flatten(shared[:windows])
        results = {"machine": this_machine().chip, "model": name, **_speed(settings, rows)}
        results |= memory(settings, shared[0], results["stock_batch_size"])
        results |= _arithmetic(settings, chat, _flatten(shared[:100]))
        if minutes:
            own = _flatten(examples("train.jsonl", questions_per_window=1))
            valid = _flatten(examples("valid.jsonl")[:_VALID_EXAMPLES])
            results["equal_time"] = _equal_time(settings, results, minutes * 60, _flatten(shared), own, valid)
        return results


def _speed(settings: Hyperparameters, rows: Rows) -> dict[str, Any]:
    screened = {size: isolated(stock, settings, rows[: max(BATCH_SIZES)], size).speed for size in BATCH_SIZES}
    batch_size = max(screened, key=screened.__getitem__)
    theirs, mine = isolated(stock, settings, rows, batch_size), isolated(ours, settings, rows)
    unshared = isolated(ours, settings, [row | {"window": None} for row in rows])
    return {
        "speedup": mine.speed / theirs.speed,
        "speedup_unshared": unshared.speed / theirs.speed,
        "questions_per_window": len(rows) / len({row["window"] for row in rows}),
        "stock_batch_size": batch_size,
        "stock_examples_per_second_by_batch_size": screened,
        "recompute": settings.recompute,
        "runs": {"ours": asdict(mine), "ours_unshared": asdict(unshared), "stock": asdict(theirs)},
    }


def memory(settings: Hyperparameters, window: Rows, batch_size: int) -> dict[str, Any]:
    """Both recompute, as the 8B plan does. Ours holds a whole window, and theirs one batch of it."""
    lean = replace(settings, recompute=True)
    mine, theirs = isolated(ours, lean, window), isolated(stock, lean, window[:batch_size], batch_size)
    return {
        "memory_ratio": mine.peak_memory / theirs.peak_memory,
        "peak_memory": {"ours": mine.peak_memory, "stock": theirs.peak_memory},
    }


def _arithmetic(settings: Hyperparameters, chat: ChatFormat, rows: Rows) -> dict[str, Any]:
    windows, counts = list(encode(rows, chat, settings)), {}
    shapes = {
        "flops": (ModelShape.of(settings.model), settings.lora),
        "flops_8b": (LLAMA_8B, Lora(16, 16, 2.0)),
    }
    for key, (shape, lora) in shapes.items():
        mine = sum(shared_flops(shape, lora, window) for window in windows) / len(rows)
        theirs = sum(plain_flops(shape, lora, window) for window in windows) / len(rows)
        counts[key] = {"ours_per_example": mine, "stock_per_example": theirs, "ratio": theirs / mine}
    return counts


def _equal_time(
    settings: Hyperparameters, results: dict[str, Any], seconds: float, shared: Rows, own: Rows, valid: Rows
) -> dict[str, Any]:
    """Each gets the examples that its measured speed fits into the time, so its schedule ends on time."""

    def fitting(name: str) -> int:
        measured = results["runs"][name]
        return max(
            int(results["stock_batch_size"]), int(seconds * measured["examples"] / measured["seconds"])
        )

    return {
        "ours": asdict(isolated(ours, settings, shared[: fitting("ours")], valid)),
        "stock": asdict(
            isolated(stock, settings, own[: fitting("stock")], results["stock_batch_size"], valid)
        ),
    }


def saved_in_4_bits(model: str, folder: Path) -> str:
    if ModelShape.of(model).bits:
        return str(model_folder(model))
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch, redirect_stdout(sys.stderr):
            mlx_lm.convert(str(model_folder(model)), f"{scratch}/base", quantize=True, q_bits=4)
            Path(scratch, "base").rename(folder)
    return str(folder)


def _flatten(windows: Sequence[Rows]) -> Rows:
    return [row for window in windows for row in window]
