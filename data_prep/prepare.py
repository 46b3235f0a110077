"""Conversations in; train.jsonl, valid.jsonl and a manifest out."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from random import Random

from ..kernel import Handler, PagefaultError, Profile
from ..kernel.files import replacing
from ..kernel.paging.models import Embedder
from ..kernel.window import estimate_tokens
from .conversation import Conversation
from .lessons import Row
from .people.scene_files import PEOPLE, Person, read_scenes
from .recipe import Recipe, split_conversations
from .sources import Sources
from .squad import SQUAD
from .summary import Summary, summarise
from .synthetic import generate_chats, generate_drills, generate_sums

__all__ = ["Recipe", "Summary", "prepare_examples"]

FORMAT_VERSION = 1
VALIDATION_PEOPLE = 4
VALIDATION_WINDOWS = 30  # Of drills, and of sums.


def prepare_examples(
    conversations: Sequence[Conversation],
    out: Path,
    recipe: Recipe,
    profile: Profile,
    *,
    embedder: Embedder | str | None,
    calculator: Handler | None = None,
    paragraphs: Sequence[Conversation] = (),
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Summary:
    """Write the examples. Progress is counted in messages. With no conversations, all data is generated."""
    if recipe.sums and calculator is None:
        raise PagefaultError("A recipe with sums needs the calculator that they teach.")
    count_tokens = profile.count_tokens or estimate_tokens
    train, valid = split_conversations(conversations, recipe)
    chats = generate_chats(recipe.synthetic_chats + recipe.validation_chats, recipe.seed)
    train_chats, valid_chats = chats[: recipe.synthetic_chats], chats[recipe.synthetic_chats :]
    people = read_scenes()[: recipe.people]
    valid_people = read_scenes(validation=True)[: min(recipe.people, VALIDATION_PEOPLE)]
    paged = (*train, *valid, *chats, *(person.conversation for person in (*people, *valid_people)))
    done, total = 0, sum(len(conversation.memories) for conversation in paged)

    def advance(messages: int) -> None:
        nonlocal done
        on_progress(done := done + messages, total)

    def rows(
        real: list[Conversation], generated: list[Conversation], people: list[Person], *, shared: bool
    ) -> list[Row]:
        source = Sources(recipe, profile, embedder, advance, shared)
        drills, sums = (n if shared else min(n, VALIDATION_WINDOWS) for n in (recipe.drills, recipe.sums))
        found = [
            *source.conversations(real, generated=False),
            *source.conversations(generated, generated=True),
            *source.short_chats(generate_drills(drills, recipe.seed, reserved=not shared)),
            *source.short_chats(generate_sums(sums, recipe.seed, reserved=not shared), calculator),
            *source.people(people),
            *source.short_chats(paragraphs if shared else [], name=SQUAD.name),
        ]
        if not found:
            purpose = "training" if shared else "validation"
            raise PagefaultError(f"There are no {purpose} examples. Add conversations or generated chats.")
        Random(recipe.seed).shuffle(found)  # So that the top of a file is a fair sample of it.
        return [row for window in found for row in window]

    _write(out, {})  # Fail now if the folder cannot be made.
    advance(0)
    train_rows = rows(train, train_chats, people, shared=True)
    valid_rows = rows(valid, valid_chats, valid_people, shared=False)
    summary = Summary(summarise(train_rows, count_tokens), summarise(valid_rows, count_tokens))
    files = {"train.jsonl": _jsonl(train_rows), "valid.jsonl": _jsonl(valid_rows)}
    manifest = {
        "format_version": FORMAT_VERSION,
        "prompt_version": profile.prompt_version,
        "limits": asdict(profile.limits),
        "recipe": asdict(recipe),
        "data_hash": hashlib.sha256(b"".join(files.values())).hexdigest()[:16],
        "train_conversations": [conversation.id for conversation in train],
        "valid_conversations": [conversation.id for conversation in valid],
        "sources": [PEOPLE] * bool(people) + [SQUAD.name] * bool(paragraphs),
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
