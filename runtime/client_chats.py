"""Telling what is new in a request of the OpenAI API, whose clients resend the whole chat each time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from ..kernel import Answer, Memory
from ..kernel.prompt import Message
from ..kernel.session import RECENT_MESSAGES, Session
from ..kernel.store import Store
from ..kernel.store.rows import CURRENT, among, digest
from ..kernel.text.words import stems
from .templates import unwrap

PLACE = "client_turn"  # In a question's metadata: how many questions came before it in the client's chat.


@dataclass(frozen=True)
class Place:
    number: int
    session: str | None  # None for a chat that is new to us.
    question: Memory | None  # Set if it is stored already, so that this is a retry or a regeneration.


@dataclass(frozen=True)
class History:
    """A client's earlier messages, as the store knows them."""

    recent: list[Memory]
    stored: list[str]  # The ids of their stored copies.
    maybe_erased: frozenset[str]  # The words that only the client still has.

    def allows(self, answer: Answer) -> bool:
        """Whether storing this reply cannot bring back what was erased."""
        repeated = self.maybe_erased & stems(answer.text)
        return not repeated.difference(*(stems(memory.content) for memory in answer.loaded))


def locate(store: Store, history: Sequence[Message], text: str, *, resumed: bool = False) -> Place:
    """By comparing with the stored text. A hash of the chat would outlive an erasure.

    The question is `resumed` if the client only brings the results of tools that were called for it.
    """
    earlier = [message for message in history if message["role"] == "user"]
    number = len(earlier)
    before = _asked(store, _own_words(earlier[-1])) if earlier else []
    before.sort(key=lambda each: each.metadata[PLACE] != number - 1)
    session = before[0].session_id if before else None
    for question in _asked(store, text):
        placed = question.metadata[PLACE] == number and session in (None, question.session_id)
        if placed and (resumed or _is_last_said(store, question, session)):
            return Place(number, question.session_id, question)
    return Place(number, session, None)


def replies_to(store: Store, question: Memory) -> list[Memory]:
    replies = store.select("session_id = :session AND source_role = 'assistant'", session=question.session_id)
    return [reply for reply in replies if reply.metadata.get("loaded", [])[-1:] == [question.id]]


def match_history(session: Session, history: Sequence[Message], question: Memory) -> History:
    store = session.kernel.store
    said = [
        session.message(_own_words(each), each["role"])
        for each in history
        if each["role"] != "tool" and each["content"].strip()
    ]
    # Where a text is stored several times, this chat's newest copy comes last, and stands for it.
    copies = store.select(
        f"digest {among('digests')} AND position NOT NULL AND id != :question",
        "session_id IS :session, +seq",
        digests=[digest(each.content) for each in said],
        session=session.id,
        question=question.id,
    )
    stored = {(each.source_role, digest(each.content)): each for each in copies}
    found = [(each, stored.get((each.source_role, digest(each.content)))) for each in said]

    maybe_erased: set[str] = set()
    if erasures(store):
        told = [(stems(each.content), copy) for each, copy in found]
        maybe_erased.update(*(words for words, copy in told if not copy))
        maybe_erased.difference_update(stems(question.content), *(words for words, copy in told if copy))

    while found and found[-1][0].source_role == "user":  # Its reply failed.
        found.pop()
    recent = [copy or each for each, copy in found[-RECENT_MESSAGES:]]
    return History(recent, [each.id for each in stored.values()], frozenset(maybe_erased))


def erasures(store: Store) -> int:
    """How many there have been in this scope."""
    return int(store.execute("SELECT total(erasures) FROM scopes WHERE scope = :scope").fetchone()[0])


def _own_words(message: Message) -> str:
    return unwrap(message["content"]).question if message["role"] == "user" else message["content"]


def _asked(store: Store, text: str) -> list[Memory]:
    found = store.select(f"digest = :digest AND {CURRENT}", "+seq DESC", digest=digest(Memory(text).content))
    return [memory for memory in found if PLACE in memory.metadata]


def _is_last_said(store: Store, question: Memory, session: str | None) -> bool:
    """After other words, or on another day, the same words are news: "I ran 5 km today"."""
    where = "position NOT NULL AND source_role = 'user' AND (:session IS NULL OR session_id = :session)"
    last = store.select(where, "seq DESC", 1, session=session)
    return last == [question] and (bool(session) or question.when.astimezone().date() == date.today())
