"""Adapters side by side: how their losses fell, and what they reply to the same prompts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..inference.adapters import read_manifest
from ..inference.generation import LocalModel
from ..kernel import Kernel
from ..kernel.prompt import Message
from ..training.metrics import MetricsLog, Points
from ..training.rows import Row, read_rows

_REPLY_TOKENS = 96


@dataclass(frozen=True)
class Side:
    adapter: Path
    base_model: str
    steps: int
    data_hash: str
    losses: Points  # By step.
    valid_losses: Points
    replies: list[str]  # To the questions, and then to the rows.


def draw_rows(data: Path, limit: int) -> list[Row]:
    """Chats from all over a file, or over a folder's valid.jsonl."""
    rows = [row for row in read_rows(data / "valid.jsonl" if data.is_dir() else data) if row.messages]
    return rows[:: max(1, len(rows) // limit)][:limit]


def examine(adapter: Path, questions: Sequence[str], rows: Sequence[Row], kernel: Kernel) -> Side:
    """An adapter that was trained to use memories answers the questions from `kernel`'s."""
    manifest, metrics, replies = read_manifest(adapter), MetricsLog(adapter), []
    if questions or rows:
        model = replace(LocalModel.open(adapter=adapter), max_tokens=_REPLY_TOKENS)

        def reply(messages: Sequence[Message]) -> str:
            return "".join(model.reply(messages).pieces).strip()

        for question in questions:
            asked = [Message(role="user", content=question)]
            replies.append(kernel.ask(question, model).text if manifest.teaches_faults else reply(asked))
        replies += [reply(row.messages[:-1]) for row in rows]
    curves = metrics.curve("loss"), metrics.curve("valid_loss")
    return Side(adapter, manifest.base_model, manifest.steps, manifest.data_hash, *curves, replies)
