"""What rests on a memory: the details and summaries formed from it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..memory import MESSAGE, SUMMARY, Memory
from .reader import Reader
from .rows import among

FORMED = "formed"  # The `source` of facts and summaries.

# What forming has done with a memory.
READ = "read"  # Its facts have been taken.
SUMMARIZED = "summarized"
OUTDATED = "outdated"  # A fact from it was corrected or deleted, so no summary may draw on it again.
STATES = "states"  # The model found a fact in it, whoever's that was.
MARKS = (READ, SUMMARIZED, OUTDATED, STATES, "denies", "checked")  # The last two are in released exports.


def formed(content: str, origins: Sequence[Memory], **fields: Any) -> Memory:
    """A memory that names its sources, and outlives none of them."""
    last = origins[-1]
    return Memory(
        content,
        session_id=last.session_id,
        source=FORMED,
        source_timestamp=last.said_at or last.timestamp,
        metadata={"sources": [each.id for each in origins]},
        kind="session" if any(each.kind == "session" for each in origins) else "long_term",
        expires_at=min((each.expiry for each in origins if each.expiry), default=None),
        jurisdiction=next((each.jurisdiction for each in origins if each.jurisdiction), None),
        **fields,
    )


def formed_from(store: Reader, ids: Iterable[str]) -> dict[int, Memory]:
    links = f"SELECT seq FROM links WHERE scope = :scope AND target {among('ids')}"
    return dict(store.scan(f"seq IN ({links})", expired=True, ids=list(ids)))


def resting_on(store: Reader, memories: Mapping[int, Memory], *, said: bool = True) -> dict[int, Memory]:
    """What was formed from `memories`, at any remove, and each summary that may repeat one of them.

    With `said`, also the messages that cite them, such as the right answer given to a question.
    """
    found: dict[int, Memory] = {}
    frontier = dict(memories)
    while frontier:
        formed = formed_from(store, (memory.id for memory in frontier.values()))
        formed = {seq: memory for seq, memory in formed.items() if said or memory.type != MESSAGE}
        # A session's summary names messages, and so repeats a detail without naming it.
        siblings = formed_from(store, _sources_of_facts(frontier.values()))
        formed |= {seq: memory for seq, memory in siblings.items() if memory.type == SUMMARY}
        frontier = {seq: each for seq, each in formed.items() if seq not in found and seq not in memories}
        found |= frontier
    return found


def withdraw(store: Reader, memories: Mapping[int, Memory], *, erased: bool = True) -> dict[int, Memory]:
    """Return what must go when `memories` stop being true, and leave marks for it to be formed anew.

    What the user said about them goes only if they are `erased`, and not when they are corrected.
    """
    stale = resting_on(store, memories, said=erased)
    mark(store, _sources_of_facts(memories.values()), OUTDATED)
    summarized = [id for each in stale.values() if each.type == SUMMARY for id in sources(each)]
    marked = f"SELECT seq FROM memories WHERE scope = :scope AND id {among('ids')}"
    store.execute(
        f"DELETE FROM marks WHERE mark = :mark AND seq IN ({marked})", mark=SUMMARIZED, ids=summarized
    )
    return stale


def mark(store: Reader, ids: Iterable[str], mark: str) -> None:
    rows = f"SELECT seq, :mark FROM memories WHERE scope = :scope AND id {among('ids')}"
    store.execute(f"INSERT OR IGNORE INTO marks {rows}", mark=mark, ids=list(ids))


def unmarked(mark: str) -> str:
    """SQL for the rows of `memories` that lack a mark."""
    return f"NOT EXISTS (SELECT 1 FROM marks WHERE marks.seq = memories.seq AND mark = '{mark}')"


def sources(memory: Memory) -> list[str]:
    return list(memory.metadata.get("sources", ()))


def _sources_of_facts(memories: Iterable[Memory]) -> list[str]:
    return [id for memory in memories if memory.type not in (SUMMARY, MESSAGE) for id in sources(memory)]
