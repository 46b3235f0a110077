"""A conversation with questions about it, whatever its source."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any, Self

from ..kernel import Kernel, Memory, Profile
from ..kernel.paging.models import Embedder
from ..kernel.text.dates import annotate, write_day
from ..kernel.window import CountTokens, estimate_tokens

GENERAL = "general"  # The category of whatever needs no memory: greetings, statements and tasks.
YES_NO = "yes-no"  # Its answer is "Yes" or "No", or None if the conversation never told.


@dataclass(frozen=True)
class Question:
    index: int  # Its place in the source's list of questions.
    text: str
    answer: str | None  # None if the conversation does not answer it.
    category: str
    evidence: tuple[str, ...] = ()  # Memory ids. For an unanswerable question, the bait.
    reply: str | None = None  # A sentence that holds `answer`, where the source has one.
    topics: tuple[str, ...] = ()  # What to search for when the answer is not loaded, if known.
    disputed: bool = False  # The errata found the source's answer faulty.
    calculation: str | None = None  # What a calculator must be asked to get `answer`.
    accepted: tuple[str, ...] = ()  # A right reply states each, in one of its "a|b" forms. Else: `answer`.
    forbidden: tuple[str, ...] = ()  # What it may not state as true, such as the value before a change.
    grounds: str = ""  # What it may take dates and numbers from. If empty, they are not checked.
    follows: "Question | None" = None  # What is asked just before it, in the same chat.

    @property
    def chat(self) -> "list[Question]":
        """The questions of its chat, in order, with itself last."""
        return [*(self.follows.chat if self.follows else ()), self]

    def to_dict(self) -> dict[str, Any]:
        """What grading a reply needs."""
        names = ("text", "answer", "category", "accepted", "forbidden", "grounds")
        return {name: getattr(self, name) for name in names}

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        values: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in record.items()}
        return cls(0, **values)


@dataclass(frozen=True)
class Conversation:
    id: str
    memories: list[Memory]
    questions: list[Question]
    today: date | None = None  # The day on which the questions are asked.
    changes: tuple[tuple[str, str], ...] = ()  # Ids of a statement, and of a later one that updates it.
    lookalikes: tuple[tuple[str, str], ...] = ()  # Pairs that resemble a change, and both stay true.
    brief: bool = False  # Its answers are a few words, so the model is asked for no more.
    leans: tuple[tuple[str, str], ...] = ()  # A message, and a later one that makes no sense without it.
    messy: bool = False  # Typed as people type: in fragments and bursts, with typos.

    @cached_property
    def all_changes(self) -> set[tuple[str, str]]:
        """With A to C wherever A changed to B, and B to C."""
        pairs = set(self.changes)
        while further := {(a, d) for a, b in pairs for c, d in self.changes if b == c} - pairs:
            pairs |= further
        return pairs


def grounded(conversation: Conversation) -> Conversation:
    """Each question with its `grounds`: its evidence and what bears on that, dated, and any number said."""
    memories, today = {memory.id: memory for memory in conversation.memories}, conversation.today
    pairs = [*conversation.all_changes, *conversation.leans, *conversation.lookalikes]
    numbers = {n for memory in conversation.memories for n in re.findall(r"\d+(?:[.,:]\d+)*", memory.content)}
    common = [write_day(today) if today else "", "; ".join(sorted(numbers))]

    def dated(memory: Memory) -> str:
        said = memory.said_at
        return f"{write_day(said)}: {annotate(memory.content, said.date())}" if said else memory.content

    def grounds(question: Question) -> str:
        related = {id for pair in pairs if not set(pair).isdisjoint(question.evidence) for id in pair}
        return "\n".join([*(dated(memories[id]) for id in sorted(related.union(question.evidence))), *common])

    questions = [replace(q, grounds=grounds(q)) if q.evidence else q for q in conversation.questions]
    return replace(conversation, questions=questions)


def open_conversation(
    conversation: Conversation,
    *,
    embedder: Embedder | str | None,
    count_tokens: CountTokens = estimate_tokens,
    profile: Profile | None = None,
) -> Kernel:
    """A kernel that remembers this conversation and nothing else, and writes no file."""
    scope = (profile and profile.scope) or "user:default"
    kernel = Kernel.open(":memory:", scope=scope, embedder=embedder, count_tokens=count_tokens)
    try:
        kernel.add(conversation.memories)
    except BaseException:
        kernel.close()
        raise
    return kernel.using(profile) if profile else kernel
