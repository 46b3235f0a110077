"""Filling the search index after a migration. Vectors are kept, and the rest is built anew from the text."""

import sqlite3

from .database import transaction
from .index import SearchIndex
from .rows import COLUMNS, from_row

_OWN_TABLES = "SELECT 1 FROM sqlite_master WHERE name = 'search_scopes'"  # Format 1 gave each scope its own.
_UNDESCRIBED = "SELECT 1 FROM index_words WHERE NOT EXISTS (SELECT 1 FROM index_traits)"


def upgrade_index(db: sqlite3.Connection) -> None:
    """All or nothing."""
    if not _is_pending(db):
        return
    with transaction(db):
        if not _is_pending(db):  # Another process got here first.
            return
        had_own = db.execute(_OWN_TABLES).fetchall()
        old = {name for (name,) in db.execute("SELECT name FROM search_scopes")} if had_own else set()
        for table in (SearchIndex.words, SearchIndex.passages):
            db.execute(f"DELETE FROM {table}")
        for (scope,) in db.execute("SELECT DISTINCT scope FROM memories WHERE NOT refused").fetchall():
            index = SearchIndex(db, scope)
            _rebuild(index)
            if index.name in old:
                _copy_vectors(index)
        for name in old:
            for table in ("words", "traits", "spaces", "vectors"):
                db.execute(f'DROP TABLE IF EXISTS "{name}_{table}"')
        db.execute("DROP TABLE IF EXISTS search_scopes")


def _is_pending(db: sqlite3.Connection) -> bool:
    return bool(db.execute(f"SELECT EXISTS ({_OWN_TABLES}) OR EXISTS ({_UNDESCRIBED})").fetchone()[0])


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
