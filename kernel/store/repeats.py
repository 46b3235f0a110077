"""Telling a memory that was sent twice from a value that has come back."""

from datetime import timedelta

from ..memory import Memory
from ..text.utterances import announces_change
from ..text.words import stems
from .reader import Reader
from .rows import CURRENT, VISIBLE, digest

_ALIKE = ("type", "subject", "speaker", "kind", "jurisdiction", "pinned", "status", "expiry")
_LOOK_BACK = 1000  # Statements since the last copy. Past this, one more copy costs less than the search.


def duplicate_of(store: Reader, memory: Memory) -> Memory | None:
    assert not isinstance(memory.timestamp, str)
    dated = abs(memory.when - memory.timestamp) > timedelta(minutes=1)  # It was not said just now.
    copies = store.scan(
        f"digest = :digest AND {CURRENT}", "+at DESC, +seq DESC", digest=digest(memory.content)
    )
    for seq, copy in copies:
        in_reach = memory.kind != "session" or copy.session_id == memory.session_id
        if not in_reach or any(getattr(copy, name) != getattr(memory, name) for name in _ALIKE):
            continue
        if dated and abs(memory.when - copy.when) >= timedelta(days=1):
            continue
        return None if _may_have_changed(store, seq, copy, memory) else copy
    return None


def _may_have_changed(store: Reader, seq: int, copy: Memory, memory: Memory) -> bool:
    """Whether something said between the two is about the same thing, or announces a change."""
    between = store.execute(
        f"SELECT subject, content FROM memories INDEXED BY memories_by_time WHERE {VISIBLE} "
        "AND at BETWEEN :start AND :end AND (at > :start OR seq > :seq) AND digest != :digest "
        "AND speaker IS :speaker AND source_role IS NOT 'assistant' AND type != 'summary' "
        "AND type NOT LIKE 'driver:%' LIMIT :limit",
        start=copy.when.timestamp(),
        end=memory.when.timestamp(),
        seq=seq,
        digest=digest(memory.content),
        speaker=memory.speaker,
        limit=_LOOK_BACK,
    ).fetchall()
    about = stems(memory.content)
    return len(between) == _LOOK_BACK or any(
        (subject and subject == memory.subject)
        or announces_change(content)
        or 2 * len(about & stems(content)) >= max(len(about), 1)
        for subject, content in between
    )
