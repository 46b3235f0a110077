"""Writing exports and backups to files, without spoiling a good one that is there."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from ..errors import PagefaultError
from ..files import drafting
from .database import SQLITE_MAGIC
from .export import HEADER, export
from .rows import among
from .store import Store
from .verify import files_of

_TABLE = """CREATE TABLE IF NOT EXISTS backups (  -- Where copies went, so that an erasure can name them.
    path TEXT PRIMARY KEY,
    scope TEXT,  -- NULL for the whole store.
    entry INTEGER NOT NULL  -- The last one in the audit log at the time.
)"""
_LOGGED = "SELECT 1 FROM audit WHERE scope = :of AND id IS :id AND time = :time AND action = :action"


def write_export(store: Store, out: Path, *, force: bool = False) -> None:
    """One scope as JSON. Without `force`, it replaces only a backup that it carries on from."""
    with _writing(store, out, store.scope) as draft:
        if not force and _holds_something(out):
            _check_export(store, out)
        with draft.open("wb") as file, closing(export(store)) as pieces:
            file.writelines(piece.encode() for piece in pieces)


def write_backup(store: Store, out: Path, *, force: bool = False) -> None:
    """Every scope as a store of its own, as it was at one moment. Other processes can go on writing."""
    with _writing(store, out, None) as draft:
        if not force and _holds_something(out):
            _check_backup(store, out)
        try:
            store.db.execute("VACUUM INTO ?", (str(draft),))  # Unlike a copy, it takes no freed pages along.
        finally:
            Path(f"{draft}-journal").unlink(missing_ok=True)  # A full disk leaves one.
        with closing(_open_unchanging(draft)) as copy:
            if (verdict := copy.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)


def made_since(store: Store, ids: list[str]) -> list[Path]:
    """The exports and backups that were written after any of these ids was stored, and are still there."""
    if not store.has_table("backups"):
        return []
    first = f"SELECT min(entry) FROM audit WHERE scope = :scope AND id {among('ids')}"
    sql = f"SELECT path FROM backups WHERE coalesce(scope, :scope) = :scope AND entry >= ({first})"
    return [Path(path) for (path,) in store.execute(sql, ids=ids) if Path(path).exists()]


@contextmanager
def _writing(store: Store, out: Path, scope: str | None) -> Iterator[Path]:
    out = out.resolve()
    if store.path and out in files_of(store.path):
        raise PagefaultError(f"{out} is the store itself. Name another file.")
    if Path(f"{out}-wal").exists():
        raise PagefaultError(f"{out} is a store that is in use. Name another file.")
    try:
        with drafting(out) as draft:
            yield draft
    except (OSError, sqlite3.DatabaseError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise PagefaultError(f"Cannot write {out}: {cause}. Nothing was replaced.") from error
    with suppress(PagefaultError, UnicodeError), store.transaction():  # A full disk is a reason to back up.
        store.db.execute(_TABLE)
        last = "(SELECT coalesce(max(entry), 0) FROM audit)"
        store.db.execute(f"REPLACE INTO backups VALUES (?, ?, {last})", (str(out), scope))


def _check_export(store: Store, out: Path) -> None:
    if _is_database(out):
        raise _refusal(out, "is a whole store, and an export holds one scope")
    last, has_memories = _outline(out)
    if has_memories is False:
        return
    if not any(store.scan(limit=1, expired=True)):
        raise _refusal(out, f"would be emptied, because scope {store.scope} has no memories")
    if last and not store.execute(_LOGGED, **last | {"of": store.scope}).fetchall():
        raise _refusal(out, f"has changes that scope {store.scope} of this store never had")


def _check_backup(store: Store, out: Path) -> None:
    try:
        with closing(_open_unchanging(out)) as old:
            sql = "SELECT scope, id, time, action FROM audit ORDER BY entry DESC LIMIT 1"
            last = old.execute(sql).fetchone()
    except sqlite3.DatabaseError:
        raise _refusal(out, "is not a backup of a store") from None
    if last and not store.execute(_LOGGED, of=last[0], id=last[1], time=last[2], action=last[3]).fetchall():
        raise _refusal(out, "has changes that this store never had")


def _outline(path: Path) -> tuple[dict[str, Any] | None, bool | None]:
    """An export's last audit entry, and whether it has memories. None for what cannot be told."""
    last = None
    with path.open("rb") as file, suppress(ValueError, TypeError, KeyError, RecursionError):
        records = (json.loads(line.rstrip(b",\r\n")) for line in file if line.strip() not in (b"[", b"]"))
        if file.readline(3).strip() == b"[" and HEADER in next(records, ()):
            for record in records:
                if "audit" not in record:
                    return last, True
                last = {name: record["audit"][name] for name in ("id", "time", "action")}
            return last, False
    return last, None


def _holds_something(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC


def _open_unchanging(path: Path) -> sqlite3.Connection:
    """It takes no lock, and makes no journal beside the file."""
    return sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)


def _refusal(out: Path, why: str) -> PagefaultError:
    return PagefaultError(f"{out} {why}. Check --scope and --db, name another file, or give --force.")
