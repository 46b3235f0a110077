"""Conversations in; train.jsonl, valid.jsonl and a manifest out."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from random import Random

from ..kernel import Handler, PagefaultError, Profile
from ..kernel.files import replacing
from ..kernel.paging.models import Embedder
from ..kernel.window import estimate_tokens
from .conversation import Conversation, open_conversation
from .lessons import SYNTHETIC, Row, own_windows, whole_window, with_calculator
from .recipe import Recipe, split_conversations
from .summary import Summary, summarise
from .synthetic import generate_chats, generate_drills, generate_sums
from .windows import Mix, SharedWindows

__all__ = ["Recipe", "Summary", "prepare_examples"]

FORMAT_VERSION = 1
EMPTY_EVERY = 6  # One generated chat in so many is also asked with nothing remembered.
UNAIDED_EVERY = (
    4  # One window of sums in so many has no calculator, so that the model calls it only if offered.
)
VALIDATION_WINDOWS = 30  # Of drills, and of sums.


def prepare_examples(
    conversations: Sequence[Conversation],
    out: Path,
    recipe: Recipe,
    profile: Profile,
    *,
    embedder: Embedder | str | None,
    calculator: Handler | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Summary:
    """Write the examples. Progress is counted in messages. With no conversations, all data is generated."""
    if recipe.sums and calculator is None:
        raise PagefaultError("A recipe with sums needs the calculator that they teach.")
    limits, count_tokens = profile.limits, profile.count_tokens or estimate_tokens
    train, valid = split_conversations(conversations, recipe)
    chats = generate_chats(recipe.synthetic_chats + recipe.validation_chats, recipe.seed)
    train_chats, valid_chats = chats[: recipe.synthetic_chats], chats[recipe.synthetic_chats :]
    done, total = 0, sum(len(conversation.memories) for conversation in (*train, *valid, *chats))

    def windows(sources: list[Conversation], *, generated: bool, shared: bool) -> Iterator[list[Row]]:
        nonlocal done
        mix = Mix(recipe.fault_share)
        for number, source in enumerate(sources):
            with open_conversation(source, embedder=embedder, profile=profile) as kernel:
                if not shared:
                    lessons = own_windows(source, kernel, limits)
                elif generated:  # A new chat costs nothing, so these are not regrouped.
                    lessons = SharedWindows(source, kernel, recipe, limits, mix).lessons(
                        passes=1, and_empty=number % EMPTY_EVERY == 0
                    )
                else:
                    lessons = SharedWindows(source, kernel, recipe, limits, mix).lessons(recipe.passes)
                for place, lesson in enumerate(lessons):
                    name = SYNTHETIC if generated else source.id
                    yield list(lesson.rows(name, f"{source.id}/{place}", source.today))
            done += len(source.memories)
            on_progress(done, total)

    def short_chats(sources: list[Conversation], handler: Handler | None = None) -> Iterator[list[Row]]:
        for number, source in enumerate(sources):
            with open_conversation(source, embedder=None, profile=profile) as kernel:
                lesson = whole_window(source, kernel, limits)
            if handler and number % UNAIDED_EVERY:
                lesson = with_calculator(lesson, handler)
            if lesson.examples:
                yield list(lesson.rows(SYNTHETIC, source.id, source.today))

    def rows(real: list[Conversation], generated: list[Conversation], *, shared: bool) -> list[Row]:
        found = [
            *windows(real, generated=False, shared=shared),
            *windows(generated, generated=True, shared=shared),
        ]
        for generate, count, handler in (
            (generate_drills, recipe.drills, None),
            (generate_sums, recipe.sums, calculator),
        ):
            count = count if shared else min(count, VALIDATION_WINDOWS)
            found += short_chats(generate(count, recipe.seed, reserved=not shared), handler)
        if not found:
            purpose = "training" if shared else "validation"
            raise PagefaultError(f"There are no {purpose} examples. Add conversations or generated chats.")
        Random(recipe.seed).shuffle(found)  # So that the top of a file is a fair sample of it.
        return [row for window in found for row in window]

    _write(out, {})  # Fail now if the folder cannot be made.
    on_progress(done, total)
    train_rows, valid_rows = rows(train, train_chats, shared=True), rows(valid, valid_chats, shared=False)
    summary = Summary(summarise(train_rows, count_tokens), summarise(valid_rows, count_tokens))
    files = {"train.jsonl": _jsonl(train_rows), "valid.jsonl": _jsonl(valid_rows)}
    manifest = {
        "format_version": FORMAT_VERSION,
        "prompt_version": profile.prompt_version,
        "limits": asdict(limits),
        "recipe": asdict(recipe),
        "data_hash": hashlib.sha256(b"".join(files.values())).hexdigest()[:16],
        "train_conversations": [conversation.id for conversation in train],
        "valid_conversations": [conversation.id for conversation in valid],
        "summary": asdict(summary),
    }
    _write(out, {"manifest.json": f"{json.dumps(manifest, indent=2)}\n".encode(), **files})
    return summary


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
