"""Changing who is who, so that the model must read a window rather than remember its people."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random

from ..kernel import Memory
from .conversation import Question
from .recipe import Recipe
from .synthetic.wording import training_wording
from .words import answer_parts, holds, stems_of

Names = Mapping[str, str]  # From old to new.

_GENDERED = re.compile(r"\b(he|she|his|her|hers|him|himself|herself)\b", re.IGNORECASE)
_SHARED = re.compile(r"\b(we|us|our|together|both)\b", re.IGNORECASE)


def draw_names(speakers: Sequence[str], recipe: Recipe, rng: Random, text: str) -> Names:
    """New names for one window, unused in `text`. Trading names makes a trap's wording answerable."""
    draw = rng.random()
    if len(speakers) != 2 or draw >= recipe.mirror_share + recipe.rename_share:
        return {}
    if draw < recipe.mirror_share:
        return dict(zip(speakers, reversed(speakers), strict=True))
    unused = [name for name in training_wording().values["person"] if name.isalpha() and name not in text]
    return dict(zip(speakers, rng.sample(unused, 2), strict=True)) if len(unused) > 1 else {}


def rename(text: str, names: Names) -> str:
    """Replace whole names, and short forms such as "Deb" for "Deborah"."""

    def new_name(match: re.Match[str]) -> str:
        word = match[0]
        owners = [new for old, new in names.items() if old.startswith(word.removesuffix("s"))]
        nickname = (
            len(owners) == 1 and len(word.removesuffix("s")) > 1 and stems_of(word)
        )  # "And" is not Andrew.
        return names.get(word) or (owners[0] if nickname else word)

    return re.sub(r"\b[A-Z]\w+", new_name, text) if names else text


def rename_memory(memory: Memory, names: Names) -> Memory:
    if not names:
        return memory
    return replace(memory, content=rename(memory.content, names), speaker=rename(memory.speaker or "", names))


def wrong_speaker(question: Question, speakers: Sequence[str], loaded: Sequence[Memory]) -> Question | None:
    """The question asked about the other speaker, if what is loaded surely does not answer that."""
    named = [speaker for speaker in speakers if re.search(rf"\b{re.escape(speaker)}\b", question.text)]
    if len(speakers) != 2 or len(named) != 1 or question.category not in ("single-hop", "temporal"):
        return None
    if _GENDERED.search(question.text):  # A pronoun that no longer fits would give the trap away.
        return None
    parts = answer_parts(question.text, question.answer or "")
    for memory in loaded:
        if memory.id in question.evidence:
            if memory.speaker != named[0] or _SHARED.search(memory.content):
                return None
        elif memory.speaker != named[0] and any(holds(memory.content, part) for part in parts):
            return None
    text = rename(question.text, dict(zip(speakers, reversed(speakers), strict=True)))
    return replace(question, text=text, answer=None, category="adversarial", twin=question.index)
