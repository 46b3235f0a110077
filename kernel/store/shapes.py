"""Telling an erased message that a client sends again from one that was never stored.

A hash of the text would let anyone test guesses at a secret. A shape is made of the words' lengths alone, is
too short to be unique, and is kept without its scope.
"""

import sqlite3
from collections.abc import Iterable

from .reader import Reader
from .rows import among, digest, fold

_SHAPES = 1 << 20


def record(db: sqlite3.Connection, texts: Iterable[str]) -> None:
    db.executemany("INSERT OR IGNORE INTO erased_shapes VALUES (?)", [(_shape(text),) for text in texts])


def any_erased(store: Reader, texts: Iterable[str]) -> bool:
    """It can err only towards yes."""
    sql = f"SELECT 1 FROM erased_shapes WHERE shape {among('shapes')}"
    return bool(store.execute(sql, shapes=list(map(_shape, texts))).fetchone())


def _shape(text: str) -> int:
    return digest(" ".join(str(len(word)) for word in fold(text).split())) % _SHAPES
