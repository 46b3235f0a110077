"""Vectors by key, in a file of their own that is no part of any store."""

import sqlite3
from collections.abc import Iterable, Mapping
from pathlib import Path


class VectorFile:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.db = sqlite3.connect(path, timeout=60)
        self.db.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")

    def read(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        sql = "SELECT key, vector FROM vectors WHERE key = ?"
        return dict(row for key in keys for row in self.db.execute(sql, (key,)))

    def write(self, vectors: Mapping[bytes, bytes]) -> None:
        with self.db:
            self.db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", vectors.items())

    def close(self) -> None:
        self.db.close()
