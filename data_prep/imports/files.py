"""The JSON files in a zip, a folder or a single file, and the records in them, read as a stream."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath
from typing import IO, Any

from ...kernel import PagefaultError

MAX_RECORD = 50_000_000  # Characters in one conversation or line.
MAX_UNZIPPED = 8_000_000_000  # Bytes of JSON in one zip.
MAX_RATIO = 200  # Unzipped to zipped, once past 100 MB. Chat text packs about 5 to 1.

_CHUNK = 1 << 20
_SUFFIXES = (".json", ".jsonl", ".ndjson")
_SPACE = re.compile(r"[\s\ufeff]*")
_FILLER = re.compile(r"[\s\ufeff]*(?:$|#|//|```)")  # A line that is blank, a comment or a Markdown fence.
_DECODER = json.JSONDecoder(strict=False)  # Allows a raw tab or line break inside a string.


@dataclass(frozen=True)
class File:
    name: str
    size: int
    open: Callable[[], IO[bytes]]


@dataclass(frozen=True)
class Record:
    value: Any  # A ValueError stands for a line that is not JSON.
    place: str
    offset: int  # About how many bytes of the file have been read.


@contextmanager
def find_files(path: Path) -> Iterator[list[File]]:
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
    if magic != b"PK":
        yield [_on_disk(path)]
        return
    with _reading(str(path)):
        archive = zipfile.ZipFile(path)
    with archive:
        yield _zipped(archive, path)


def read_records(file: File) -> Iterator[Record]:
    """The items of a JSON array, the lines of JSON Lines, or JSON objects one after another."""
    with _reading(file.name), file.open() as raw:
        encoding = json.detect_encoding(raw.read(4))
        raw.seek(0)
        text = io.TextIOWrapper(raw, encoding)
        split = _lines if _is_json_lines(text) else _values
        for value, place in split(text, file.name):
            yield Record(value, f"{file.name}, {place}", raw.tell())


def _wanted(name: str) -> bool:
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in PurePosixPath(name).parts)
    return name.lower().endswith(_SUFFIXES) and not hidden


def _on_disk(path: Path) -> File:
    return File(str(path), path.stat().st_size, lambda: path.open("rb"))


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
    if not members and any(name.lower().endswith(".zip") for name in archive.namelist()):
        raise PagefaultError(f"{path} holds other zips. Unzip it, and import the one with the conversations.")
    return [File(f"{path}/{each.filename}", each.file_size, partial(archive.open, each)) for each in members]


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise PagefaultError(f"{name} is cut short, or is not UTF-8 or UTF-16. Save it as UTF-8.") from error
    except RecursionError as error:
        raise PagefaultError(f"{name} nests too deeply. The limit is several hundred levels.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise PagefaultError(f"{name} is cut short, or is a zip that cannot be read: {error}.") from error
    except OSError as error:
        raise PagefaultError(f"Cannot read {name}: {error.strerror or error}.") from error


def _is_json_lines(text: IO[str]) -> bool:
    """Whether the first line is a whole object."""
    first = next((line for line in iter(partial(text.readline, _CHUNK), "") if not _FILLER.match(line)), "")
    text.seek(0)
    return first.lstrip("\ufeff \t").startswith("{") and isinstance(_parse_line(first), dict)


def _parse_line(line: str) -> Any:
    try:
        return _DECODER.decode(line.strip("\ufeff \t\n").removesuffix(","))
    except ValueError as error:
        return error


def _lines(text: IO[str], name: str) -> Iterator[tuple[Any, str]]:
    value, place = None, ""
    for number, line in enumerate(iter(partial(text.readline, MAX_RECORD + 1), ""), 1):
        if len(line) > MAX_RECORD:
            raise _too_long(name)
        if not _FILLER.match(line):
            value, place = _parse_line(line), f"line {number}"
            yield value, place
    if isinstance(value, ValueError):
        raise PagefaultError(f"{name} is cut short, or its last record, on {place}, is not JSON.")


def _values(text: IO[str], name: str) -> Iterator[tuple[Any, str]]:
    scanner, numbers = _Scanner(text, name), count(1)
    while start := scanner.peek():
        if start == "{":
            yield scanner.value(), f"record {next(numbers)}"
            continue
        scanner.expect("[")
        while scanner.peek() != "]":
            yield scanner.value(), f"record {next(numbers)}"
            if scanner.peek() != "]":
                scanner.expect(",")
        scanner.expect("]")


class _Scanner:
    """The standard decoder over a sliding buffer.

    Unlike the streaming parsers, it can bound one record's size, and it survives half an emoji.
    """

    def __init__(self, text: IO[str], name: str) -> None:
        self.text, self.name = text, name
        self.buffer, self.at, self.lines = "", 0, 1

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            space = _SPACE.match(self.buffer, self.at)
            self.at = space.end() if space else self.at
            if self.at < len(self.buffer) or not self._read_more():
                return self.buffer[self.at : self.at + 1]

    def expect(self, character: str) -> None:
        if self.peek() != character:
            raise self._malformed(
                self.at, f"Expecting {character!r}, not {self.buffer[self.at : self.at + 10]!r}"
            )
        self.at += 1

    def value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self.buffer, self.at)
            except json.JSONDecodeError as error:
                # Only an error at the buffer's edge can be mended by reading on.
                at_edge = error.pos > len(self.buffer) - 16 or error.msg.startswith("Unterminated")
                if not (at_edge and self._read_more()):
                    raise self._malformed(error.pos, error.msg) from None
            except ValueError as error:  # A number with thousands of digits.
                raise self._malformed(self.at, str(error)) from None
            else:
                if end < len(self.buffer) - 16 or not self._read_more():  # A number might go on.
                    self.at = end
                    return value

    def _read_more(self) -> bool:
        held = len(self.buffer) - self.at
        if held > MAX_RECORD:
            raise _too_long(self.name)
        # Doubling keeps the repeated attempts at a long record linear in all.
        if more := self.text.read(min(max(_CHUNK, held), MAX_RECORD + 1 - held)):
            self.lines += self.buffer.count("\n", 0, self.at)
            self.buffer, self.at = self.buffer[self.at :] + more, 0
        return bool(more)

    def _malformed(self, position: int, cause: str) -> PagefaultError:
        line = self.lines + self.buffer.count("\n", 0, position)
        return PagefaultError(
            f"{self.name} is cut short or is not JSON: {cause.removesuffix(' at')}, line {line}."
        )


def _too_long(name: str) -> PagefaultError:
    return PagefaultError(f"{name} has a conversation or line of more than {MAX_RECORD:,} characters.")
