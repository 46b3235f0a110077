"""A scope's messages and feedback, split into what a personal tune learns from and what judges it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from random import Random
from typing import Self

from ..data_prep.conversation import Question
from ..data_prep.personal import is_statement
from ..kernel import Memory, PagefaultError
from ..kernel.store import Store
from ..kernel.store.feedback import Feedback, read_feedback

FEWEST = 12  # Statements and marked replies together.
_MOST_MESSAGES = 2000
_LATEST = timedelta(weeks=2)
_HELD_OUT = (0.1, 0.3)  # The least and the most, as shares, whatever those weeks hold.


@dataclass(frozen=True)
class Stretch:
    messages: list[Memory]  # All that had been said by its end.
    statements: list[Memory]  # Its own, to write questions about.
    feedback: list[Feedback]
    questions: Sequence[Question] = ()  # Any that are written already.
    wanted: int | None = None  # The most questions to write.

    @property
    def today(self) -> date | None:
        said = self.messages[-1].said_at if self.messages else None
        return said.date() if said else None

    def sample(self, most: int) -> Self:
        """Every statement may be tried, since most give no sound question."""
        return replace(self, statements=Random(0).sample(self.statements, len(self.statements)), wanted=most)


@dataclass(frozen=True)
class SplitChat:
    earlier: Stretch
    latest: Stretch


def read_history(store: Store) -> SplitChat:
    messages = [replace(memory, supersedes=None) for memory in store.recent(_MOST_MESSAGES)]
    feedback = {each.question.id: each for each in read_feedback(store)}
    usable = [place for place, each in enumerate(messages) if each.id in feedback or is_statement(each)]
    if len(usable) < FEWEST:
        raise PagefaultError(
            f"There is too little to learn from: {len(usable)} statements and marked replies, "
            f"where a tune needs {FEWEST}. Chat some more, or import your history."
        )
    since = messages[-1].when - _LATEST
    fewest, most = (max(1, int(share * len(usable))) for share in _HELD_OUT)
    cut = usable[-min(most, max(fewest, sum(messages[place].when > since for place in usable)))]

    def period(start: int, end: int) -> Stretch:
        own = messages[start:end]
        marked = [feedback[memory.id] for memory in own if memory.id in feedback]
        return Stretch(messages[:end], list(filter(is_statement, own)), marked)

    return SplitChat(period(0, cut), period(cut, len(messages)))
