"""Conversations in; train.jsonl, valid.jsonl and a manifest out."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from random import Random
from typing import Any

from ..kernel import Limits, PagefaultError
from ..kernel.files import replacing
from ..kernel.prompt import PROMPT_VERSION, Message, build_prompt
from ..kernel.window import CountTokens
from .conversation import Conversation, open_conversation
from .names import rename
from .recipe import Recipe, split_conversations
from .summary import SYNTHETIC, Row, Summary, summarise
from .synthetic import generate_chats
from .windows import Lesson, Mix, SharedWindows, own_windows

__all__ = ["Recipe", "Summary", "prepare"]

FORMAT_VERSION = 1
EMPTY_EVERY = 6  # One generated chat in so many is also asked with nothing remembered.


def prepare(
    conversations: Sequence[Conversation],
    out: Path,
    recipe: Recipe,
    *,
    limits: Limits,
    embedder: Any,
    count_tokens: CountTokens,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Summary:
    """Write the examples. Progress is counted in messages. With no conversations, all data is generated."""
    train, valid = split_conversations(conversations, recipe)
    chats = generate_chats(recipe.synthetic_chats + recipe.validation_chats, recipe.seed)
    train_chats, valid_chats = chats[: recipe.synthetic_chats], chats[recipe.synthetic_chats :]
    done, total = 0, sum(len(conversation.memories) for conversation in (*train, *valid, *chats))

    def rows(sources: list[Conversation], *, generated: bool, shared: bool) -> Iterator[list[Row]]:
        nonlocal done
        mix = Mix(recipe.fault_share)
        for number, source in enumerate(sources):
            with open_conversation(source, embedder=embedder, count_tokens=count_tokens) as kernel:
                if shared:
                    windows = SharedWindows(source, kernel, recipe, limits, mix)
                    # A new chat costs nothing, so generated ones are not regrouped.
                    lessons = [
                        one for _ in range(1 if generated else recipe.passes) for one in windows.regroup()
                    ]
                    if generated and number % EMPTY_EVERY == 0:
                        lessons.append(windows.empty_memory())
                else:
                    lessons = list(own_windows(source, kernel, limits))
            for place, lesson in enumerate(lessons):
                yield _rows(lesson, source, SYNTHETIC if generated else source.id, f"{source.id}/{place}")
            done += len(source.memories)
            on_progress(done, total)

    def split(name: str, real: list[Conversation], generated: list[Conversation]) -> list[Row]:
        shared = name == "training"
        windows = [
            *rows(real, generated=False, shared=shared),
            *rows(generated, generated=True, shared=shared),
        ]
        if not windows:
            raise PagefaultError(f"There are no {name} examples. Add conversations or generated chats.")
        Random(recipe.seed).shuffle(windows)  # So that the top of a file is a fair sample of it.
        return [row for window in windows for row in window]

    _write(out, {})  # Fail now if the folder cannot be made.
    on_progress(done, total)
    train_rows, valid_rows = split("training", train, train_chats), split("validation", valid, valid_chats)
    summary = Summary(summarise(train_rows, count_tokens), summarise(valid_rows, count_tokens))
    files = {"train.jsonl": _jsonl(train_rows), "valid.jsonl": _jsonl(valid_rows)}
    manifest = {
        "format_version": FORMAT_VERSION,
        "prompt_version": PROMPT_VERSION,
        "limits": asdict(limits),
        "recipe": asdict(recipe),
        "data_hash": hashlib.sha256(b"".join(files.values())).hexdigest()[:16],
        "train_conversations": [conversation.id for conversation in train],
        "valid_conversations": [conversation.id for conversation in valid],
        "summary": asdict(summary),
    }
    _write(out, {"manifest.json": f"{json.dumps(manifest, indent=2)}\n".encode(), **files})
    return summary


def _rows(lesson: Lesson, source: Conversation, conversation: str, window: str) -> list[Row]:
    rows = []
    for example in lesson.examples:
        question, reply = rename(example.question.text, lesson.names), rename(example.reply, lesson.names)
        messages = build_prompt(lesson.window, question, today=source.today, reloads=example.reloads)
        messages.append(Message(role="assistant", content=reply))
        rows.append(Row(messages=messages, kind=example.kind, conversation=conversation, window=window))
    return rows


def _jsonl(rows: Sequence[Row]) -> bytes:
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def _write(out: Path, files: dict[str, bytes]) -> None:
    """Write every file in full before any replaces an old one. The first given is replaced last."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            for name, data in files.items():
                file = stack.enter_context(replacing(out / name))
                file.write(data)
                file.flush()
    except OSError as error:
        raise PagefaultError(f"Cannot write the examples to {out}: {error.strerror}.") from error
