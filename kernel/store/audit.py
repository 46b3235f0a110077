"""The append-only log of changes. It holds fingerprints of content, never content."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from .rows import NAMED


@dataclass(frozen=True)
class Entry:
    action: str
    id: str | None = None
    old: str | None = None  # The fingerprint of the content that was replaced or removed.
    new: str | None = None
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat())


def fingerprint(salt: bytes, content: str) -> str:
    """A keyed hash. The key is in the memory's own row, so after erasure no guess can be tested."""
    return hashlib.blake2b(content.encode(), key=salt, digest_size=16).hexdigest()


@dataclass(frozen=True)
class AuditLog:
    db: sqlite3.Connection
    scope: str

    def append(self, entries: Iterable[Entry], *, imported: bool = False) -> None:
        self.db.executemany(
            "INSERT INTO audit (scope, action, id, old, new, time, imported) VALUES (?, ?, ?, ?, ?, ?, ?)",
            ((self.scope, each.action, each.id, each.old, each.new, each.time, imported) for each in entries),
        )

    def entries(self, id: str | None = None) -> Iterator[Entry]:
        """The entries of the scope, or of one memory, oldest first."""
        rows = self.db.execute(
            f"SELECT action, id, old, new, time FROM audit WHERE {NAMED} "
            f"{'' if id is None else 'AND id = :id'} ORDER BY entry",
            {"scope": self.scope, "id": id},
        )
        return (Entry(*row) for row in rows)
