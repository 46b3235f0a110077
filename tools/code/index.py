"""Keeping the store's symbols equal to a folder's."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...kernel import Memory
from ...kernel.store import Store, erasure
from .driver import CODE
from .symbols import symbols
from .walk import source_files


@dataclass(frozen=True)
class Indexed:
    files: int
    added: int
    unchanged: int
    erased: int
    skipped: dict[str, int]  # Files, by cause.


def index_folder(store: Store, folder: Path) -> Indexed:
    """A symbol's id comes from its text, so one that has not changed is not written or embedded again."""
    folder, skipped = folder.expanduser().resolve(), Counter[str]()
    files = dict(source_files(folder, skipped))
    found = {memory.id: memory for path, text in files.items() for memory in memories(folder, path, text)}
    added = store.add(found.values())
    erased = _erase(store, folder, keep=set(found))
    return Indexed(len(files), len(added), len(found) - len(added), erased, dict(skipped))


def forget_folder(store: Store, folder: Path) -> int:
    """Erase a folder's symbols, even if the folder itself is gone."""
    return _erase(store, folder.expanduser().resolve(), keep=set())


def memories(folder: Path, path: str, text: str) -> Iterator[Memory]:
    source, shown = _source(folder), _source(Path(folder.name, path))
    for symbol in symbols(path, text):
        subject = f"{shown} {symbol.name}".strip()
        digest = hashlib.sha256(f"{source}\0{subject}\0{symbol.text}".encode(errors="replace")).hexdigest()
        yield Memory(
            symbol.text,
            id=f"code-{digest[:20]}",
            type=CODE,
            subtype=symbol.name or None,
            subject=subject,
            session_id=shown,
            source=source,
        )


def _erase(store: Store, folder: Path, keep: set[str]) -> int:
    """For good: a file may have left the folder because it held a secret."""
    held = store.memories(superseded=True, type=CODE, source=_source(folder))
    return erasure.erase(
        store, store.seqs(each.id for each in held if each.id not in keep).values(), "unindex"
    )


def _source(path: Path) -> str:
    return os.fsencode(path.as_posix()).decode(errors="replace")
