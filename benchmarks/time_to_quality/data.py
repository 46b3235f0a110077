"""The two sets of rows that both trainers get."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from ...data_prep import topical_chat
from ...data_prep.conversation import Conversation
from ...data_prep.prepare import prepare_examples
from ...data_prep.recipe import Recipe, split_conversations
from ...kernel import PagefaultError, Profile
from ...kernel.files import write_text
from ...kernel.window import CountTokens
from ...training.loss import DISTILLED_KIND
from ...training.rows import by_window, read_rows
from ..train import LIMITS

VALID_WINDOWS, VALID_CHATS = 10, 150

Record = dict[str, Any]


def write_shared(folder: Path, conversations: Sequence[Conversation], count_tokens: CountTokens) -> None:
    """LoCoMo's questions on shared windows. Version 1's never change, so old and new results compare."""
    recipe, profile = (
        Recipe(),
        Profile(1, LIMITS, count_tokens),
    )

    def windows(wanted: list[Conversation], other: Conversation) -> list[list[Record]]:
        sources = [conversations[recipe.held_out], other, *wanted]
        with TemporaryDirectory() as scratch:
            prepare_examples(sources, Path(scratch), replace(recipe, validation=(1,)), profile, embedder=None)
            rows = read_rows(Path(scratch, "train.jsonl"))
        # We train a general question towards the base model, and mlx-lm can only learn its written reply.
        return [[row.record for row in group if row.kind != DISTILLED_KIND] for group in by_window(rows)]

    train, valid = split_conversations(conversations, recipe)
    _write(folder, windows(train, valid[0]), windows(valid, train[0])[:VALID_WINDOWS])


def write_unshared(folder: Path, corpora: Path) -> None:
    """A message of Topical-Chat and its reply. No message is in two rows, and no chat on both sides."""
    if not (path := corpora / topical_chat.FILE).is_file():
        raise PagefaultError(f"There is no {path.name} in {corpora}.")
    chats = list(map(_exchanges, topical_chat.read_topical_chat(path)))
    (rng := Random(0)).shuffle(chats)
    held = min(VALID_CHATS, len(chats) // 2)
    _write(folder, chats[held:], [[rng.choice(chat)] for chat in chats[:held]])


def _exchanges(chat: list[str]) -> list[Record]:
    said = [message.strip() for message in chat]
    return [
        {"messages": [{"role": "user", "content": message}, {"role": "assistant", "content": reply}]}
        for message, reply in zip(said[::2], said[1::2], strict=False)
        if message and reply
    ]


def _write(folder: Path, train: list[list[Record]], valid: list[list[Record]]) -> None:
    for name, groups in (("valid.jsonl", valid), ("train.jsonl", train)):
        write_text(folder / name, "".join(f"{json.dumps(row)}\n" for group in groups for row in group))
