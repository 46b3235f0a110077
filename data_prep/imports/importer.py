"""An import's second reading, which stores what is new."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...kernel import Memory
from ...kernel.store import Store
from ...kernel.store.audit import Entry
from ...kernel.store.derived import mark
from ...kernel.store.export import restore_entry
from ...kernel.store.media import Attachment, attach
from .checking import Survey
from .files import Progress, find_files, read_all
from .formats import interpret
from .items import Item, Mark, Skip
from .sieve import KNOWN, Sieve

_BATCH_ITEMS = 1000  # Other writers get their turn between batches.
_BATCH_CHARACTERS = 4_000_000


@dataclass
class Report:
    added: int = 0
    known: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # Where each reason first applied.
    sources: set[str] = field(default_factory=set)  # The `source` of the messages, for forming.

    def note(self, skip: Skip, place: str) -> None:
        if skip is KNOWN:
            self.known += 1
        else:
            self.skipped[skip.reason] += 1
            self.examples.setdefault(skip.reason, skip.at(place))


def load(surveyed: Survey, store: Store, progress: Progress = lambda *_: None) -> Report:
    """Store what is new, a batch at a time. If it is interrupted, running it again does the rest."""
    report, sieve = Report(), Sieve(store, restoring="export" in surveyed.formats)
    for why in surveyed.unread:
        report.note(Skip("note that cannot be read"), why)
    (logged,) = store.execute("SELECT coalesce(max(entry), 0) FROM audit").fetchone()
    for batch in _batches(surveyed, progress):
        with store.transaction():  # The sieve's answers hold only while no one else writes.
            for item, place in batch:
                if isinstance(item, Entry):
                    restore_entry(store, item, logged)
                elif isinstance(item, Skip):
                    report.note(item, place)
                elif isinstance(item, Memory):
                    report.sources.add(item.source or "")
                    if skip := sieve.offer(item):
                        report.note(skip, place)
            report.added += sieve.flush()
            for item, _ in batch:
                if isinstance(item, Mark):
                    mark(store, [item.id], item.name)
                elif isinstance(item, Attachment):
                    attach(store, item)
    return report


def _batches(surveyed: Survey, progress: Progress) -> Iterator[list[tuple[Item, str]]]:
    batch: list[tuple[Item, str]] = []
    characters = 0
    with find_files(surveyed.path) as files:
        chosen = [each for each in files if each.name in surveyed.files]
        for _, records in read_all(chosen, surveyed.notes, progress):
            for record in records:
                for item in interpret(record, surveyed.order)[1]:
                    batch.append((item, record.place))
                    characters += len(item.content) if isinstance(item, Memory) else 0
                    characters += len(item.data) if isinstance(item, Attachment) else 0
                    if len(batch) == _BATCH_ITEMS or characters > _BATCH_CHARACTERS:
                        yield batch
                        batch, characters = [], 0
    yield batch
