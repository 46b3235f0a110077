"""What an import asks of the store: which records it has, and which it erased. Also a copy to score."""

import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..errors import PagefaultError
from ..memory import Memory
from .audit import Entry
from .database import IN_MEMORY, SQLITE_MAGIC, explained
from .rows import CURRENT, NAMED, among
from .store import Store

# An audit action, followed by where in its file a record stood. The log outlasts the record.
_FROM = "import "
_ERASING = ("delete", "expire", "clear-session")


def last_seq(store: Store) -> int:
    return int(store.execute("SELECT coalesce(max(seq), 0) FROM memories").fetchone()[0])


def last_entry(store: Store) -> int:
    return int(store.execute("SELECT coalesce(max(entry), 0) FROM audit").fetchone()[0])


def copies(store: Store, digest: int, before: int, timeless: str) -> list[tuple[Any, ...]]:
    """Rows with this text, latest first. Those from the source `timeless` have None for their time."""
    return store.execute(
        "SELECT seq, digest, type, subject, speaker, source_role, "
        "iif(source_timestamp NOT NULL AND source IS NOT :timeless, at, NULL), session_id "
        "FROM memories INDEXED BY memories_by_digest "
        "WHERE scope = :scope AND digest = :digest AND seq <= :before ORDER BY seq DESC",
        digest=digest,
        timeless=timeless,
        before=before,
    ).fetchall()


def log_origins(store: Store, origins: Mapping[str, str]) -> None:
    store.audit.append(Entry(_FROM + origin, id) for id, origin in origins.items())


def origins(store: Store, ids: Iterable[str]) -> dict[str, str]:
    """The last that was logged for each id."""
    logged = f"SELECT id, action FROM audit WHERE {NAMED} AND id {among('ids')} AND action LIKE :start"
    rows = store.execute(f"{logged} ORDER BY +entry", ids=list(ids), start=f"{_FROM}%")
    return {id: action.removeprefix(_FROM) for id, action in rows}


def erased(store: Store) -> dict[str, str | None]:
    """The ids that were erased and have not been stored since, each with its origin if it has one.

    Forgetting a whole scope does not count: an import after that is a fresh start.
    """
    last = (
        f"SELECT id, action, max(entry) FROM audit WHERE {NAMED} AND coalesce(old, new) NOT NULL "
        f"AND id IN (SELECT id FROM audit WHERE {NAMED} AND action {among('erasing')}) GROUP BY id"
    )
    rows = store.execute(last, erasing=list(_ERASING))
    ids = [id for id, action, _ in rows if action in _ERASING]
    return dict.fromkeys(ids) | origins(store, ids)


def files(store: Store, source: str) -> dict[str, str]:
    """For each session from `source` that names its file, that file."""
    sql = (
        "SELECT DISTINCT session_id, json_extract(metadata, '$.file') AS file FROM memories "
        f"WHERE scope = :scope AND source = :source AND {CURRENT} AND file NOT NULL"
    )
    return dict(store.execute(sql, source=source))


def sessions_saying(store: Store, source: str, digests: Iterable[int]) -> list[tuple[str, int]]:
    """The sessions from `source` that hold some of these texts, with how many, most first."""
    return store.execute(
        "SELECT session_id, count(DISTINCT digest) AS shared FROM memories INDEXED BY memories_by_digest "
        f"WHERE scope = :scope AND digest {among('digests')} AND source = :source "
        "GROUP BY session_id ORDER BY shared DESC, min(seq)",
        source=source,
        digests=list(digests),
    ).fetchall()


def session(store: Store, source: str, id: str) -> list[Memory]:
    """Its memories from `source`, in their current versions and in order."""
    where = f"session_id = :id AND source = :source AND {CURRENT}"
    return store.select(where, "position, seq", id=id, source=source)


def is_store(path: Path) -> bool:
    with explained(path):
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC


def copy_in_memory(path: Path, scope: str) -> Store:
    """The file is only read. Opening it as a store could migrate it, and paging adds vectors."""
    with TemporaryDirectory() as folder, explained(path):
        draft = Path(folder, path.name)
        source = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
        with closing(source), closing(sqlite3.connect(draft)) as target:
            source.backup(target)
        try:
            with Store(draft, scope) as migrated:
                migrated.db.backup((copy := Store(IN_MEMORY, scope)).db)
        except PagefaultError as error:
            raise PagefaultError(str(error).replace(str(draft.resolve()), str(path))) from error
    copy.index.generation()  # It finds the scope's place in the index that has just come in.
    return copy
