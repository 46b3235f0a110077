"""Data sets from the Hugging Face Hub, written out as the JSON Lines that the trainer reads."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import datasets

from ..kernel import PagefaultError
from ..kernel.files import home, write_text


@dataclass(frozen=True)
class HubData:
    """An entry of `hf_dataset` in mlx-lm's config. A feature is the name of a column."""

    path: str
    train_split: str = "train"
    valid_split: str | None = None  # Default: the data set's own, if it has one.
    test_split: str | None = None  # Not read.
    chat_feature: str = "messages"
    prompt_feature: str = "prompt"
    completion_feature: str = "completion"
    text_feature: str = "text"
    config: dict[str, Any] = field(default_factory=dict)  # For `datasets.load_dataset`.


def fetch(sources: Sequence[HubData]) -> Path:
    """A folder with their train.jsonl, and their valid.jsonl if they have validation rows."""
    name = re.sub(r"\W+", "-", sources[0].path)[-40:].strip("-")
    folder = home() / "cache" / "hub" / f"{name}-{hashlib.sha256(repr(sources).encode()).hexdigest()[:8]}"
    files: dict[str, list[str]] = {}
    for source in sources:
        for file, split in _splits(source).items():
            files.setdefault(file, []).extend(_lines(split, source))
    for file, lines in files.items():
        write_text(folder / file, "".join(lines))
    return folder


def _splits(source: HubData) -> dict[str, Any]:
    try:
        names = datasets.load_dataset(source.path, **source.config)
        valid = source.valid_split or next((name for name in ("valid", "validation") if name in names), None)
        wanted = {"train.jsonl": source.train_split} | ({"valid.jsonl": valid} if valid else {})
        return {
            file: datasets.load_dataset(source.path, split=split, **source.config)
            for file, split in wanted.items()
        }
    except Exception as error:  # The library raises its own errors, Arrow's and its HTTP client's.
        cause = str(error).strip().partition("\n")[0]
        raise PagefaultError(
            f"{source.path} is no folder here, nor a data set that loads: {cause}"
        ) from error


def _lines(split: Any, source: HubData) -> Iterator[str]:
    columns = {
        "messages": source.chat_feature,
        "prompt": source.prompt_feature,
        "completion": source.completion_feature,
        "text": source.text_feature,
        "tools": "tools",
    }
    found = {key: column for key, column in columns.items() if column in split.column_names}
    if not found.keys() & {"messages", "completion", "text"}:
        raise PagefaultError(
            f"{source.path} has the columns {', '.join(split.column_names)}. "
            "Name the ones to train on, under `hf_dataset` in a --config file."
        )
    for row in split.select_columns(list(set(found.values()))):
        record = {key: _as_written(row[column], split.features[column]) for key, column in found.items()}
        yield json.dumps(record, default=str) + "\n"


def _as_written(value: Any, feature: Any) -> Any:
    """Arrow pads each object with the fields of all others in its column, as null. JSON columns are exact."""
    if isinstance(value, list) and hasattr(feature, "feature"):
        return [_as_written(each, feature.feature) for each in value]
    if isinstance(value, dict) and isinstance(feature, dict):
        return {key: _as_written(each, feature[key]) for key, each in value.items() if each is not None}
    return value
