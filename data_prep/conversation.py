"""A conversation with questions about it, whatever its source."""

from dataclasses import dataclass
from datetime import date

from ..kernel import Memory


@dataclass(frozen=True)
class Question:
    index: int  # Its place in the source's list of questions.
    text: str
    answer: str | None  # None if the conversation does not answer it.
    category: str
    evidence: tuple[str, ...] = ()  # Memory ids. For an unanswerable question, the bait.


@dataclass(frozen=True)
class Conversation:
    id: str
    memories: list[Memory]
    questions: list[Question]
    today: date | None = None  # The day on which the questions are asked.
