"""An import's second reading, which stores what is new."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...kernel import Memory
from ...kernel.store import Store, importing
from ...kernel.store.audit import Entry
from ...kernel.store.derived import mark
from ...kernel.store.export import replay_erasures, restore_entry
from ...kernel.store.media import Attachment, attach
from .checking import Survey
from .edits import Notebook
from .files import Progress, find_files, read_all
from .formats import interpret
from .items import NOTES, CutNote, Item, Mark, Report, Skip
from .sieve import Sieve

_BATCH_ITEMS = 1000  # Other writers get their turn between batches.
_BATCH_CHARACTERS = 4_000_000


def load(
    surveyed: Survey, store: Store, progress: Progress = lambda *_: None, *, with_erased: bool = False
) -> Report:
    """Store what is new, a batch at a time. If it is interrupted, running it again does the rest."""
    report, restoring = Report(), "export" in surveyed.formats
    for why in surveyed.unread:
        report.note(Skip("note that cannot be read"), why)
    with _one_at_a_time(store):
        erased = {} if with_erased else importing.erased(store)
        sieve, logged = Sieve(store, erased, restoring=restoring), importing.last_entry(store)
        notebook = Notebook(store, surveyed.note_paths, erased.values())
        for batch in _batches(surveyed, progress):
            with store.transaction():  # The sieve's answers hold only while no one else writes.
                for item, place, file in batch:
                    if isinstance(item, Entry):
                        restore_entry(store, item, logged)
                    elif isinstance(item, Skip):
                        report.note(item, place)
                    elif isinstance(item, CutNote):
                        _count(report, notebook.revise(item, sieve), place)
                    elif isinstance(item, Memory):
                        report.sources.add(item.source or "")
                        if skip := sieve.offer(item, file):
                            report.note(skip, place)
                report.added += sieve.flush()
                for item, *_ in batch:
                    if isinstance(item, Mark):
                        mark(store, [item.id], item.name)
                    elif isinstance(item, Attachment):
                        attach(store, item)
        if restoring and not with_erased:
            report.erased = replay_erasures(store)
    return report


def _count(report: Report, pieces: Iterator[Memory | Skip], place: str) -> None:
    report.sources.add(NOTES)
    for piece in pieces:
        if isinstance(piece, Skip):
            report.note(piece, place)
        else:
            report.updated += bool(piece.supersedes)
            report.added += not piece.supersedes


@contextmanager
def _one_at_a_time(store: Store) -> Iterator[None]:
    """Records without ids are matched against what was stored when the import began, so another must wait."""
    if not store.path:
        yield
        return
    folder = os.open(store.path.parent, os.O_RDONLY)  # Closing the store's own file would drop its locks.
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def _batches(surveyed: Survey, progress: Progress) -> Iterator[list[tuple[Item, str, str]]]:
    """Each item with its place, and its file's name."""
    batch: list[tuple[Item, str, str]] = []
    characters = 0
    with find_files(surveyed.path, surveyed.uploaded) as files:
        chosen = [each for each in files if each.name in surveyed.files]
        for file, records in read_all(chosen, surveyed.notes, progress):
            for record in records:
                for item in interpret(record, surveyed.order)[1]:
                    batch.append((item, record.place, Path(file.path).name))
                    characters += _size(item)
                    if len(batch) == _BATCH_ITEMS or characters > _BATCH_CHARACTERS:
                        yield batch
                        batch, characters = [], 0
    yield batch


def _size(item: Item) -> int:
    if isinstance(item, CutNote):
        return sum(map(_size, item.pieces))
    if isinstance(item, Attachment):
        return len(item.data)
    return len(item.content) if isinstance(item, Memory) else 0
