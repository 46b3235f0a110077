"""Putting a backup in the place of a store."""

import shutil
import sqlite3
from contextlib import closing, suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from ..errors import PagefaultError
from ..files import drafting, sync_path
from . import erasure
from .audit import fingerprint
from .backups import open_unchanging
from .database import explained, files_of, set_aside
from .rows import among
from .schema import APPLICATION_ID
from .store import Store
from .tunes import tunes_of

_Removal = tuple[str, str, str, str, str]  # A fingerprint, and the rest of its entry in the log.


def restore(backup: Path, path: Path, *, with_erased: bool = False) -> int:
    """The store that was at `path` is set aside. Return how many memories it had erased, which stay so."""
    backup, path = backup.resolve(), path.resolve()
    _check(backup, path)
    with explained(path):
        erased = [] if with_erased else _erased(path)
        with drafting(path) as draft:
            shutil.copyfile(backup, draft)
            try:
                dropped = _unpack(draft, erased, backup)
                _set_aside(path)
                if tunes_of(draft).exists():
                    tunes_of(draft).rename(tunes_of(path))
            finally:
                shutil.rmtree(tunes_of(draft), ignore_errors=True)
                for copy in set_aside(draft):
                    copy.unlink(missing_ok=True)
    return dropped


def _check(backup: Path, path: Path) -> None:
    if not backup.is_file():
        raise PagefaultError(f"There is no backup at {backup}.")
    if backup == path or Path(f"{backup}-wal").exists():
        raise PagefaultError(f"{backup} is a store that is in use. Name a file that `backup` wrote.")
    try:
        with closing(open_unchanging(backup)) as db:
            sql = "SELECT * FROM pragma_application_id, pragma_quick_check(1)"
            sound = db.execute(sql).fetchone() == (APPLICATION_ID, "ok")
    except sqlite3.DatabaseError:
        sound = False
    if not sound:
        raise PagefaultError(
            f"{backup} is damaged, or is not a backup of a store. `memory import` restores an export."
        )


def _open(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode=rw", timeout=0, uri=True)


def _erased(path: Path) -> list[_Removal]:
    """The store's log of what it has erased, as far as that can still be read."""
    with suppress(sqlite3.DatabaseError), closing(_open(path)) as db:
        removals = "old NOT NULL AND new IS NULL AND action != 'withdraw'"
        return db.execute(f"SELECT old, scope, time, action, id FROM audit WHERE {removals}").fetchall()
    return []


def _unpack(draft: Path, erased: list[_Removal], backup: Path) -> int:
    folder, dropped = tunes_of(draft), 0
    with Store(draft) as store:
        for name, data in store.execute("SELECT path, data FROM files ORDER BY path, part"):
            if not (file := (folder / name).resolve()).is_relative_to(folder):
                raise PagefaultError(f"{backup} names a file outside its own folder: {name}")
            folder.mkdir(mode=0o700, exist_ok=True)
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("ab") as part:
                part.write(data)
            sync_path(file)
        with store.transaction():
            for table in ("files", "offers", "waiting"):
                store.execute(f"DELETE FROM {table}")
            store.execute(
                "REPLACE INTO backups SELECT :path, NULL, coalesce(max(entry), 0) FROM audit",
                path=str(backup),
            )
            # So that what this backup never had stays out of a later one too.
            known = {each for row in store.execute("SELECT old, new FROM audit") for each in row}
            sql = "INSERT INTO audit (old, scope, time, action, id, imported) VALUES (?, ?, ?, ?, ?, 1)"
            store.db.executemany(sql, [removal for removal in erased if removal[0] not in known])
        store.db.create_function("fingerprint", 2, fingerprint, deterministic=True)
        sql = f"SELECT scope, seq FROM memories WHERE fingerprint(salt, content) {among('erased')}"
        doomed = sorted(store.execute(sql, erased=[old for old, *_ in erased]))
    for scope, rows in groupby(doomed, key=itemgetter(0)):
        with Store(draft, scope) as store:
            seqs = [seq for _, seq in rows]
            whole = len(seqs) == len(erasure.everything(store))
            dropped += erasure.forget_scope(store) if whole else erasure.erase(store, seqs, "delete")
    return dropped


def _set_aside(path: Path) -> None:
    if not (files_of(path) or tunes_of(path).exists()):
        return
    try:
        with closing(_open(path)) as db:
            db.execute("PRAGMA journal_mode = DELETE")  # SQLite refuses while another program has it open.
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
            raise PagefaultError(f"{path} is in use. Stop the daemon and any chat, and try again.") from error
    aside = set_aside(path)[0]
    for folder in (tunes_of(aside), Path(f"{path}.kv")):
        shutil.rmtree(folder, ignore_errors=True)
    for file in files_of(aside):
        file.unlink()
    if tunes_of(path).exists():
        tunes_of(path).rename(tunes_of(aside))
    for file in files_of(path):
        file.rename(f"{aside}{file.name.removeprefix(path.name)}")
