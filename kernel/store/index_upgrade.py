"""Format 1 gave each scope search tables of its own. This moves them into the shared ones."""

import sqlite3

from .database import transaction
from .index import SearchIndex
from .rows import COLUMNS, from_row

_PENDING = "SELECT 1 FROM sqlite_master WHERE name = 'search_scopes'"


def upgrade_index(db: sqlite3.Connection) -> None:
    """All or nothing. Vectors are carried over, and the rest is built anew from the text."""
    if not db.execute(_PENDING).fetchall():
        return
    with transaction(db):
        if not db.execute(_PENDING).fetchall():  # Another process got here first.
            return
        old = {name for (name,) in db.execute("SELECT name FROM search_scopes")}
        for (scope,) in db.execute("SELECT DISTINCT scope FROM memories WHERE NOT refused").fetchall():
            index = SearchIndex(db, scope)
            _rebuild(index)
            if index.name in old:
                _copy_vectors(index)
        for name in old:
            for table in ("words", "traits", "spaces", "vectors"):
                db.execute(f'DROP TABLE IF EXISTS "{name}_{table}"')
        db.execute("DROP TABLE search_scopes")


def _rebuild(index: SearchIndex) -> None:
    sql = f"SELECT seq, {COLUMNS} FROM memories WHERE scope = ? AND NOT refused ORDER BY seq"
    rows = index.db.execute(sql, (index.scope,))
    while batch := rows.fetchmany(1000):
        index.add({row[0]: from_row(row[1:]) for row in batch})


def _copy_vectors(index: SearchIndex) -> None:
    spaces = index.db.execute(f"SELECT space, embedder, probe FROM {index.name}_spaces").fetchall()
    for old, embedder, probe in spaces:
        index.db.execute(
            f"INSERT INTO {index.vectors} SELECT ?, seq, vector FROM {index.name}_vectors WHERE space = ?",
            (index.add_space(embedder, probe), old),
        )
