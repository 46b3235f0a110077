"""Telling what is new in a request of the OpenAI API, whose clients resend the whole chat each time."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

from ..kernel import Answer, Memory
from ..kernel.prompt import Message
from ..kernel.session import RECENT_MESSAGES, Session
from ..kernel.store import Store, shapes
from ..kernel.store.client_chats import copies, last_question, replies_to
from ..kernel.store.rows import digest
from ..kernel.text.words import stems
from .templates import unwrap

__all__ = ["PLACE", "Place", "locate", "match_history", "replies_to"]

PLACE = "client_turn"  # In a question's metadata: how many questions came before it in the client's chat.


@dataclass(frozen=True)
class Place:
    number: int
    session: str | None  # None for a chat that is new to us.
    question: Memory | None  # Set if it is stored already, so that this is a retry or a regeneration.


@dataclass(frozen=True)
class ClientHistory:
    """A client's earlier messages, as the store knows them."""

    recent: list[Memory]
    stored: list[str]  # The ids of their stored copies.
    withheld: frozenset[str]  # Words that only the client has, since they were erased or said in private.

    def allows(self, answer: Answer) -> bool:
        """Whether storing this reply cannot bring them back."""
        repeated = self.withheld & stems(answer.text)
        return not repeated.difference(*(stems(memory.content) for memory in answer.loaded))


def locate(store: Store, history: Sequence[Message], text: str, *, resumed: bool = False) -> Place:
    """By comparing with the stored text. A hash of the chat would outlive an erasure.

    The question is `resumed` if the client only brings the results of tools, or a reply to go on with.
    """
    number = sum(message["role"] == "user" for message in history)
    session = _session_of(store, history, number) if number else None
    for question in _asked(store, text):
        placed = question.metadata[PLACE] == number and session in (None, question.session_id)
        if placed and (resumed or _is_last_said(store, question, session)):
            return Place(number, question.session_id, question)
    return Place(number, session, None)


def match_history(
    session: Session, history: Sequence[Message], question: Memory, private: Collection[int] = ()
) -> ClientHistory:
    """`private` has the digests of the messages that were kept out of the store, as by a privacy mode."""
    store = session.kernel.store
    said = [session.message(text, role) for role, text in _own_words(history)]
    # Where a text is stored several times, this chat's newest copy comes last, and stands for it.
    others = [each for each in copies(store, (each.content for each in said)) if each.id != question.id]
    others.sort(key=lambda each: each.session_id == session.id)
    stored = {(each.source_role, digest(each.content)): each for each in others}
    found = [(each, stored.get((each.source_role, digest(each.content)))) for each in said]

    missing = [each.content for each, copy in found if not copy]
    kept_out = [text for text in missing if digest(text) in private or shapes.any_erased(store, [text])]
    withheld = {stem for text in kept_out for stem in stems(text)}
    withheld.difference_update(stems(question.content), *(stems(each.content) for each in others))

    while found and found[-1][0].source_role == "user":  # Its reply failed.
        found.pop()
    recent = [copy or each for each, copy in found[-RECENT_MESSAGES:]]
    return ClientHistory(recent, [each.id for each in stored.values()], frozenset(withheld))


def _own_words(history: Sequence[Message]) -> list[tuple[str, str]]:
    """Each message's role, and its text as it would be stored."""
    return [
        (each["role"], unwrap(each["content"]).question if each["role"] == "user" else each["content"])
        for each in history
        if each["role"] != "tool" and each["content"].strip()
    ]


def _session_of(store: Store, history: Sequence[Message], number: int) -> str | None:
    """Many sessions may have the chat's last question, such as "Thanks". Its own has most of the rest."""
    said = _own_words(history)
    shared: dict[str | None, set[int]] = defaultdict(set)
    for copy in copies(store, (text for _, text in said)):
        shared[copy.session_id].add(digest(copy.content))
    last = next(text for role, text in reversed(said) if role == "user")
    best = max(
        _asked(store, last),
        key=lambda each: (len(shared[each.session_id]), each.metadata[PLACE] == number - 1),
        default=None,
    )
    # A longer chat that shares only that question is another one.
    return best.session_id if best and (number == 1 or len(shared[best.session_id]) > 1) else None


def _asked(store: Store, text: str) -> list[Memory]:
    """The newest first."""
    found = reversed(copies(store, [Memory(text).content]))
    return [each for each in found if PLACE in each.metadata and each.status != "superseded"]


def _is_last_said(store: Store, question: Memory, session: str | None) -> bool:
    """After other words, or on another day, the same words are news: "I ran 5 km today"."""
    today = question.when.astimezone().date() == date.today()
    return last_question(store, session) == question and (bool(session) or today)
