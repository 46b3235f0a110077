"""An import's first reading, which checks everything, so that a bad file changes nothing."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from ...kernel import Memory, PagefaultError
from .files import File, Parsed, Progress, find_files, read_all, read_records
from .formats import KNOWN_FORMATS, format_of, interpret
from .front_ends import owner_of
from .items import NOTES, VENDORS, CutNote, Skip
from .logs import tidy
from .times import AmbiguousDate, DateOrder


@dataclass(frozen=True)
class Survey:
    """A path that has been read to its end and can be imported."""

    path: Path
    order: DateOrder | None
    files: frozenset[str]
    formats: frozenset[str]
    ignored: list[str]  # Files beside the conversations, such as account details.
    notes: frozenset[str] = frozenset()  # The files that are not read as JSON.
    unread: Sequence[str] = ()  # Why some notes of a folder cannot be read.
    note_paths: frozenset[str] = frozenset()
    uploaded: bool = False


@dataclass
class _Findings:
    """What checking one file found."""

    formats: set[str] = field(default_factory=set)
    people: set[str] = field(default_factory=set)
    skips: dict[str, str] = field(default_factory=dict)  # Where each reason first applied.
    records: int = 0
    usable: bool = False
    error: PagefaultError | None = None


def survey(
    path: Path,
    order: DateOrder | None = None,
    progress: Progress = lambda *_: None,
    *,
    uploaded: bool = False,
) -> Survey:
    """Check a zip, folder or file. This raises if it is cut short, or holds nothing that can be imported.

    An `uploaded` file has its own name and date, in a folder that means nothing.
    """
    path = path.expanduser()
    with find_files(path, uploaded) as files:
        alone = [file.name for file in files] == [str(path)]
        notes = {file.name for file in files if file.named_as_note and not (alone and _holds_records(file))}
        found = {file.name: _check(records, order) for file, records in read_all(files, notes, progress)}

    chosen = _choose(found, notes)
    if not chosen:
        raise PagefaultError(f"{path} holds nothing to import. {KNOWN_FORMATS}")
    if not any(found[name].usable for name in chosen):
        skips = {reason: example for name in chosen for reason, example in found[name].skips.items()}
        causes = "; ".join(f"{reason} ({example})" for reason, example in skips.items())
        raise PagefaultError(f"{path} holds nothing to import, only: {causes or 'blank lines'}")
    if len({person for name in chosen for person in found[name].people}) > 1:
        raise PagefaultError(
            f"{path} holds the chats of several Open WebUI users. Import each one's own export into a scope."
        )
    formats = frozenset(each for name in chosen for each in found[name].formats)
    unread = {name: str(error) for name in notes if (error := found[name].error) and NOTES in formats}
    ignored = sorted(found.keys() - chosen - unread.keys())
    paths = frozenset(file.path for file in files if file.name in notes and file.name in chosen)
    return Survey(
        path,
        order,
        frozenset(chosen),
        formats,
        ignored,
        frozenset(notes),
        sorted(unread.values()),
        paths,
        uploaded,
    )


def _holds_records(file: File) -> bool:
    """JSON is told by its content, whatever the file is called."""
    with suppress(PagefaultError):
        return any(format_of(tidy(record.value)) for record in islice(read_records(file), 1))
    return False


def _check(records: Iterator[Parsed], order: DateOrder | None) -> _Findings:
    found = _Findings()
    try:
        for record in records:
            found.records += 1
            name, items = interpret(record, order)
            found.formats |= {name} if name else set()
            found.usable |= name == "export" or any(isinstance(item, Memory | CutNote) for item in items)
            if name == "open-webui" and (person := owner_of(record.value)):
                found.people.add(person)
            for item in items:
                if isinstance(item, Skip):
                    found.skips.setdefault(item.reason, item.at(record.place))
    except PagefaultError as error:
        found.error = error
    return found


def _choose(found: Mapping[str, _Findings], notes: set[str]) -> set[str]:
    """The files that the path is about. An error in one of those is raised."""
    records = {name for name, each in found.items() if each.formats and name not in notes}
    # A vendor's export also holds ratings and uploaded files, which may be broken or may look like ours.
    vendors = {name for name in records if found[name].formats & VENDORS}
    # Chat logs may have a README beside them, and notes a stray JSON file.
    of_notes = not vendors and len(notes) > len(records)
    readable = {name for name in notes if of_notes and not found[name].error}
    for name, each in found.items():
        if not each.error:
            continue
        if name in notes:
            if of_notes and (not readable or isinstance(each.error.__cause__, AmbiguousDate)):
                raise each.error
        elif (
            name in (vendors or records)
            or not (vendors or of_notes)
            or "conversations" in Path(name).name.lower()
        ):
            unknown = not each.records and not isinstance(each.error.__cause__, OSError)
            raise PagefaultError(f"{each.error} {KNOWN_FORMATS}") if unknown else each.error
    return vendors or records | readable
