"""Word-level judgements: whether a text holds an answer, and what to search for when none does."""

import re
from functools import lru_cache

from ..kernel.text.words import STOP_WORDS, stems, vocabulary

_WORD = re.compile(r"\w+(?:['’-]\w+)*")
# Words that frame a question, and would not be in the message that answers it.
_FRAMING = vocabulary("""
    according besides describe described kind kinds likely mention mentioned mentions often one recently said
    say share shared something sort specific thing things type types whether
    ever im ive still whats whens wheres whos
""")
_MONTH = "January|February|March|April|May|June|July|August|September|October|November|December"
_DATE = re.compile(rf"\b(?:{_MONTH}|(?:19|20)\d\d|\d+(?:st|nd|rd|th))\b|\b\d\d?(?= (?:{_MONTH}))")
TOPIC_WORDS = 6


@lru_cache(maxsize=8192)
def stems_of(text: str) -> frozenset[str]:
    """Cached, because labelling compares every question with every message."""
    return frozenset(stems(text))


@lru_cache(maxsize=1024)
def answer_parts(question: str, answer: str) -> list[frozenset[str]]:
    """The stems of each item in an answer, less those that the question already gives."""
    parts = (stems_of(part) - stems_of(question) for part in re.split(r"[,;]| and ", answer))
    return [part for part in parts if part]


def holds(text: str, part: frozenset[str]) -> bool:
    return 2 * len(part & stems_of(text)) >= len(part)


def content_words(text: str) -> list[str]:
    """As they are written, in order."""
    words = (re.sub(r"['’]s$", "", word) for word in _WORD.findall(text))
    return list(dict.fromkeys(word for word in words if word.lower() not in STOP_WORDS | _FRAMING))


def topic_of(question: str) -> str:
    """The question's own content words. Dates go first if there are too many."""
    words = content_words(question)
    if len(words) > TOPIC_WORDS:
        words = content_words(_DATE.sub("", re.sub(rf"({_MONTH}) \d\d?\b", r"\1", question))) or words
    return " ".join((words or _WORD.findall(question))[:TOPIC_WORDS]) or "the question"


def tidy_answer(answer: str) -> str:
    """Write dates as the window does, so that the model learns to copy them."""
    answer = re.sub(rf"\b({_MONTH}) (\d\d?)(?:st|nd|rd|th)?,? ?(\d{{4}})\b", r"\2 \1 \3", answer)
    return " ".join(re.sub(rf"\b({_MONTH})[,.] ?(\d{{4}})\b", r"\1 \2", answer).split())
