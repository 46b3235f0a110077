"""What the pager searches. All of it can be rebuilt from the memories' text."""

import re
import sqlite3
from collections.abc import Iterable, Mapping

from ..memory import Memory


class SearchIndex:
    """The store calls `add`, `remove` and `drop` inside its own transactions."""

    def __init__(self, db: sqlite3.Connection, scope: str) -> None:
        self.db, self.scope = db, scope
        db.execute(
            "CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5(text, scope UNINDEXED, tokenize=porter)"
        )

    def add(self, memories: Mapping[int, Memory]) -> None:
        rows = [(seq, memory.content, self.scope) for seq, memory in memories.items()]
        self.db.executemany("INSERT INTO terms (rowid, text, scope) VALUES (?, ?, ?)", rows)

    def remove(self, seqs: Iterable[int]) -> None:
        """Leave no trace of these memories in any page of the index."""
        self.db.executemany("DELETE FROM terms WHERE rowid = ?", [(seq,) for seq in seqs])
        self.db.execute("INSERT INTO terms (terms) VALUES ('rebuild')")

    def drop(self) -> None:
        """Leave no trace of the scope."""
        rows = self.db.execute("SELECT rowid FROM terms WHERE scope = ?", (self.scope,))
        self.remove([seq for (seq,) in rows])

    def search(self, text: str, limit: int) -> list[int]:
        query = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", text))
        sql = "SELECT rowid FROM terms WHERE terms MATCH ? AND scope = ? ORDER BY rank LIMIT ?"
        return [seq for (seq,) in self.db.execute(sql, (query, self.scope, limit))] if query else []
