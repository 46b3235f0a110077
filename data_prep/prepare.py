"""Conversations in; train.jsonl, open.jsonl, valid.jsonl and a manifest out."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from itertools import cycle, groupby, islice
from pathlib import Path
from random import Random

from ..kernel import Handler, PagefaultError, Profile
from ..kernel.files import replacing
from ..kernel.paging.models import Embedder
from ..kernel.window import CountTokens, estimate_tokens
from .conversation import Conversation, open_conversation
from .lessons import PreparedRow
from .mix import Mix
from .people import PeopleSplit, read_people
from .people.scene_files import PEOPLE, read_scenes
from .recipe import Recipe, split_conversations
from .summary import Summary, shared_lengths, summarise
from .teacher import Teacher

__all__ = ["Recipe", "Summary", "has_reply", "prepare_examples", "rehearsal_rows"]

FORMAT_VERSION = 1
VALIDATION_QUESTIONS = 40  # Of each conversation.
_FRAME, _UNWRITTEN = 16, 64  # Tokens that a chat template adds to a row, and those of a sampled reply.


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
    """Write the examples. Progress is counted in questions. With no conversations, all data is made up."""
    train, valid = split_conversations(conversations, recipe)
    people = [*islice(cycle(_messy("fitting")), recipe.messy)] if recipe.messy else []
    people += read_scenes(recipe.people)
    taught = [*people, *train * recipe.passes]
    checked = [*valid, *(_messy("validation")[: len(people)] if people else ())]
    left: Counter[str] = Counter()
    for each in taught:
        left[each.id] += len(each.questions)
    left.update({each.id: min(len(each.questions), VALIDATION_QUESTIONS) for each in checked})
    total = left.total()

    def rows(sources: Sequence[Conversation], mix: Mix | None) -> list[PreparedRow]:
        windows = []
        for window in _windows(sources, recipe, profile, embedder, calculator, mix):
            windows.append(window)
            left[window[0]["conversation"]] -= len(window)
            on_progress(total - (+left).total(), total)  # Later rounds may take a source below none left.
        if not any(map(has_reply, (row for window in windows for row in window))):
            purpose = "training" if mix else "validation"
            raise PagefaultError(f"There are no {purpose} examples. Add conversations or made-up people.")
        Random(recipe.seed).shuffle(windows)  # So that the top of a file is a fair sample of it.
        return [row for window in windows for row in window]

    _write(out, {})  # Fail now if the folder cannot be made.
    on_progress(0, total)
    train_rows, valid_rows = rows(taught, Mix(recipe.fault_share)), rows(checked, None)
    on_progress(total, total)
    count_tokens = profile.count_tokens or estimate_tokens
    summary = Summary(summarise(train_rows, count_tokens), summarise(valid_rows, count_tokens))
    files = {
        "train.jsonl": _jsonl(list(filter(has_reply, train_rows))),
        "open.jsonl": _jsonl([row for row in train_rows if not has_reply(row)]),
        "valid.jsonl": _jsonl(valid_rows),
    }
    manifest = {
        "format_version": FORMAT_VERSION,
        "prompt_version": profile.prompt_version,
        "limits": asdict(profile.limits),
        "recipe": asdict(recipe),
        "data_hash": hashlib.sha256(b"".join(files.values())).hexdigest()[:16],
        "train_conversations": [conversation.id for conversation in train],
        "valid_conversations": [conversation.id for conversation in valid],
        "sources": [PEOPLE] * bool(people),
        "summary": asdict(summary),
    }
    _write(out, {"manifest.json": f"{json.dumps(manifest, indent=2)}\n".encode(), **files})
    return summary


def rehearsal_rows(people: int, profile: Profile, embedder: Embedder | str | None) -> list[PreparedRow]:
    """Examples on made-up people, which keep a personal tune from forgetting the protocol."""
    recipe = Recipe()
    windows = _windows(read_scenes(people), recipe, profile, embedder, None, Mix(recipe.fault_share))
    return [row for window in windows for row in window]


def _windows(
    sources: Sequence[Conversation],
    recipe: Recipe,
    profile: Profile,
    embedder: Embedder | str | None,
    calculator: Handler | None,
    mix: Mix | None,
) -> Iterator[list[PreparedRow]]:
    """The rows of each window. Without a mix, each question has its own. A repeated source is stored once."""
    first = {source.id: place for place, source in reversed(list(enumerate(sources)))}
    for name, group in groupby(sorted(sources, key=lambda each: first[each.id]), lambda each: each.id):
        passes = list(group)
        with open_conversation(passes[0], embedder=embedder, profile=profile) as kernel:
            rng = Random(f"{recipe.seed}:{name}")
            teacher = Teacher(passes[0], kernel, profile.limits, recipe, calculator, rng)
            lessons = (
                (lesson for _ in passes for lesson in teacher.lessons(mix))
                if mix
                else teacher.own_windows(VALIDATION_QUESTIONS)
            )
            for place, lesson in enumerate(lessons):
                if lesson.examples:
                    rows = list(lesson.rows(name, f"{name}/{place}"))
                    yield _within(recipe.step_tokens, rows, kernel.count_tokens, Random(f"{name}/{place}"))


def _within(limit: int, rows: list[PreparedRow], count_tokens: CountTokens, rng: Random) -> list[PreparedRow]:
    """Rows are dropped at random, which keeps the mix."""
    if limit:
        prefix, branches = shared_lengths(rows, count_tokens)
        costs = [
            _FRAME + n + _UNWRITTEN * (not has_reply(row)) for n, row in zip(branches, rows, strict=True)
        ]
        while len(rows) > 1 and prefix + sum(costs) > limit:
            dropped = rng.randrange(len(rows))
            del rows[dropped], costs[dropped]
    return rows


def _messy(split: PeopleSplit) -> list[Conversation]:
    return [person for person in read_people(split) if person.messy]


def has_reply(row: PreparedRow) -> bool:
    return row["messages"][-1]["role"] == "assistant"


def _jsonl(rows: Sequence[PreparedRow]) -> bytes:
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
