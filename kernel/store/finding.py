"""The queries behind `/forget` and `/profile`. They leave out indexed code."""

from collections.abc import Collection, Sequence

from ..memory import DRIVEN, IDENTITY, MESSAGE, SUMMARY, Memory
from .quotes import codes_in
from .rows import CURRENT, VISIBLE, among
from .store import Store

_OWN = f"type NOT GLOB '{DRIVEN}*'"
_BY_USER = f"position NOT NULL AND source_role IS NOT 'assistant' AND {CURRENT}"
_CANDIDATES = 500


def mentioning(store: Store, query: str, terms: Sequence[str]) -> dict[int, Memory]:
    """The index knows word forms, and the scan misses no copy and no other spelling, such as Wi-Fi."""
    named = {f"term{at}": term for at, term in enumerate(terms[:8])}
    spelled = " AND ".join(f"instr(replace(lower(content), '-', ''), :{name})" for name in named) or "0"
    indexed = [*store.index.search(query, _CANDIDATES), *store.index.containing(query)]
    where = f"{_OWN} AND (seq {among('indexed')} OR ({spelled}))"
    return dict(store.scan(where, "seq", -1, expired=True, indexed=indexed, **named))


def holding(store: Store, codes: Collection[str]) -> dict[int, Memory]:
    """In one pass, however many codes there are."""
    sql = f"SELECT seq, content FROM memories WHERE {VISIBLE} AND {_OWN} AND content GLOB '*[0-9]*'"
    rows = store.execute(sql) if codes else []
    return store.fetch([seq for seq, content in rows if any(code in codes for code in codes_in(content))])


def said_after(store: Store, seq: int, count: int) -> dict[int, Memory]:
    """The user's next messages in the session of a message."""
    place = "(SELECT {} FROM memories WHERE seq = :seq)".format
    where = f"session_id = {place('session_id')} AND position > {place('position')} AND {_BY_USER}"
    return dict(store.scan(where, "position", count, seq=seq))


def last_said(store: Store, session: str, besides: str) -> dict[int, Memory]:
    where = f"session_id = :session AND {_BY_USER} AND id != :id"
    return dict(store.scan(where, "position DESC", 1, session=session, id=besides))


def in_session(store: Store, session: str) -> dict[int, Memory]:
    return dict(store.scan("session_id = :session", session=session))


def at(store: Store, seqs: Collection[int]) -> dict[int, Memory]:
    """Expired ones too."""
    return dict(store.scan(f"seq {among('seqs')}", expired=True, seqs=list(seqs)))


def last_message(store: Store, source: str, since: float) -> list[Memory]:
    """The last message from a source, if it came after that time."""
    where = "source = :source AND position NOT NULL AND at > :since"
    return store.select(where, "at DESC", 1, source=source, since=since)


def newest_facts(store: Store, count: int) -> list[Memory]:
    facts = f"type NOT IN ('{MESSAGE}', '{SUMMARY}', '{IDENTITY}')"
    return store.select(f"{facts} AND {_OWN} AND {CURRENT} AND NOT pinned", "seq DESC", count)


def newest_statements(store: Store, count: int) -> list[Memory]:
    return store.select(f"{_BY_USER} AND NOT pinned AND content NOT LIKE '%?'", "at DESC", count)


def total(store: Store) -> int:
    return int(store.execute(f"SELECT count(*) FROM memories WHERE {VISIBLE} AND {CURRENT}").fetchone()[0])


def newest_seq(store: Store) -> int:
    return int(store.execute("SELECT coalesce(max(seq), 0) FROM memories").fetchone()[0])
