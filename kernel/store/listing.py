"""A scope's memories as people browse them: newest first, a page at a time."""

from collections import Counter
from datetime import datetime

from ..memory import DRIVEN, IDENTITY, MESSAGE, SUMMARY, Memory
from .rows import CURRENT, VISIBLE, among
from .store import Store

_OWN = f"type NOT GLOB '{DRIVEN}*'"  # A code base has thousands of symbols, which would bury the rest.
_NO_MESSAGE = f"type != '{MESSAGE}'"  # In the words of its index, which spares a scan of all messages.
_FACTS = f"{_NO_MESSAGE} AND type != '{IDENTITY}' AND {_OWN} AND {CURRENT}"
_VERSIONED = "seq IN (SELECT seq FROM memories INDEXED BY memories_by_chain WHERE chain NOT NULL)"
_FIRST_SEQ = "coalesce(chain, seq)"  # So a corrected message keeps its place among those of the same time.


def counts(store: Store) -> dict[str, int]:
    """Current memories, by type. Messages are what is left over, since counting them would read them all."""
    sql = f"SELECT type, count(*) FROM memories WHERE {VISIBLE} AND {_NO_MESSAGE} AND {CURRENT} GROUP BY 1"
    found = Counter(dict(store.execute(sql).fetchall()))
    (current,) = store.execute(
        f"""SELECT (SELECT count(*) FROM memories WHERE scope = :scope)
                 - (SELECT count(*) FROM memories WHERE scope = :scope AND expires <= :now)
                 - (SELECT count(*) FROM memories WHERE {VISIBLE} AND {_VERSIONED} AND NOT {CURRENT})"""
    ).fetchone()
    return dict(found + Counter({MESSAGE: current - found.total()}))


def topics(store: Store) -> dict[str, int]:
    """How many facts each has, the most first. Facts with no topic come under the empty one."""
    sql = f"SELECT coalesce(subject, ''), count(*) FROM memories WHERE {VISIBLE} AND {_FACTS}"
    return dict(store.execute(f"{sql} GROUP BY 1 ORDER BY 2 DESC").fetchall())


def facts(store: Store, topic: str | None, limit: int, offset: int) -> list[Memory]:
    """Details and summaries, of one topic or of all."""
    wanted = f"{_FACTS} AND (:topic IS NULL OR coalesce(subject, '') = :topic)"
    return _page(store, wanted, limit, offset, topic=topic)


def everything(store: Store, limit: int, offset: int) -> tuple[list[Memory], int]:
    """One page, and how many memories all pages hold."""
    total = sum(count for type, count in counts(store).items() if not type.startswith(DRIVEN))
    return _page(store, f"{CURRENT} AND {_OWN}", limit, offset), total


def matching(store: Store, words: str, limit: int, offset: int) -> tuple[list[Memory], int]:
    """As `everything`, for the memories that hold all the words. Old versions count too."""
    wanted, matches = f"seq {among('matches')}", store.index.containing(words)
    sql = f"SELECT count(*) FROM memories WHERE {VISIBLE} AND {wanted}"
    return _page(store, wanted, limit, offset, matches=matches), store.execute(
        sql, matches=matches
    ).fetchone()[0]


def digest(store: Store, since: datetime, limit: int) -> dict[str, list[Memory]]:
    kinds = {
        "learned": f"{_NO_MESSAGE} AND type != '{SUMMARY}' AND {_OWN} AND supersedes IS NULL",
        "changed": f"{_VERSIONED} AND type != '{SUMMARY}' AND supersedes NOT NULL",
        "summaries": f"{_NO_MESSAGE} AND type = '{SUMMARY}'",
    }
    return {
        name: _page(store, f"{kind} AND {CURRENT} AND timestamp >= :since", limit, 0, since=since.isoformat())
        for name, kind in kinds.items()
    }


def timeline(store: Store, before: str | None, limit: int) -> tuple[list[Memory], str | None]:
    """The last messages, oldest first, and the cursor to pass as `before` for those before them."""
    at, _, seq = (before or "").partition("_")
    where = f"position NOT NULL AND {CURRENT}"
    where += f" AND (at, {_FIRST_SEQ}) < (CAST(:at AS REAL), CAST(:seq AS INTEGER))" if before else ""
    found = list(store.scan(where, f"at DESC, {_FIRST_SEQ} DESC", limit + 1, at=at, seq=seq))
    page, cursor = found[:limit][::-1], None
    if len(found) > limit:
        place = store.execute(f"SELECT at, {_FIRST_SEQ} FROM memories WHERE seq = :seq", seq=page[0][0])
        cursor = next((f"{at!r}_{first}" for at, first in place), None)
    return [memory for _, memory in page], cursor


def _page(store: Store, where: str, limit: int, offset: int, **values: object) -> list[Memory]:
    rows = (
        f"SELECT seq FROM memories WHERE {VISIBLE} AND {where} ORDER BY seq DESC LIMIT :limit OFFSET :offset"
    )
    seqs = [seq for (seq,) in store.execute(rows, limit=limit, offset=offset, **values)]
    return list(store.fetch(seqs).values())
