"""Messages that need no memory, and typing as people type."""

import re
import tomllib
from functools import cache
from pathlib import Path
from random import Random

from .conversation import GENERAL, Question

_TYPO = 0.4  # Of untidy messages, those with a slip of the finger.
_SHORT_FORMS = {"you": "u", "are": "r", "with": "w", "about": "abt", "please": "pls", "what is": "whats"}


@cache
def general_messages() -> list[Question]:
    groups = tomllib.loads((Path(__file__).parent / "people" / "talk.toml").read_text("utf-8"))
    return [Question(-1, text, "", GENERAL) for group in groups.values() for text in group]


def untidy(text: str, rng: Random) -> str:
    """In lower case, with little punctuation, and perhaps a short form or a typo. Numbers are left alone."""
    text = re.sub(r"(?<=[a-z])['’](?=[a-z])|[.?!]+$", "", text.lower())
    for long, short in _SHORT_FORMS.items():
        if rng.random() < 0.3:
            text = re.sub(rf"\b{long}\b", short, text)
    if (long_words := list(re.finditer("[a-z]{6,}", text))) and rng.random() < _TYPO:
        word = rng.choice(long_words)
        at = rng.randrange(word.start() + 2, word.end() - 1)
        text = text[:at] + rng.choice([text[at + 1], text[at + 1] + text[at]]) + text[at + 2 :]
    return text
