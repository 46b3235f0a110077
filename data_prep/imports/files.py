"""The JSON files and notes in a zip, a folder or a single file, and the records in them."""

import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from ...kernel import PagefaultError
from ...kernel.text.encoding import decoding, trimmed, well_formed
from .json_stream import LENIENT, TooLong, values
from .logs import as_transcript
from .notes import NoteFile

MAX_RECORD = 50_000_000  # Characters in one conversation or line.
MAX_NOTE = 10_000_000  # Bytes.
MAX_UNZIPPED = 8_000_000_000  # Bytes of JSON in one zip.
MAX_RATIO = 200  # Unzipped to zipped, once past 100 MB. Chat text packs about 5 to 1.

Progress = Callable[[int, int], None]  # Bytes read, of how many.

_CHUNK = 1 << 20
_NOTE_SUFFIXES = (".md", ".markdown", ".txt")
_SUFFIXES = (".json", ".jsonl", ".ndjson", *_NOTE_SUFFIXES)
_FILLER = ("#", "//", "```")  # How a comment or a Markdown fence starts.


@dataclass(frozen=True)
class File:
    name: str
    size: int
    open: Callable[[], Any]  # To a buffered binary file.
    modified: datetime | None = None
    path: str = ""  # By which it is known again: whole on a disk, and only its end in a zip or an upload.

    @property
    def named_as_note(self) -> bool:
        return self.name.lower().endswith(_NOTE_SUFFIXES)


@dataclass(frozen=True)
class Parsed:
    value: Any  # A ValueError stands for a line that is not JSON.
    place: str
    offset: int  # About how many bytes of the file have been read.


@contextmanager
def find_files(path: Path, uploaded: bool = False) -> Iterator[list[File]]:
    if path.is_dir():
        found = (each for each in sorted(path.rglob("*")) if each.is_file())
        yield [_on_disk(each) for each in found if _wanted(each.relative_to(path).as_posix())]
        return
    if path.exists() and not path.is_file():
        raise PagefaultError(f"{path} is a pipe or a device. An import reads twice, so save it to a file.")
    with _reading(str(path)), path.open("rb") as file:
        magic = file.read(2)
    if magic == b"\x1f\x8b":
        raise PagefaultError(f"{path} is a gzip file. Unpack it first.")
    if magic != b"PK" or (_on_disk(path).named_as_note and not zipfile.is_zipfile(path)):
        yield [replace(_on_disk(path), path=path.name) if uploaded else _on_disk(path)]
        return
    with _reading(str(path)):
        archive = zipfile.ZipFile(path)
    with archive:
        yield _zipped(archive, path)


def read_records(file: File) -> Iterator[Parsed]:
    """The items of a JSON array, the lines of JSON Lines, or JSON objects one after another."""
    with _reading(file.name), file.open() as raw:
        text = decoding(raw)
        split = _lines if _is_json_lines(text) else _values
        for value, place in split(text, file.name):
            yield Parsed(value, f"{file.name}, {place}", raw.tell())


def read_as_note(file: File) -> Iterator[Parsed]:
    """The whole file as one record. It is lazy, like `read_records`."""
    if file.size > MAX_NOTE:
        raise PagefaultError(f"{file.name} is too long for a note. The limit is {MAX_NOTE:,} bytes.")
    with _reading(file.name), file.open() as raw:
        text = decoding(raw).read()
    if text.count("\0") > 1 + len(text) // 100:
        raise PagefaultError(f"{file.name} is not text.")
    note = NoteFile(file.path, text, (file.modified or datetime.now()).astimezone())
    yield Parsed(as_transcript(text) or note, file.name, file.size)


def read_all(
    files: list[File], notes: Collection[str], progress: Progress
) -> Iterator[tuple[File, Iterator[Parsed]]]:
    def records(file: File, start: int) -> Iterator[Parsed]:
        for record in read_as_note(file) if file.name in notes else read_records(file):
            yield record
            progress(start + record.offset, total)

    total, start = sum(file.size for file in files) or 1, 0  # Callers divide by it.
    for file in files:
        yield file, records(file, start)
        start += file.size


def _wanted(name: str) -> bool:
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in PurePosixPath(name).parts)
    return name.lower().endswith(_SUFFIXES) and not hidden


def _on_disk(path: Path) -> File:
    status = path.stat()
    modified = datetime.fromtimestamp(status.st_mtime)
    return File(
        str(path), status.st_size, lambda: path.open("rb"), modified, well_formed(str(path.resolve()))
    )


def _zipped(archive: zipfile.ZipFile, path: Path) -> list[File]:
    """Nothing is extracted, and zipfile never yields more than the size that a member declares."""
    members = sorted(
        (each for each in archive.infolist() if _wanted(each.filename)), key=lambda m: m.filename
    )
    size, packed = sum(each.file_size for each in members), sum(each.compress_size for each in members)
    if size > min(MAX_UNZIPPED, max(100_000_000, MAX_RATIO * packed)):
        raise PagefaultError(
            f"{path} unzips to {size:,} bytes of JSON. "
            f"The limit is {MAX_UNZIPPED:,} bytes, and {MAX_RATIO} times the zipped size."
        )
    if any(each.flag_bits & 1 for each in members):
        raise PagefaultError(f"{path} is locked with a password. Unzip it, and import the folder.")
    no_json = all(each.filename.lower().endswith(_NOTE_SUFFIXES) for each in members)
    if no_json and any(name.lower().endswith(".zip") for name in archive.namelist()):
        raise PagefaultError(f"{path} holds other zips. Unzip it, and import the one with the conversations.")
    return [
        File(
            f"{path}/{each.filename}",
            each.file_size,
            partial(archive.open, each),
            _packed_at(each),
            each.filename.lstrip("/"),
        )
        for each in members
    ]


def _packed_at(member: zipfile.ZipInfo) -> datetime | None:
    try:
        return datetime(*member.date_time)
    except ValueError:  # Some programs write zeros.
        return None


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise PagefaultError(f"{name} is cut short, or is not UTF-8 or UTF-16. Save it as UTF-8.") from error
    except RecursionError as error:
        raise PagefaultError(f"{name} nests too deeply. The limit is several hundred levels.") from error
    except TooLong:
        raise PagefaultError(
            f"{name} has a conversation or line of more than {MAX_RECORD:,} characters."
        ) from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise PagefaultError(f"{name} is cut short, or is a zip that cannot be read: {error}.") from error
    except OSError as error:
        raise PagefaultError(f"Cannot read {name}: {error.strerror or error}.") from error


def _is_json_lines(text: IO[str]) -> bool:
    """Whether the first line is a whole object."""
    first = next(filter(_is_record, map(trimmed, iter(partial(text.readline, _CHUNK), ""))), "")
    text.seek(0)
    try:
        return first.startswith("{") and isinstance(_parse_line(first), dict)
    except RecursionError:  # As in LibreChat's tree of a long chat. The streaming parser goes deeper.
        return False


def _is_record(line: str) -> bool:
    return bool(line) and not line.startswith(_FILLER)


def _parse_line(line: str) -> Any:
    try:
        return LENIENT.decode(line.removesuffix(","))
    except ValueError as error:
        return error


def _lines(text: IO[str], name: str) -> Iterator[tuple[Any, str]]:
    value, place = None, ""
    for number, line in enumerate(iter(partial(text.readline, MAX_RECORD + 1), ""), 1):
        if len(line) > MAX_RECORD:
            raise TooLong
        if _is_record(line := trimmed(line)):
            value, place = _parse_line(line), f"line {number}"
            yield value, place
    if isinstance(value, ValueError):
        raise PagefaultError(f"{name} is cut short, or its last record, on {place}, is not JSON.")


def _values(text: IO[str], name: str) -> Iterator[tuple[Any, str]]:
    return ((value, f"record {number}") for number, value in enumerate(values(text, name, MAX_RECORD), 1))
