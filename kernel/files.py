"""Where state lives, and how files are read and replaced safely."""

import fcntl
import glob
import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from .errors import PagefaultError
from .text.encoding import decode


def home() -> Path:
    """The folder that holds the default store, downloads and settings."""
    return Path(os.environ.get("PAGEFAULT_HOME") or "~/.pagefault").expanduser()


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise PagefaultError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise PagefaultError(f"{path} is not UTF-8 or UTF-16 text (byte {error.start}).") from error


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), str(path))


def parse_json(text: str, where: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise PagefaultError(f"{where} is cut short or is not valid JSON: {error}.") from error


def sync(descriptor: int) -> None:
    """Return when the bytes are on the disk. On macOS, `fsync` leaves them in the drive's cache."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):  # Network drives lack it.
            fcntl.fcntl(descriptor, full_sync)
            return
    os.fsync(descriptor)


def sync_path(path: Path) -> None:
    """For a folder, this makes the names in it last."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        sync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A private file that replaces `path` in one step, so that a crash or a full disk leaves the old one."""
    if path.exists() and not path.is_file():
        raise PagefaultError(f"{path} is a folder, a pipe or a device. Name a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned_drafts(path)
    descriptor, name = tempfile.mkstemp(
        dir=path.parent, prefix=f".{path.name}.{os.getpid()}-", suffix=".draft"
    )
    os.close(descriptor)
    draft = Path(name)
    try:
        yield draft
        sync_path(draft)
        draft.replace(path)
        with suppress(OSError):  # Not every file system can sync a folder.
            sync_path(path.parent)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """`drafting`, with the draft open."""
    with drafting(path) as draft, draft.open("wb") as file:
        yield file


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def remove_abandoned_drafts(path: Path) -> None:
    """Those of a process that was killed, with SQLite's journal if it had one."""
    for draft in path.parent.glob(f".{glob.escape(path.name)}.*.draft*"):
        if owner := re.match(r"(\d{1,9})-", draft.name.removeprefix(f".{path.name}.")):
            import psutil

            if not psutil.pid_exists(int(owner[1])):
                draft.unlink(missing_ok=True)
