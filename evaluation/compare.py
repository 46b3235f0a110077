"""Base against tuned, on conversations that the adapter never saw."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..data_prep.conversation import Conversation
from ..inference.adapters import Manifest
from ..kernel import Model, PagefaultError
from ..kernel.files import write_json
from .measures import f1_gain, measure
from .predictions import Exam, predict, write_predictions


def check_held_out(conversations: Sequence[Conversation], manifest: Manifest) -> None:
    for conversation in conversations:
        if conversation.id in manifest.train_conversations + manifest.valid_conversations:
            raise PagefaultError(
                f"The adapter was trained or calibrated on {conversation.id}, so it cannot be scored there."
            )


def compare(
    exam: Exam, models: dict[str, Callable[[], Model]], out: Path, tick: Callable[[], None] = lambda: None
) -> dict[str, Any]:
    """Write each model's predictions and `results.json`. Models are made in turn, so only one is in memory."""
    predictions = {}
    for name, make in models.items():
        predictions[name] = predict(exam, make(), tick)
        write_predictions(out / f"{name}.jsonl", predictions[name])

    results: dict[str, Any] = {
        "conversations": [conversation.id for conversation in exam.conversations],
        "questions": len(exam.questions),
        "limits": asdict(exam.limits),
    }
    for name, rows in predictions.items():
        results[name] = {
            key: asdict(value) if value else None for key, value in measure(exam.questions, rows).items()
        }
    if "tuned" in predictions and (
        gain := f1_gain(exam.questions, predictions["base"], predictions["tuned"])
    ):
        results["f1_gain"] = asdict(gain)
    write_json(out / "results.json", results)
    return results
