"""Memories in a JSON Lines file that people can read and edit: one record a line, only ever appended."""

import fcntl
import json
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from .errors import PagefaultError
from .files import sync, sync_path
from .memory import Memory
from .store.database import create_private, explained
from .text.encoding import trimmed


@dataclass(frozen=True)
class Journal:
    """An open file that no other process can write to meanwhile."""

    path: Path
    file: BinaryIO

    @property
    def stamp(self) -> tuple[int, ...]:
        """Differs after any change to the file."""
        status = os.fstat(self.file.fileno())
        return status.st_ino, status.st_size, status.st_mtime_ns

    def replay(self, save: Callable[[Memory], object]) -> None:
        """Pass each record to `save`. A line that cannot be used gets a warning, and stays in the file."""
        encoding = self._encoding()
        self.file.seek(0)
        # A write can be torn inside a character.
        text = self.file.read().decode(encoding, "surrogateescape" if encoding == "utf-8" else "replace")
        edited = datetime.fromtimestamp(os.fstat(self.file.fileno()).st_mtime, UTC)
        # Not splitlines(), which also splits at characters that JSON leaves unescaped.
        for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
            if not (line := trimmed(line)):
                continue
            try:
                record = json.loads(line.encode())
                if not isinstance(record, dict):
                    raise ValueError("it is not a JSON object")
                save(Memory.from_dict({"id": f"line-{number}", "timestamp": edited} | record))
            except (ValueError, RecursionError, PagefaultError) as error:
                cause = "it is not UTF-8 text" if isinstance(error, UnicodeError) else error
                warnings.warn(f"{self.path}, line {number}, was skipped: {cause}", stacklevel=2)

    def append(self, memory: Memory) -> None:
        encoding = self._encoding()
        newline = "\n".encode(encoding)
        size = self.file.seek(0, os.SEEK_END)
        self.file.seek(max(0, size - len(newline)))
        # After a torn write, finish its character and its line, so that it cannot spoil this record.
        mend = b"" if self.file.read() in (b"", newline) else bytes(-size % len(newline)) + newline
        self.file.write(mend + json.dumps(memory.to_dict(), ensure_ascii=False).encode(encoding) + newline)
        self.file.flush()
        sync(self.file.fileno())
        if not size:
            sync_path(self.path.parent)

    def _encoding(self) -> str:
        """What an editor last saved it as, by a name under which encoding adds no byte order mark."""
        self.file.seek(0)
        head = self.file.read(4)
        name = json.detect_encoding(head).removesuffix("-sig")
        return f"{name}-{'le' if head[0] == 0xFF else 'be'}" if name in ("utf-16", "utf-32") else name


@contextmanager
def open_journal(path: Path, *, write: bool = False) -> Iterator[Journal]:
    with explained(path):
        create_private(path)
        with path.open("a+b") if write else path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX if write else fcntl.LOCK_SH)
            yield Journal(path, file)
