"""What is searched: words, passages, traits and vectors. All can be rebuilt from the text.

The scopes share these tables. In those of FTS5, the high bits of a rowid are the scope's number.
"""

import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ..memory import Memory
from ..text.passages import LONG, MAX_PASSAGES, split_passages
from ..text.words import content_words, words
from . import traits
from .rows import among

_SCOPE_BITS = 44
_CHUNK = 20_000  # Rows read at a time.
_OURS = "rowid BETWEEN :first AND :last"


class SearchIndex:
    """The store calls `add`, `remove` and `drop` inside its own transactions."""

    words, passages, traits = "index_words", "index_passages", "index_traits"
    spaces, vectors = "index_spaces", "index_vectors"

    def __init__(self, db: sqlite3.Connection, scope: str) -> None:
        self.db, self.scope = db, scope
        self.name = f"search_{hashlib.sha256(scope.encode()).hexdigest()[:24]}"
        self.on_removal: Callable[[], None] = lambda: None
        self._number = -1  # Read with the generation. No row has this one.

    def generation(self) -> bytes | None:
        """It changes on each removal, which tells every process to drop what it holds. None while empty."""
        sql = "SELECT number, generation FROM index_scopes WHERE name = ?"
        self._number, generation = self.db.execute(sql, (self.name,)).fetchone() or (-1, None)
        return bytes(generation) if generation else None

    def execute(self, sql: str, **values: Any) -> sqlite3.Cursor:
        """With the scope's `:number`, and its `:first` and `:last` rowid, as of the last `generation()`."""
        first = self._number << _SCOPE_BITS
        bounds = {"number": self._number, "first": first, "last": first + (1 << _SCOPE_BITS) - 1}
        return self.db.execute(sql, bounds | values)

    def add(self, memories: Mapping[int, Memory]) -> None:
        if memories and self.generation() is None:
            sql = "INSERT INTO index_scopes SELECT coalesce(max(number) + 1, 0), ?, x'00' FROM index_scopes"
            self.db.execute(sql, (self.name,))
            self._next_generation()
        for seq, memory in memories.items():
            every = words(traits.searchable(memory))
            record = traits.describe(seq, memory, every, self._seqs(traits.about(memory)))
            self.db.execute(f"INSERT INTO {self.traits} VALUES (?, ?, ?)", (self._number, seq, record))
            self._insert(self.words, seq, every)
            if len(every) > LONG and not memory.driven:
                for number, passage in enumerate(split_passages(memory.content)):
                    self._insert(self.passages, seq * MAX_PASSAGES + number, words(passage))

    def remove(self, seqs: Iterable[int]) -> None:
        """Leave no trace of these memories in any page of the index."""
        if self.generation() is None:
            return
        first, doomed = self._number << _SCOPE_BITS, sorted(seqs)
        rows = [(self._number, seq) for seq in doomed]
        self.db.executemany(f"DELETE FROM {self.traits} WHERE scope = ? AND seq = ?", rows)
        every_space = f"space IN (SELECT space FROM {self.spaces} WHERE scope = ?)"
        self.db.executemany(f"DELETE FROM {self.vectors} WHERE {every_space} AND seq = ?", rows)
        for table, size in ((self.words, 1), (self.passages, MAX_PASSAGES)):
            self._erase(table, [(first + seq * size, first + (seq + 1) * size - 1) for seq in doomed])
        self._next_generation()

    def drop(self) -> None:
        """Leave no trace of the scope."""
        if self.generation() is not None:
            for table in (self.words, self.passages):
                self._erase(table, self.execute("SELECT :first, :last").fetchall())
            self.drop_spaces(but=0)
            self.execute(f"DELETE FROM {self.traits} WHERE scope = :number")
            self.execute("DELETE FROM index_scopes WHERE number = :number")
        self.on_removal()

    def add_space(self, embedder: str, probe: bytes) -> int:
        """A space holds one scope's vectors from one embedder."""
        sql = f"INSERT INTO {self.spaces} (scope, embedder, probe) VALUES (:number, :embedder, :probe)"
        return self.execute(sql, embedder=embedder, probe=probe).lastrowid or 0

    def drop_spaces(self, *, but: int) -> None:
        others = f"FROM {self.spaces} WHERE scope = :number AND space != :kept"
        self.execute(f"DELETE FROM {self.vectors} WHERE space IN (SELECT space {others})", kept=but)
        self.execute(f"DELETE {others}", kept=but)

    def search(self, text: str, limit: int) -> list[int]:
        """Plain BM25, best first."""
        query = _any_of(_search_terms(words(text)))
        if not query or self.generation() is None:
            return []
        sql = f"{self._matching(self.words)} ORDER BY rank LIMIT :limit"
        return [seq for (seq,) in self.execute(sql, query=query, limit=limit)]

    def containing(self, text: str) -> list[int]:
        """The memories that hold all the words of a text, the last of which may be only begun."""
        every = words(text)
        terms = [f'"{word}"' for word in _search_terms(every)]
        if not terms or self.generation() is None:
            return []
        query = " AND ".join(terms) + ("*" if terms[-1] == f'"{every[-1]}"' else "")
        return [seq for (seq,) in self.execute(self._matching(self.words), query=query)]

    def postings(self, word: str, *others: str, passages: bool = False) -> str:
        """The seqs of the memories that hold any of the words, in one string: far quicker than a row each.

        A passage is `seq * MAX_PASSAGES` plus its number.
        """
        sql = self._matching(self.passages if passages else self.words, "group_concat(rowid - :first, ' ')")
        return self.execute(sql, query=_any_of([word, *others])).fetchone()[0] or ""

    def latest(self, word: str, limit: int) -> list[int]:
        """The last memories that hold a word."""
        sql = f"{self._matching(self.words)} ORDER BY rowid DESC LIMIT :limit"
        return [seq for (seq,) in self.execute(sql, query=_any_of([word]), limit=limit)]

    def records(self, after: int) -> Iterator[bytes]:
        """The traits of the memories after a seq, many at a time."""
        sql = f"SELECT record FROM {self.traits} WHERE scope = ? AND seq > ? ORDER BY seq"
        return self._blobs(sql, self._number, after)

    def vectors_after(self, space: int, after: int) -> Iterator[bytes]:
        return self._blobs(
            f"SELECT vector FROM {self.vectors} WHERE space = ? AND seq > ? ORDER BY seq", space, after
        )

    def without_vector(self, space: int, limit: int) -> list[int]:
        """The oldest seqs that have none in this space."""
        last = f"SELECT coalesce(max(seq), 0) FROM {self.vectors} WHERE space = :space"
        sql = f"SELECT seq FROM {self.traits} WHERE scope = :number AND seq > ({last}) ORDER BY seq"
        return [seq for (seq,) in self.execute(f"{sql} LIMIT :limit", space=space, limit=limit)]

    def add_vectors(self, space: int, vectors: Mapping[int, bytes]) -> None:
        rows = [(space, seq, vector) for seq, vector in vectors.items()]
        self.db.executemany(f"INSERT INTO {self.vectors} VALUES (?, ?, ?)", rows)

    def probes(self, embedder: str) -> dict[int, bytes]:
        """By space, for each of the scope's that has this embedder's name."""
        sql = f"SELECT space, probe FROM {self.spaces} WHERE scope = :number AND embedder = :name"
        return dict(self.execute(sql, name=embedder))

    def check(self) -> list[str]:
        """Where the index and the memories disagree."""
        stored = "SELECT seq FROM memories WHERE scope = :scope AND NOT refused"
        if self.generation() is None:
            return self._count(stored, "memories are missing from the search index")
        try:
            for table in (self.words, self.passages):
                self.db.execute(f"INSERT INTO {table} ({table}) VALUES ('integrity-check')")
        except sqlite3.DatabaseError as error:
            return [f"The keyword index is damaged: {error}."]
        problems = []
        for name, indexed in {
            "keyword index": f"SELECT rowid - :first FROM {self.words} WHERE {_OURS}",
            "table of traits": f"SELECT seq FROM {self.traits} WHERE scope = :number",
        }.items():
            problems += self._count(f"{stored} EXCEPT {indexed}", f"memories are missing from the {name}")
            problems += self._count(f"{indexed} EXCEPT {stored}", f"rows of the {name} have no memory")
        spaces = f"SELECT space FROM {self.spaces} WHERE scope = :number"
        for name, indexed in {
            "passages": f"SELECT (rowid - :first) / {MAX_PASSAGES} FROM {self.passages} WHERE {_OURS}",
            "vectors": f"SELECT seq FROM {self.vectors} WHERE space IN ({spaces})",
        }.items():
            problems += self._count(f"{indexed} EXCEPT {stored}", f"{name} have no memory")
        return problems

    def _blobs(self, sql: str, *values: int) -> Iterator[bytes]:
        cursor = self.db.execute(sql, values)
        while rows := cursor.fetchmany(_CHUNK):
            yield b"".join([blob for (blob,) in rows])

    def _seqs(self, ids: list[str]) -> list[int]:
        """Of the last two that are stored."""
        sql = (
            f"SELECT seq FROM memories WHERE scope = :scope AND id {among('ids')} ORDER BY +seq DESC LIMIT 2"
        )
        return [seq for (seq,) in self.execute(sql, scope=self.scope, ids=json.dumps(ids))] if ids else []

    def _matching(self, table: str, column: str = "rowid - :first") -> str:
        return f"SELECT {column} FROM {table} WHERE {table} MATCH :query AND {_OURS}"

    def _insert(self, table: str, key: int, every: list[str]) -> None:
        row = ((self._number << _SCOPE_BITS) + key, " ".join(every))
        self.db.execute(f"INSERT INTO {table} (rowid, words) VALUES (?, ?)", row)

    def _erase(self, table: str, ranges: list[tuple[int, int]]) -> None:
        if self.db.executemany(f"DELETE FROM {table} WHERE rowid BETWEEN ? AND ?", ranges).rowcount > 0:
            # FTS5 deletes by writing the words once more, as tombstones. Only a full merge drops both.
            self.db.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")

    def _count(self, rows: str, problem: str) -> list[str]:
        (count,) = self.execute(f"SELECT count(*) FROM ({rows})", scope=self.scope).fetchone()
        return [f"{count} {problem}."] if count else []

    def _next_generation(self) -> None:
        self.db.execute("UPDATE index_scopes SET generation = ? WHERE name = ?", (os.urandom(8), self.name))
        self.generation()
        self.on_removal()


def _search_terms(every: list[str]) -> list[str]:
    return (content_words(every) or every)[:64]


def _any_of(terms: Iterable[str]) -> str:
    return " OR ".join(f'"{term}"' for term in terms)
