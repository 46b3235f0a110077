"""Preparing examples, from before profiles."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ..data_prep.conversation import Conversation
from ..data_prep.prepare import Recipe, Summary, prepare_examples
from ..kernel import Handler, Limits, Profile
from ..kernel.paging.models import Embedder
from ..kernel.window import CountTokens
from .moves import PROMPT_VERSION


def prepare(
    conversations: Sequence[Conversation],
    out: Path,
    recipe: Recipe,
    *,
    limits: Limits,
    embedder: Embedder | str | None,
    count_tokens: CountTokens,
    calculator: Handler | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Summary:
    profile = Profile(PROMPT_VERSION, limits, count_tokens)
    return prepare_examples(
        conversations, out, recipe, profile, embedder=embedder, calculator=calculator, on_progress=on_progress
    )
