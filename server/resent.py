"""Telling what is new in a request of the OpenAI API, whose clients resend the whole chat each time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from ..kernel import Memory
from ..kernel.prompt import Message
from ..kernel.store import Store
from ..kernel.store.rows import CURRENT, digest

PLACE = "client_turn"  # In a question's metadata: how many questions came before it in the client's chat.

_MAKE = r"\b(?:generate|create|write|provide|give|suggest|produce|come up with)\b"
_THE_CHAT = (
    r"\b(?:(?:this|the|our|following|above|previous|current) (?:conversation|chat|dialog)|chat history)"
)
_LABEL = r"\b(?:title|tags|follow-up (?:questions|prompts)|search quer(?:y|ies))\b"
_CHORES = (
    r"\A### Task:",  # Open WebUI opens each of its own so.
    rf"{_MAKE}.{{0,80}}{_LABEL}.{{0,160}}{_THE_CHAT}",
    rf"{_THE_CHAT}.{{0,160}}{_MAKE}.{{0,80}}{_LABEL}",
    rf"\bsummari[sz]e {_THE_CHAT}.{{0,80}}\b(?:title|words)\b",
    r"\b(?:name|title) (?:this|the) (?:conversation|chat)\b",
)
_CHORE = re.compile("|".join(_CHORES), re.IGNORECASE | re.DOTALL)
_TITLE_MAKER = re.compile(rf"\btitle generator\b|(?:{_MAKE}|\bsummari[sz]e\b)[^.\n]{{0,60}}\btitles?\b", re.I)


@dataclass(frozen=True)
class Place:
    number: int
    session: str | None  # None for a chat that is new to us.
    question: Memory | None  # Set if it is stored already, so that this is a retry or a regeneration.


def is_chore(instructions: str, text: str) -> bool:
    """Whether the client is asking for itself, as for a title. Such wording comes at either end."""
    return bool(
        _TITLE_MAKER.search(instructions[:200]) or _CHORE.search(text[:600]) or _CHORE.search(text[-600:])
    )


def locate(store: Store, history: Sequence[Message], text: str) -> Place:
    """By comparing with the stored text. A hash of the chat would outlive an erasure."""
    earlier = [message["content"] for message in history if message["role"] == "user"]
    number, same = len(earlier), _asked(store, text)
    sessions = [each.session_id for each in _asked(store, earlier[-1])] if earlier else []
    for question in same:
        # Without a chat to place it in, the same words on another day are news: "I ran 5 km today."
        today = question.when.astimezone().date() == date.today()
        if question.metadata[PLACE] == number and (question.session_id in sessions if sessions else today):
            return Place(number, question.session_id, question)
    return Place(number, next(iter(sessions), None), None)


def withdraw_replies(store: Store, question: Memory) -> None:
    """The user threw them away by asking again, so they must not be recalled."""
    where = "session_id = :session AND source_role = 'assistant'"
    replies = store.scan(where, session=question.session_id)
    seqs = [seq for seq, reply in replies if reply.metadata.get("loaded", [])[-1:] == [question.id]]
    store.remove(seqs, "regenerate")


def _asked(store: Store, text: str) -> list[Memory]:
    found = store.select(f"digest = :digest AND {CURRENT}", "+seq DESC", digest=digest(Memory(text).content))
    return [memory for memory in found if PLACE in memory.metadata]
