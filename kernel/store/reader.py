"""Reading one scope. Every query here is confined to it, and skips what has expired."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import PagefaultError
from ..memory import Memory, in_utc
from .database import explained
from .rows import COLUMNS, CURRENT, NAMED, VISIBLE, among, from_row

_CURRENT_VERSION = f"""
    SELECT coalesce(
        (SELECT seq FROM memories INDEXED BY memories_by_chain
         WHERE chain = named.chain AND {VISIBLE} ORDER BY seq DESC LIMIT 1),
        named.seq)
    FROM memories AS named WHERE {VISIBLE} AND id = :id"""


class Changes(NamedTuple):
    """Counters that rise when any process changes the scope."""

    writes: int = 0
    rewrites: int = 0  # While this one stands still, rows have only been added.


class Reader:
    path: Path | None = None

    def __init__(self, db: sqlite3.Connection, scope: str) -> None:
        self.db, self.scope = db, scope

    def execute(self, sql: str, **values: Any) -> sqlite3.Cursor:
        """Run SQL with `:scope` and `:now` bound, and each list bound as JSON for `among`."""
        bound = {name: json.dumps(each) if isinstance(each, list) else each for name, each in values.items()}
        with explained(self.path):
            return self.db.execute(sql, {"scope": self.scope, "now": time.time(), **bound})

    def scan(
        self, where: str = "1", order: str = "seq", limit: int = -1, *, expired: bool = False, **values: Any
    ) -> Iterator[tuple[int, Memory]]:
        """Stream the memories that meet an SQL condition, each with its `seq`."""
        rows = self.execute(
            f"SELECT seq, {COLUMNS} FROM memories WHERE {'scope = :scope' if expired else VISIBLE} "
            f"AND ({where}) ORDER BY {order} LIMIT :limit",
            limit=limit,
            **values,
        )
        return self._memories(rows)

    def select(self, where: str = "1", order: str = "seq", limit: int = -1, **values: Any) -> list[Memory]:
        return [memory for _, memory in self.scan(where, order, limit, **values)]

    def fetch(self, seqs: Iterable[int]) -> dict[int, Memory]:
        """The visible memories among `seqs`, in the order asked for. Superseded versions are visible."""
        wanted = [int(seq) for seq in seqs]
        found = dict(self.scan(f"seq {among('seqs')}", seqs=wanted))
        return {seq: found[seq] for seq in wanted if seq in found}

    def seqs(self, ids: Iterable[str]) -> dict[str, int]:
        """Where the visible memories among `ids` are."""
        sql = f"SELECT id, seq FROM memories WHERE {VISIBLE} AND id {among('ids')}"
        return dict(self.execute(sql, ids=list(ids)))

    def holds(self, id: str) -> bool:
        """Whether a row has this id, even one that has expired."""
        sql = "SELECT 1 FROM memories WHERE scope = ? AND id = ?"
        return self.db.execute(sql, (self.scope, id)).fetchone() is not None

    def versions(self, seqs: Iterable[int]) -> dict[int, dict[int, Memory]]:
        """For each of `seqs` that has several versions: all of them, oldest first, current last."""
        sql = f"SELECT seq, chain FROM memories WHERE {VISIBLE} AND chain NOT NULL AND seq {among('seqs')}"
        chains = self.execute(sql, seqs=[int(seq) for seq in seqs]).fetchall()
        members = {
            chain: dict(self.scan("chain = :chain", "+seq", chain=chain))
            for chain in set(dict(chains).values())
        }
        return {seq: members[chain] for seq, chain in chains}

    def lineage(self, id: str) -> dict[int, Memory]:
        """Every version of the memory that `id` names, oldest first. Empty if there is none."""
        found = dict(self.scan("id = :id", id=id))
        return next(iter(self.versions(found).values()), found)

    def history(self, id: str) -> list[Memory]:
        return list(self.lineage(id).values())

    def get(self, id: str, at: datetime | None = None) -> Memory | None:
        """From the id of any version, the current one, or the one that was true `at` some time."""
        if at:
            return next((each for each in reversed(self.history(id)) if each.when <= in_utc(at)), None)
        return next(iter(self.select(f"seq = ({_CURRENT_VERSION})", id=id)), None)

    def require(self, id: str) -> Memory:
        if memory := self.get(id):
            return memory
        raise PagefaultError(f"There is no memory {id!r} in scope {self.scope}.")

    def memories(self, *, superseded: bool = False, last: int = -1, **equal: str | None) -> list[Memory]:
        """The `last` memories whose fields have the given values, in insertion order. `None` matches all."""
        wanted: dict[str, Any] = {name: value for name, value in equal.items() if value is not None}
        conditions = ["1" if superseded else CURRENT, *(f"{name} = :{name}" for name in wanted)]
        return self.select(" AND ".join(conditions), "seq DESC", last, **wanted)[::-1]

    def pinned(self) -> dict[int, Memory]:
        """What is always loaded: identity and pinned memories, in their current versions."""
        return dict(self.scan("(pinned OR type = 'identity') AND status = 'active' AND NOT refused"))

    def recent(self, count: int, session_id: str | None = None) -> list[Memory]:
        """The last messages of a session or, without one, of the scope. Oldest first, refusals included."""
        where, order = ("1", "at") if session_id is None else ("session_id = :session", "position")
        turns = f"{where} AND position NOT NULL AND {CURRENT}"
        return self.select(turns, f"{order} DESC, seq DESC", count, session=session_id)[::-1]

    def last_session(self, count: int, live: Iterable[Memory], exclude: Iterable[str]) -> dict[int, Memory]:
        """Its last turns first. That of the `live` turns is the last only if there is no other."""
        turns, newest = (
            f"position NOT NULL AND NOT refused AND {CURRENT} AND id NOT {among('ids')}",
            "at DESC, seq DESC",
        )
        earlier, ids = f"{turns} AND (session_id IS NULL OR session_id NOT {among('live')})", list(exclude)
        last = self.select(
            earlier, newest, 1, live=[each.session_id for each in live if each.session_id], ids=ids
        )
        for turn in last or self.select(turns, newest, 1, ids=ids):
            where = f"{turns} AND session_id IS :session"
            return dict(self.scan(where, "position DESC", count, session=turn.session_id, ids=ids))
        return {}

    def expired(self) -> list[int]:
        return [
            seq
            for (seq,) in self.execute("SELECT seq FROM memories WHERE scope = :scope AND expires <= :now")
        ]

    def changes(self) -> Changes:
        return Changes(*self.execute(f"SELECT writes, rewrites FROM scopes WHERE {NAMED}").fetchone() or ())

    def _memories(self, rows: sqlite3.Cursor) -> Iterator[tuple[int, Memory]]:
        with explained(self.path):
            for seq, *values in rows:
                try:
                    memory = from_row(values)
                except (PagefaultError, TypeError, ValueError) as error:
                    raise sqlite3.DatabaseError(f"row {seq} is damaged") from error
                yield seq, memory
