"""A folder that appears whole or not at all."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...kernel import PagefaultError
from ...kernel.files import sync_path


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """A draft beside `out` that takes its name at the end. `out` must be missing or empty."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise PagefaultError(f"{out} already exists and is not an empty folder. Name a new one.")
    if out == Path.cwd() or out.is_mount():
        raise PagefaultError(f"{out} is in use and cannot be replaced. Name a new folder inside it.")
    # Always the same name, so that the next export clears the gigabytes that a killed one left.
    draft = out.with_name(f".{out.name}.export-draft")
    try:
        draft.mkdir(parents=True, exist_ok=True)
        with _owning(draft, out):
            for file in draft.iterdir():
                file.unlink()
            if out.exists():
                shutil.copymode(out, draft)
            yield draft
            for file in draft.iterdir():
                _settle(file, draft.stat().st_mode & 0o666)
            draft.rename(out)  # This fails if anything was put in `out` meanwhile.
    except OSError as error:
        raise PagefaultError(f"Cannot export to {out}: {error.strerror or error}.") from error


@contextmanager
def _owning(draft: Path, out: Path) -> Iterator[None]:
    descriptor = os.open(draft, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PagefaultError(f"Another export is writing {out}.") from None
        try:
            yield
        except BaseException:
            shutil.rmtree(draft, ignore_errors=True)
            raise
    finally:
        os.close(descriptor)


def _settle(file: Path, mode: int) -> None:
    """On the disk, and as readable as its folder, since a runtime may run as another user."""
    file.chmod(mode)
    sync_path(file)
