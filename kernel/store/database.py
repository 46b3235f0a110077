"""Opening the SQLite file, and writing to it beside other processes."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ..errors import PagefaultError
from ..files import drafting
from .rows import alias
from .schema import APPLICATION_ID, MIGRATIONS

IN_MEMORY = ":memory:"
PATIENCE = 120.0  # Seconds that a writer waits for its turn. An erasure rewrites the whole file.
SQLITE_MAGIC = b"SQLite format 3\0"

_PRAGMAS = ("synchronous = FULL", "fullfsync = ON", "secure_delete = ON", "foreign_keys = ON")
_READ_ONLY = "Check that the file, its folder and its disk can be written to."
_ADVICE = {
    sqlite3.SQLITE_FULL: "Free some space on its disk, and try again.",
    sqlite3.SQLITE_IOERR: "Its disk may be full, read-only or failing.",
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: _READ_ONLY,
    sqlite3.SQLITE_CORRUPT: "It is damaged. Run `pagefault memory verify`, or go back to a backup.",
}


class StoreReplaced(PagefaultError):
    """The file that a store has open is no longer the one at its path. A new `Store` opens that one."""


def connect(path: Path | None) -> sqlite3.Connection:
    """A connection in autocommit mode to a store of the current format. `None` keeps it in memory."""
    with explained(path):
        if path:
            create_private(path)
        db = sqlite3.connect(path or IN_MEMORY, timeout=PATIENCE, isolation_level=None)
        try:
            outdated = _version(db, path) < len(MIGRATIONS)  # First, so that a foreign file is left as it is.
            _use_write_ahead_log(db)
            db.create_function("alias", 1, alias, deterministic=True)
            for pragma in _PRAGMAS:
                db.execute(f"PRAGMA {pragma}")
            if outdated:
                _migrate(db, path)
        except BaseException:
            db.close()
            raise
    return db


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    """All or nothing. Inside another transaction, it is all or nothing of its own part."""
    nested = db.in_transaction
    # IMMEDIATE takes the lock up front: a reader that turns writer would fail without waiting.
    db.execute("SAVEPOINT part" if nested else "BEGIN IMMEDIATE")
    try:
        yield
        db.execute("RELEASE part" if nested else "COMMIT")
    except BaseException:
        if db.in_transaction:  # A full disk rolls back by itself.
            for statement in ("ROLLBACK TO part", "RELEASE part") if nested else ("ROLLBACK",):
                db.execute(statement)
        raise


@contextmanager
def snapshot(db: sqlite3.Connection) -> Iterator[None]:
    """Several reads of one state, whatever other processes write meanwhile."""
    db.execute("SAVEPOINT snapshot")
    try:
        yield
    finally:
        if db.in_transaction:
            db.execute("RELEASE snapshot")


@contextmanager
def explained(path: Path | None) -> Iterator[None]:
    """Turn a failure of the file or the disk into one line that names the store."""
    try:
        yield
    except sqlite3.ProgrammingError:
        raise
    except (OSError, sqlite3.DatabaseError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        advice = _ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "")
        raise PagefaultError(
            f"Cannot use the store {path or IN_MEMORY}: {cause}. {advice}".strip()
        ) from error


def identity(path: Path) -> list[tuple[int, int] | None]:
    """Which files are the database and its write-ahead log. It cannot change while they are open."""
    found: list[tuple[int, int] | None] = []
    for suffix in ("", "-wal", "-shm"):
        try:
            status = Path(f"{path}{suffix}").stat()
            found.append((status.st_dev, status.st_ino))
        except (FileNotFoundError, NotADirectoryError):
            found.append(None)
    return found


def files_of(path: Path) -> list[Path]:
    """The database and its journals, as far as they exist."""
    return [file for suffix in ("", "-wal", "-shm", "-journal") if (file := Path(f"{path}{suffix}")).exists()]


def create_private(path: Path) -> None:
    """Make the file, if it is missing, for its owner alone. SQLite gives its journals the same mode."""
    if path.is_dir():
        raise PagefaultError(f"{path} is a folder. Name a file for the store.")
    if not path.exists():  # Closing a second descriptor would drop this process's locks on the file.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    elif not path.stat().st_size:  # Made by `touch` or `mktemp`.
        path.chmod(0o600)


def copy_to(db: sqlite3.Connection, draft: Path) -> None:
    """The store as it is at one moment. Unlike a copy of the file, it takes no freed pages along."""
    try:
        db.execute("VACUUM INTO ?", (str(draft),))
    finally:
        Path(f"{draft}-journal").unlink(missing_ok=True)  # A full disk leaves one.


def set_aside(path: Path) -> list[Path]:
    """Where we put the store as it was before a restore, and before a migration from each format."""
    suffixes = ["before-restore", *(f"format-{version}" for version in range(1, len(MIGRATIONS)))]
    return [Path(f"{path}.{suffix}") for suffix in suffixes]


def _version(db: sqlite3.Connection, path: Path | None) -> int:
    application, version, tables = db.execute(
        "SELECT *, EXISTS (SELECT 1 FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != APPLICATION_ID:
        raise PagefaultError(f"{path} is another program's SQLite database, not a pagefault store.")
    if version > len(MIGRATIONS):
        raise PagefaultError(
            f"{path} has format version {version}, from a newer pagefault. "
            f"This one reads up to version {len(MIGRATIONS)}: upgrade it."
        )
    return int(version)


def _migrate(db: sqlite3.Connection, path: Path | None) -> None:
    with transaction(db):
        version = _version(db, path)  # Another process may have got here first.
        if path and 0 < version < len(MIGRATIONS):
            with closing(sqlite3.connect(path)) as reader, drafting(set_aside(path)[version]) as draft:
                copy_to(reader, draft)
        for migration in MIGRATIONS[version:]:
            for statement in migration:
                db.execute(statement)
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _use_write_ahead_log(db: sqlite3.Connection) -> None:
    """SQLite does not wait for the lock that this needs when two processes create a store together."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
