"""True deletes. Each returns only when the text has left the files, and raises if it has not."""

import shutil
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import PagefaultError
from ..files import remove_abandoned_drafts
from ..memory import SUMMARY, Memory
from . import derived
from .database import PATIENCE, explained, files_of, set_aside
from .quotes import copies, replies_quoting
from .rows import NAMED, among
from .store import Store
from .tunes import Tunes, tunes_of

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
    return with_all_that_leans(store, doomed)


def with_all_that_leans(store: Store, memories: Mapping[int, Memory]) -> dict[int, Memory]:
    """These, their other versions, what was formed from any, and the replies that repeat them."""
    doomed = _all_versions(store, [memory.id for memory in memories.values()])
    # `source_text` is an application's own way to say what a memory came from.
    texts = [memory.content for memory in doomed.values()]
    doomed |= store.scan(f"source_text {among('texts')}", expired=True, texts=texts)
    # A formed memory also holds words of other messages, so replies are compared with the original alone.
    formed = derived.resting_on(store, doomed)
    replies = replies_quoting(store, doomed, formed)
    return dict(sorted((doomed | formed | replies | derived.resting_on(store, replies)).items()))


def delete(store: Store, id: str, *, sources: bool = False, keep: Collection[str] = ()) -> list[Memory]:
    """Erase a memory and all that repeats it, but for the ids in `keep`. Return what was erased."""
    with erasing(store):
        doomed = doomed_with(store, id, sources=sources)
        doomed = {seq: each for seq, each in doomed.items() if each.id not in keep}
        take_out(store, doomed)
    return list(doomed.values())


def take_out(store: Store, doomed: Mapping[int, Memory]) -> None:
    """Call this while `erasing`. A summary that goes because of another memory is formed again without it."""
    derived.withdraw(store, {seq: each for seq, each in doomed.items() if each.type != SUMMARY})
    store.remove(doomed, "delete")


def still_holding(store: Store, erased: Memory, *versions: Memory) -> list[str]:
    """The ids of memories in their own right that say what was erased: its sources, and copies of it."""
    return copies(store, [erased, *versions])


def expired(store: Store) -> list[int]:
    return _with_replies(store, "expires <= :now")


def of_session(store: Store, session_id: str | None) -> list[int]:
    where = "kind = 'session' AND (:session IS NULL OR session_id = :session)"
    return _with_replies(store, where, session=session_id)


def everything(store: Store) -> list[int]:
    return [seq for (seq,) in store.execute("SELECT seq FROM memories WHERE scope = :scope")]


def ids_of(store: Store, seqs: Iterable[int]) -> list[str]:
    return [id for (id,) in store.execute(f"SELECT id FROM memories WHERE seq {among('s')}", s=list(seqs))]


def erase(store: Store, seqs: Iterable[int], action: str) -> int:
    """Erase exactly these rows, and return how many they were."""
    with erasing(store):
        store.remove(doomed := list(seqs), action)
    return len(doomed)


def prune(store: Store) -> int:
    """Erase what has expired, and return how many memories that was."""
    with erasing(store, sweep=True):
        store.remove(seqs := expired(store), "expire")
    return len(seqs)


def clear_session(store: Store, session_id: str | None = None) -> int:
    """Erase the memories of kind `session`, of one session or of all. Long-term memories stay."""
    with erasing(store):
        store.remove(seqs := of_session(store, session_id), "clear-session")
    return len(seqs)


def forget_scope(store: Store) -> int:
    """Erase every memory of the scope, and its name. Its audit log, which holds no content, stays."""
    with erasing(store, sweep=True):
        store.index.drop()
        store.remove(seqs := everything(store), "forget-scope")
        store.execute("DELETE FROM waiting WHERE scope = :scope")
        store.bump("rewrites")
        for table in ("audit", "backups", "scopes"):
            store.execute(f"UPDATE {table} SET scope = alias(:scope) WHERE scope = :scope")
    return len(seqs)


def count(store: Store) -> int:
    """It rises with each erasure."""
    return int(store.execute(f"SELECT total(erasures) FROM scopes WHERE {NAMED}").fetchone()[0])


def progress(store: Store) -> tuple[int, int]:
    """How many erasures have begun in any scope of the file, and how many have finished."""
    begun, finished = store.execute("SELECT total(erasures), total(scrubbed) FROM scopes").fetchone()
    return int(begun), int(finished)


def unfinished(store: Store) -> dict[str, int]:
    """For each scope of the file whose erased text may still be on disk, the number of its last erasure."""
    return dict(store.execute("SELECT scope, erasures FROM scopes WHERE erasures > scrubbed"))


def finish(store: Store) -> None:
    """Take what was deleted in any scope out of the files. It is safe to repeat, after a crash too."""
    if not (owed := unfinished(store)):
        return
    try:
        with explained(store.path):
            if store.path:
                _remove_copies(store, store.path, owed)
            # secure_delete zeroes a deleted row, but not the copies left behind when pages were split.
            store.db.execute("VACUUM")
            _empty_journal(store)
    except PagefaultError as error:
        raise UnfinishedErasure(
            f"The erasure did not finish: the text is no longer served, but may still be on disk. {error} "
            f"Then finish it with: pagefault memory prune --db {store.path} --scope {store.scope}"
        ) from error
    with store.transaction():
        for scope, done in owed.items():
            store.execute(
                f"UPDATE scopes SET scrubbed = max(scrubbed, :done) WHERE {NAMED}", scope=scope, done=done
            )


@contextmanager
def erasing(store: Store, *, sweep: bool = False) -> Iterator[None]:
    """With `sweep`, it also scrubs what plain writes removed, as when an expired id was reused.

    An erasure takes the scope's count of rewrites as its number, so any rewrite since then shows.
    """
    if store.db.in_transaction:
        raise PagefaultError("An erasure cannot run inside a transaction, or while an export is being read.")
    with store.transaction():
        before = store.changes()
        yield
        if sweep or store.changes() != before:
            store.execute("DELETE FROM prompts WHERE scope = :scope")
            store.execute("DELETE FROM files WHERE path GLOB '*/work/*'")  # A backup that is used as a store.
            # In the same commit, so that a crash leaves the debt on record.
            store.execute(f"UPDATE scopes SET erasures = max(erasures, rewrites) WHERE {NAMED}")
    finish(store)


def _with_replies(store: Store, where: str, **values: str | None) -> list[int]:
    found = dict(store.scan(where, "seq", -1, expired=True, **values))
    quoting = replies_quoting(store, found, {}) if found else {}
    return [*found, *(seq for seq, each in quoting.items() if each.type != SUMMARY and seq not in found)]


def _remove_copies(store: Store, path: Path, scopes: Iterable[str]) -> None:
    """All that we made from the text, and that no one asked for by name."""
    aside = set_aside(path)
    for folder in (store.cache_folder, *map(tunes_of, aside), *(Tunes(path, each).work for each in scopes)):
        if folder and folder.exists():
            shutil.rmtree(folder)
    for copy in aside:
        for file in files_of(copy):
            file.unlink()
    for target in (path, *aside, *(Path(each) for (each,) in store.execute("SELECT path FROM backups"))):
        with suppress(OSError):  # Its disk may be gone, or read-only.
            remove_abandoned_drafts(target)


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
