"""Writing exports and backups to files, without spoiling a good one that is there."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from ..errors import PagefaultError
from ..files import drafting
from .database import SQLITE_MAGIC, copy_to, files_of
from .export import HEADER, export
from .rows import NAMED, alias, among
from .store import Store
from .tunes import tunes_of

_LOGGED = """SELECT 1 FROM audit WHERE scope IN (:of, alias(:of)) AND id IS :id AND time = :time
    AND action = :action"""
_PART = 2**24  # Bytes of a file in one row.


def write_export(store: Store, out: Path, *, force: bool = False) -> None:
    """One scope as JSON. Without `force`, it replaces only a backup that it carries on from."""
    with _writing(store, out, store.scope) as draft:
        if not force and _holds_something(out):
            _check_export(store, out)
        with draft.open("wb") as file, closing(export(store)) as pieces:
            file.writelines(piece.encode() for piece in pieces)


def write_backup(store: Store, out: Path, *, force: bool = False) -> None:
    """Every scope as a store of its own, with the personal adapters. Other processes can go on writing."""
    with _writing(store, out, None) as draft:
        if not force and _holds_something(out):
            _check_backup(store, out)
        copy_to(store.db, draft)
        if store.path:
            _pack(tunes_of(store.path), draft)
        with closing(open_unchanging(draft)) as copy:
            if (verdict := copy.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)


def made_since(store: Store, ids: list[str]) -> list[Path]:
    """The exports and backups that were written after any of these ids was stored, and are still there."""
    first = f"SELECT min(entry) FROM audit WHERE {NAMED} AND id {among('ids')}"
    sql = f"SELECT path FROM backups WHERE (scope IS NULL OR {NAMED}) AND entry >= ({first})"
    return [Path(path) for (path,) in store.execute(sql, ids=ids) if Path(path).exists()]


@contextmanager
def _writing(store: Store, out: Path, scope: str | None) -> Iterator[Path]:
    out = out.resolve()
    if store.path and out in files_of(store.path):
        raise PagefaultError(f"{out} is the store itself. Name another file.")
    if Path(f"{out}-wal").exists():
        raise PagefaultError(f"{out} is a store that is in use. Name another file.")
    _record(store, "INSERT OR IGNORE INTO backups VALUES (:path, NULL, -1)", out)  # Erasure finds its draft.
    try:
        with drafting(out) as draft:
            yield draft
    except (OSError, sqlite3.DatabaseError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise PagefaultError(f"Cannot write {out}: {cause}. Nothing was replaced.") from error
    last = "(SELECT coalesce(max(entry), 0) FROM audit)"
    _record(store, f"REPLACE INTO backups VALUES (:path, :of, {last})", out, of=scope and alias(scope))


def _record(store: Store, sql: str, out: Path, **values: str | None) -> None:
    with suppress(PagefaultError, UnicodeError), store.transaction():  # A full disk is a reason to back up.
        store.execute(sql, path=str(out), **values)


def _pack(folder: Path, draft: Path) -> None:
    with closing(sqlite3.connect(draft)) as copy, copy:
        copy.execute("PRAGMA journal_mode = OFF")  # A draft that fails is thrown away.
        for path in sorted(folder.rglob("*")):
            if path.is_file() and path.suffix not in (".lock", ".draft"):
                with suppress(FileNotFoundError), path.open("rb") as file:  # A tune may be under way.
                    parts = enumerate(chain([file.read(_PART)], iter(partial(file.read, _PART), b"")))
                    name = path.relative_to(folder).as_posix()
                    copy.executemany("REPLACE INTO files VALUES (?, ?, ?)", ((name, *each) for each in parts))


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
        with closing(open_unchanging(out)) as old:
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


def open_unchanging(path: Path) -> sqlite3.Connection:
    """It takes no lock, and makes no journal beside the file."""
    return sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)


def _refusal(out: Path, why: str) -> PagefaultError:
    return PagefaultError(f"{out} {why}. Check --scope and --db, name another file, or give --force.")
