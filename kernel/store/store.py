"""The memories of one scope."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from ..memory import Memory
from .index import SearchIndex

SCHEMA = """
CREATE TABLE IF NOT EXISTS memories (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, scope TEXT NOT NULL, id TEXT NOT NULL, record TEXT NOT NULL,
    UNIQUE (scope, id)
)"""


class Store:
    def __init__(self, path: str | Path, scope: str = "user:default") -> None:
        self.scope = scope
        self.db = sqlite3.connect(path)
        self.db.execute(SCHEMA)
        self.index = SearchIndex(self.db, scope)

    def add(self, memories: Iterable[Memory]) -> list[Memory]:
        """Store the memories in one transaction, and return those that were new."""
        added = {}
        with self.db:
            for memory in memories:
                row = self.db.execute(
                    "INSERT OR IGNORE INTO memories (scope, id, record) VALUES (?, ?, ?) RETURNING seq",
                    (self.scope, memory.id, json.dumps(asdict(memory), default=str)),
                ).fetchone()
                if row:
                    added[row[0]] = memory
            self.index.add(added)
        return list(added.values())

    def fetch(self, seqs: Iterable[int]) -> dict[int, Memory]:
        """The visible memories among `seqs`, in the order asked for."""
        query = "SELECT record FROM memories WHERE scope = ? AND seq = ?"
        rows = ((seq, self.db.execute(query, (self.scope, seq)).fetchone()) for seq in seqs)
        return {seq: Memory(**json.loads(row[0])) for seq, row in rows if row}

    def close(self) -> None:
        self.db.close()
