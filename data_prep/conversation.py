"""A conversation with questions about it, whatever its source."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

from ..kernel import Kernel, Memory, Profile
from ..kernel.paging.models import Embedder
from ..kernel.window import CountTokens, estimate_tokens

GENERAL = "general"  # The category of whatever needs no memory: greetings, statements and tasks.


@dataclass(frozen=True)
class Question:
    index: int  # Its place in the source's list of questions.
    text: str
    answer: str | None  # None if the conversation does not answer it.
    category: str
    evidence: tuple[str, ...] = ()  # Memory ids. For an unanswerable question, the bait.
    reply: str | None = None  # A sentence that holds `answer`, where the source has one.
    topics: tuple[str, ...] = ()  # What to search for when each piece of evidence is missing, if known.
    twin: int | None = None  # The index of an answerable question that this one resembles.
    follow_up: str | None = None  # A shorter way to ask it straight after its twin: "And the pool?"
    small_talk: bool = False  # A general turn that is a greeting or a statement, not a task.
    disputed: bool = False  # The errata found the source's answer faulty.
    calculation: str | None = None  # What a calculator must be asked to get `answer`.


@dataclass(frozen=True)
class Conversation:
    id: str
    memories: list[Memory]
    questions: list[Question]
    today: date | None = None  # The day on which the questions are asked.
    changes: tuple[tuple[str, str], ...] = ()  # Ids of a statement, and of a later one that updates it.
    lookalikes: tuple[tuple[str, str], ...] = ()  # Pairs that resemble a change, and both stay true.
    brief: bool = False  # Its answers are a few words, so the model is asked for no more.

    @cached_property
    def all_changes(self) -> set[tuple[str, str]]:
        """With A to C wherever A changed to B, and B to C."""
        pairs = set(self.changes)
        while further := {(a, d) for a, b in pairs for c, d in self.changes if b == c} - pairs:
            pairs |= further
        return pairs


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
