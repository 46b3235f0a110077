"""True deletes. Each returns only when the text has left the files, and raises if it has not."""

import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ..errors import PagefaultError
from ..memory import SUMMARY, Memory
from . import derived
from .database import PATIENCE, explained
from .quotes import copies, replies_quoting
from .rows import among
from .store import Store
from .tunes import Tunes

READER_PATIENCE = 15.0  # Seconds to wait for other processes to stop reading the old pages.


class UnfinishedErasure(PagefaultError):
    """The memories are no longer served, but their bytes may still be on disk."""


def doomed_with(store: Store, id: str, *, sources: bool = False) -> dict[int, Memory]:
    """What `delete` would take: every version, all that was formed from them, and replies that quote any.

    With `sources`, it starts from the messages that the memory came from as well.
    """
    doomed = _all_versions(store, [id])
    if not doomed:
        raise PagefaultError(f"There is no memory {id!r} in scope {store.scope}.")
    if sources:
        doomed |= _all_versions(
            store, [each for memory in doomed.values() for each in derived.sources(memory)]
        )
    # `source_text` is an application's own way to say what a memory came from.
    texts = [memory.content for memory in doomed.values()]
    doomed |= store.scan(f"source_text {among('texts')}", expired=True, texts=texts)
    # A formed memory also holds words of other messages, so replies are compared with the original alone.
    formed = derived.resting_on(store, doomed)
    replies = replies_quoting(store, doomed, formed)
    return dict(sorted((doomed | formed | replies | derived.resting_on(store, replies)).items()))


def delete(store: Store, id: str, *, sources: bool = False) -> list[Memory]:
    """Erase a memory and all that repeats it. Return what was erased."""
    with _erasing(store):
        doomed = doomed_with(store, id, sources=sources)
        # A summary that goes only because of another memory is formed again without it.
        derived.withdraw(store, {seq: each for seq, each in doomed.items() if each.type != SUMMARY})
        store.remove(doomed, "delete")
    return list(doomed.values())


def still_holding(store: Store, erased: Memory, *versions: Memory) -> list[str]:
    """The ids of memories in their own right that say what was erased: its sources, and copies of it."""
    return copies(store, [erased, *versions])


def expired(store: Store) -> list[int]:
    return _seqs(store, "expires <= :now")


def of_session(store: Store, session_id: str | None) -> list[int]:
    return _seqs(
        store, "kind = 'session' AND (:session IS NULL OR session_id = :session)", session=session_id
    )


def everything(store: Store) -> list[int]:
    return _seqs(store, "1")


def erase(store: Store, seqs: Iterable[int], action: str) -> int:
    """Erase exactly these rows, and return how many they were."""
    with _erasing(store):
        store.remove(doomed := list(seqs), action)
    return len(doomed)


def prune(store: Store) -> int:
    """Erase what has expired, and return how many memories that was."""
    with _erasing(store, sweep=True):
        store.remove(seqs := expired(store), "expire")
    return len(seqs)


def clear_session(store: Store, session_id: str | None = None) -> int:
    """Erase the memories of kind `session`, of one session or of all. Long-term memories stay."""
    with _erasing(store):
        store.remove(seqs := of_session(store, session_id), "clear-session")
    return len(seqs)


def forget_scope(store: Store) -> int:
    """Erase every memory of the scope. Its audit log, which holds no content, stays."""
    with _erasing(store, sweep=True):
        store.index.drop()
        store.remove(seqs := everything(store), "forget-scope")
    return len(seqs)


def count(store: Store) -> int:
    """It rises with each erasure."""
    row = store.execute("SELECT erasures FROM scopes WHERE scope = :scope").fetchone()
    return row[0] if row else 0


def unfinished(store: Store) -> int:
    """The number of the last erasure if its bytes may still be on disk, or else 0."""
    row = store.execute("SELECT erasures FROM scopes WHERE scope = :scope AND erasures > scrubbed").fetchone()
    return row[0] if row else 0


def finish(store: Store) -> None:
    """Take what was deleted out of the files. It is safe to repeat, after a crash too."""
    if not (erasure := unfinished(store)):
        return
    try:
        with explained(store.path):
            for folder in (store.cache_folder, store.path and Tunes(store.path, store.scope).work):
                if folder and folder.exists():
                    shutil.rmtree(folder)
            # secure_delete zeroes a deleted row, but not the copies left behind when pages were split.
            store.db.execute("VACUUM")
            _empty_journal(store)
    except PagefaultError as error:
        raise UnfinishedErasure(
            f"The erasure did not finish: the text is no longer served, but may still be on disk. {error} "
            f"Then finish it with: pagefault memory prune --db {store.path} --scope {store.scope}"
        ) from error
    with store.transaction():
        store.execute("UPDATE scopes SET scrubbed = max(scrubbed, :done) WHERE scope = :scope", done=erasure)


@contextmanager
def _erasing(store: Store, *, sweep: bool = False) -> Iterator[None]:
    """With `sweep`, it also scrubs what plain writes removed, as when an expired id was reused.

    An erasure takes the scope's count of rewrites as its number, so any rewrite since then shows.
    """
    if store.db.in_transaction:
        raise PagefaultError("An erasure cannot run inside a transaction, or while an export is being read.")
    with store.transaction():
        before = store.changes()
        yield
        if sweep or store.changes() != before:
            # In the same commit, so that a crash leaves the debt on record.
            store.execute("UPDATE scopes SET erasures = max(erasures, rewrites) WHERE scope = :scope")
    finish(store)


def _seqs(store: Store, where: str, **values: str | None) -> list[int]:
    rows = store.execute(f"SELECT seq FROM memories WHERE scope = :scope AND {where}", **values)
    return [seq for (seq,) in rows]


def _all_versions(store: Store, ids: list[str]) -> dict[int, Memory]:
    """Expired ones too: they are invisible, but their text is there until it is pruned."""
    named = f"SELECT seq, chain FROM memories WHERE scope = :scope AND id {among('ids')}"
    where = f"seq IN (SELECT seq FROM ({named})) OR chain IN (SELECT chain FROM ({named}))"
    return dict(store.scan(where, expired=True, ids=ids))


def _empty_journal(store: Store) -> None:
    """A blocked checkpoint is not an error to SQLite: it only says so in the row that it returns."""
    deadline = time.monotonic() + READER_PATIENCE
    store.db.execute("PRAGMA busy_timeout = 100")  # Writers are shut out for as long as each try waits.
    try:
        while store.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            if time.monotonic() > deadline:
                raise PagefaultError("Another program is in the middle of reading the store: close it.")
            time.sleep(0.02)
    finally:
        store.db.execute(f"PRAGMA busy_timeout = {PATIENCE * 1000:.0f}")
