"""An import reads twice: once to check everything, so that a bad file changes nothing, and once to store."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...kernel import Memory, PagefaultError
from ...kernel.store import Store
from ...kernel.store.audit import Entry
from ...kernel.store.derived import mark
from ...kernel.store.export import restore_entry
from .files import File, Record, find_files, read_records
from .formats import VENDORS, format_of, read, tidy
from .items import Item, Mark, Skip
from .sieve import KNOWN, Sieve
from .times import DateOrder

Progress = Callable[[int, int], None]  # Bytes read, of how many.

_BATCH_ITEMS = 1000  # Other writers get their turn between batches.
_BATCH_CHARACTERS = 4_000_000


@dataclass(frozen=True)
class Survey:
    """A path that has been read to its end and can be imported."""

    path: Path
    order: DateOrder | None
    files: frozenset[str]
    formats: frozenset[str]
    ignored: list[str]  # Files beside the conversations, such as account details.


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
            self.examples.setdefault(skip.reason, f"{place}: {skip.detail}" if skip.detail else place)


def survey(path: Path, order: DateOrder | None = None, progress: Progress = lambda *_: None) -> Survey:
    """Check a zip, folder or file. This raises if it is cut short, or holds nothing that can be imported."""
    path = path.expanduser()
    formats: dict[str, set[str]] = {}
    errors: dict[str, PagefaultError] = {}
    skips, usable = Report(), False
    with find_files(path) as files:
        for file, records in _with_progress(files, progress):
            found = formats[file.name] = set()
            try:
                for record in records:
                    name, items = _interpret(record, order)
                    found |= {name} if name else set()
                    usable |= name == "export" or any(isinstance(item, Memory) for item in items)
                    for item in items:
                        if isinstance(item, Skip):
                            skips.note(item, record.place)
            except PagefaultError as error:
                errors[file.name] = error

    # A vendor's export also holds ratings and uploaded files, which may be broken or may look like ours.
    vendors = {name for name, found in formats.items() if found & VENDORS}
    for name, failure in errors.items():
        if not vendors or name in vendors or "conversations" in Path(name).name.lower():
            raise failure
    chosen = vendors or {name for name, found in formats.items() if found}
    if not chosen:
        raise PagefaultError(
            f"{path} holds nothing to import: no ChatGPT or Claude conversations, LoCoMo samples, "
            "or JSON records with a `content`."
        )
    if not usable:
        causes = "; ".join(f"{reason} ({example})" for reason, example in skips.examples.items())
        raise PagefaultError(f"{path} holds nothing to import, only: {causes}")
    names = frozenset(name for file in chosen for name in formats[file])
    return Survey(path, order, frozenset(chosen), names, sorted(formats.keys() - chosen))


def load(surveyed: Survey, store: Store, progress: Progress = lambda *_: None) -> Report:
    """Store what is new, a batch at a time. If it is interrupted, running it again does the rest."""
    report, sieve = Report(), Sieve(store, restoring="export" in surveyed.formats)
    for batch in _batches(surveyed, progress):
        with store.transaction():  # The sieve's answers hold only while no one else writes.
            for item, place in batch:
                if isinstance(item, Entry):
                    restore_entry(store, item)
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
    return report


def _interpret(record: Record, order: DateOrder | None) -> tuple[str | None, list[Item]]:
    value = tidy(record.value)
    try:
        return format_of(value), read(value, order)
    except PagefaultError as error:
        raise PagefaultError(f"{record.place}: {error}") from error


def _with_progress(files: list[File], progress: Progress) -> Iterator[tuple[File, Iterator[Record]]]:
    def records(file: File, start: int) -> Iterator[Record]:
        for record in read_records(file):
            yield record
            progress(start + record.offset, total)

    total, start = sum(file.size for file in files), 0
    for file in files:
        yield file, records(file, start)
        start += file.size


def _batches(surveyed: Survey, progress: Progress) -> Iterator[list[tuple[Item, str]]]:
    batch: list[tuple[Item, str]] = []
    characters = 0
    with find_files(surveyed.path) as files:
        for _, records in _with_progress([each for each in files if each.name in surveyed.files], progress):
            for record in records:
                for item in _interpret(record, surveyed.order)[1]:
                    batch.append((item, record.place))
                    characters += len(item.content) if isinstance(item, Memory) else 0
                    if len(batch) == _BATCH_ITEMS or characters > _BATCH_CHARACTERS:
                        yield batch
                        batch, characters = [], 0
    yield batch
