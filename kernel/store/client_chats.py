"""Finding the stored messages of a chat that a client sends again."""

from collections.abc import Iterable

from ..memory import Memory
from .reader import Reader
from .rows import among, digest


def copies(store: Reader, texts: Iterable[str]) -> list[Memory]:
    """The messages that say one of `texts`, in any version, oldest first."""
    where = f"digest {among('digests')} AND position NOT NULL"
    return store.select(where, "+seq", digests=list(set(map(digest, texts))))


def replies_to(store: Reader, question: Memory) -> list[Memory]:
    replies = store.select("session_id = :session AND source_role = 'assistant'", session=question.session_id)
    return [reply for reply in replies if reply.metadata.get("loaded", [])[-1:] == [question.id]]


def last_question(store: Reader, session: str | None) -> Memory | None:
    """What the user said last in a session or, without one, in the scope."""
    where = "position NOT NULL AND source_role = 'user' AND (:session IS NULL OR session_id = :session)"
    return next(iter(store.select(where, "seq DESC", 1, session=session)), None)
