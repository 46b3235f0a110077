"""Writing to one scope: new memories, new versions, and the removal of rows."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, Self

from ..errors import PagefaultError
from ..memory import FIELDS, LINKS, MESSAGE, Memory
from . import derived, repeats, shapes
from .audit import AuditLog, Entry, fingerprint
from .database import IN_MEMORY, StoreReplaced, connect, explained, identity, transaction
from .index import SearchIndex
from .index_upgrade import upgrade_index
from .reader import Reader
from .rows import among, to_row

_COLUMNS = ("scope", "chain", "position", "at", "expires", "refused", "digest", "salt", *FIELDS)
_INSERT = f"INSERT INTO memories ({', '.join(_COLUMNS)}) VALUES (:{', :'.join(_COLUMNS)})"

# No version outlasts a later one, so this can stop at the first that ends soon enough.
_EXPIRE_OLDER = """
    UPDATE memories SET expires = :end WHERE chain = :chain AND seq <= :seq AND seq > coalesce(
        (SELECT seq FROM memories INDEXED BY memories_by_chain
         WHERE chain = :chain AND seq <= :seq AND expires <= :end ORDER BY seq DESC LIMIT 1),
        0)"""


class Store(Reader):
    """The memories of one scope. A write is on disk when its call returns. Use one Store a thread."""

    def __init__(self, path: str | Path, scope: str = "user:default") -> None:
        if not isinstance(scope, str) or not scope.strip() or not scope.isprintable():
            raise PagefaultError(f"A scope is a name such as user:alice, not {scope!r}.")
        self.path = None if str(path) == IN_MEMORY else Path(path).expanduser().resolve()
        super().__init__(connect(self.path), scope)
        self.audit = AuditLog(self.db, scope)
        with explained(self.path):
            upgrade_index(self.db)
            self.index = SearchIndex(self.db, scope)
            indexed = self.index.generation() is not None
            self._files = self.path and identity(self.path)  # After a read, which makes the journals.
            if not indexed and self.select("NOT refused", limit=1):
                self.reindex()  # So a migration can change the index by dropping it.

    @property
    def cache_folder(self) -> Path | None:
        """Where saved KV caches belong. Erasure removes it."""
        return Path(f"{self.path}.kv") if self.path else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        outermost = not self.db.in_transaction
        with explained(self.path):
            if outermost:
                self.check_on_disk()
            with transaction(self.db):
                yield
            if outermost:
                self.check_on_disk()

    def check_on_disk(self) -> None:
        """SQLite would go on writing to a file that was deleted or replaced, and lose all of it."""
        if self.path and identity(self.path) != self._files:
            raise StoreReplaced(
                f"The store {self.path} was deleted or replaced while it was open, so this was not stored. "
                "Restart the program that has it open."
            )

    def add(self, memories: Iterable[Memory], *, restoring: bool = False) -> list[Memory]:
        """Store the memories in one transaction, and return those whose ids were new.

        A memory whose `supersedes` names another becomes the current version of that one. That withdraws
        what was formed from the old text, unless `restoring` an export, which holds only what still stood.
        """
        batch = list(memories)  # A slow generator must not hold the lock.
        added: list[Memory] = []
        unindexed: dict[int, Memory] = {}
        with self.transaction():
            self._free_expired_ids(batch)
            for memory in batch:
                if self.holds(memory.id):
                    continue
                if memory.supersedes is None:
                    unindexed[self._insert(memory)] = memory
                else:
                    self._index(unindexed)  # A new version can withdraw memories of this same batch.
                    unindexed = {}
                    memory = self._supersede(memory.supersedes, memory, restoring)
                added.append(memory)
            self._index(unindexed)
        return added

    def put(self, memory: Memory) -> Memory:
        """Store one memory and return what the store now holds for it.

        On an id that exists, this writes a new version, unless nothing has changed.
        """
        with self.transaction():
            current = self.get(memory.id)
            if current is None:
                return next(iter(self.add([memory])), memory)
            kept: dict[str, Any] = {
                name: getattr(current, name) for name in ("id", "timestamp", "supersedes")
            }
            if replace(memory, **kept) == current:
                return current
            return self._supersede(current.id, replace(memory, id=current.id, supersedes=None))

    def correct(
        self, id: str, content: str, *, said_at: datetime | str | None = None, **changes: Any
    ) -> Memory:
        """Write a new version, true from `said_at` or from now. Fields not in `changes` keep their values."""
        with self.transaction():
            current = self.require(id)
            fresh = replace(current, **changes)
            if content != current.content:
                # The new text is the user's own word: it does not rest on what the old text came from.
                metadata = {key: value for key, value in current.metadata.items() if key not in LINKS}
                own: dict[str, Any] = {"metadata": metadata, "source_text": None, "confidence": 1.0} | changes
                fresh = replace(current, content=content, **own)
                said_at = said_at or datetime.now().astimezone()
            when = said_at or current.source_timestamp
            return self.put(replace(fresh, timestamp=datetime.now(UTC), source_timestamp=when))

    def annotate(self, id: str, **notes: Any) -> None:
        """Add to a memory's metadata in place. It makes no new version, since the text is the same."""
        sql = "UPDATE memories SET metadata = json_patch(metadata, :notes) WHERE scope = :scope AND id = :id"
        with self.transaction():
            self.execute(sql, id=id, notes=json.dumps(notes, ensure_ascii=False))

    def pin(self, id: str, pinned: bool = True) -> None:
        """Load a memory with every question, or stop that. It makes no new version either."""
        with self.transaction():
            current = self.require(id)
            sql = "UPDATE memories SET pinned = :pinned WHERE scope = :scope AND id = :id"
            self.execute(sql, id=current.id, pinned=pinned)
            self.audit.append([Entry("pin" if pinned else "unpin", current.id)])
            self.bump("writes", "rewrites")

    def duplicate_of(self, memory: Memory) -> Memory | None:
        """A current memory that says the same about the same person, and is kept in the same way.

        There is none if the fact may have changed since: A, B and A again must end on A.
        """
        return repeats.duplicate_of(self, memory)

    def remove(self, seqs: Iterable[int], action: str) -> None:
        """Take rows out of the tables and the index. `erasure` also takes them out of the files."""
        with self.transaction():
            doomed = f"scope = :scope AND seq {among('seqs')}"
            seqs = list(seqs)
            said = f"SELECT content FROM memories WHERE {doomed} AND position NOT NULL"
            shapes.record(self.db, (text for (text,) in self.execute(said, seqs=seqs)))
            sql = f"SELECT seq, chain, id, salt, content FROM memories WHERE {doomed}"
            rows = [
                (seq, chain, Entry(action, id, old=fingerprint(salt, content)))
                for seq, chain, id, salt, content in self.execute(sql, seqs=seqs)
            ]
            if not rows:
                return
            found, chains, entries = (list(column) for column in zip(*rows, strict=True))
            self.index.remove(found)
            self.execute(f"DELETE FROM memories WHERE {doomed}", seqs=found)
            ids = [entry.id for entry in entries]
            self.execute(f"DELETE FROM links WHERE scope = :scope AND target {among('ids')}", ids=ids)
            self.audit.append(entries)
            for chain in set(chains) - {None}:
                self._close_gaps(chain)
            self.bump("writes", "rewrites")

    def reindex(self) -> None:
        """Build the keyword index anew from the text. Vectors follow when an embedder is next used."""
        with self.transaction():
            self.index.drop()
            last = 0
            while batch := dict(self.scan("seq > :last", limit=1000, expired=True, last=last)):
                self._index(batch)
                last = max(batch)

    def bump(self, *counters: str) -> None:
        self.execute("UPDATE scopes SET scope = :scope WHERE scope = alias(:scope)")
        self.execute("INSERT OR IGNORE INTO scopes (scope) VALUES (:scope)")
        raised = ", ".join(f"{counter} = {counter} + 1" for counter in counters)
        self.execute(f"UPDATE scopes SET {raised} WHERE scope = :scope")

    def close(self) -> None:
        self.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _free_expired_ids(self, batch: list[Memory]) -> None:
        """An expired memory is as good as gone, so it must not keep a live one from taking its id."""
        now = datetime.now(UTC)
        ids = [memory.id for memory in batch if not memory.expiry or memory.expiry > now]
        sql = (
            f"SELECT seq, chain FROM memories WHERE scope = :scope AND +expires <= :now AND id {among('ids')}"
        )
        if chains := dict(self.execute(sql, ids=ids)):
            # Its old versions go too: erasing the id's new memory would not find them.
            sql = f"SELECT seq FROM memories WHERE chain {among('chains')} AND +expires <= :now"
            older = [seq for (seq,) in self.execute(sql, chains=list(chains.values()))]
            self.remove({*chains, *older}, "expire")

    def _insert(
        self, memory: Memory, chain: int | None = None, position: int | None = None, old: str | None = None
    ) -> int:
        if memory.type != MESSAGE:
            position = None
        elif position is None:
            sql = "SELECT coalesce(max(position) + 1, 0) FROM memories WHERE scope = ? AND session_id IS ?"
            (position,) = self.db.execute(sql, (self.scope, memory.session_id)).fetchone()
        salt = os.urandom(16)
        row = to_row(memory) | {"scope": self.scope, "chain": chain, "position": position, "salt": salt}
        seq = self.db.execute(_INSERT, row).lastrowid
        assert seq is not None
        if links := [(seq, target, self.scope) for target in derived.sources(memory)]:
            self.db.executemany("INSERT OR IGNORE INTO links VALUES (?, ?, ?)", links)
        action = "add" if old is None else "supersede"
        self.audit.append([Entry(action, memory.id, old, fingerprint(salt, memory.content))])
        return seq

    def _index(self, memories: Mapping[int, Memory]) -> None:
        if memories:
            self.index.add({seq: memory for seq, memory in memories.items() if not memory.refused})
            self.bump("writes")

    def _supersede(self, old_id: str, memory: Memory, restoring: bool = False) -> Memory:
        """Make `memory` the current version. If it takes over the id, the old version becomes `id@n`."""
        sql = "SELECT seq, chain FROM memories WHERE scope = :scope AND id = :id"
        if not (named := self.execute(sql, id=old_id).fetchone()):
            raise PagefaultError(f"There is no memory {old_id!r} in scope {self.scope} to supersede.")
        chain = named[1] or named[0]
        self.execute("UPDATE memories SET chain = :chain WHERE seq = :seq", chain=chain, seq=named[0])
        ((seq, old),) = self.scan(
            "seq = (SELECT max(seq) FROM memories WHERE chain = :chain)", expired=True, chain=chain
        )
        still_true = (memory.content, memory.kind, memory.expiry) == (old.content, old.kind, old.expiry)
        resting = {} if still_true or restoring else derived.withdraw(self, {seq: old}, erased=False)
        if any(each.pinned and each.source != derived.FORMED for each in resting.values()):
            memory = replace(memory, pinned=True)  # The user's pin passes to the new words.
        sql = f"SELECT seq FROM memories WHERE seq {among('seqs')} AND chain IS NOT :chain"
        stale = [each for (each,) in self.execute(sql, seqs=list(resting), chain=chain)]

        retired = self._numbered_id(old, chain) if memory.id == old.id else old.id
        sql = "UPDATE memories SET id = :id, status = 'superseded' WHERE seq = :seq"
        self.execute(sql, id=retired, seq=seq)
        sql = "SELECT position, salt FROM memories WHERE seq = :seq"
        position, salt = self.execute(sql, seq=seq).fetchone()
        place = position if memory.session_id == old.session_id else None
        memory = replace(memory, supersedes=retired)
        self._index({self._insert(memory, chain, place, fingerprint(salt, old.content)): memory})
        if memory.expiry:  # An old value must not come back when the current one expires.
            self.execute(_EXPIRE_OLDER, end=memory.expiry.timestamp(), chain=chain, seq=seq)
        self.remove(stale, "withdraw")
        self.bump("rewrites")
        return memory

    def _numbered_id(self, old: Memory, chain: int) -> str:
        """The number goes on from that of the version before, which saves counting them all."""
        before = (old.supersedes or "").removeprefix(f"{old.id}@")
        if before != old.supersedes and before.isdecimal() and len(before) < 10:
            first = int(before) + 1
        else:
            (first,) = self.execute(
                "SELECT count(*) FROM memories WHERE chain = :chain", chain=chain
            ).fetchone()
        return next(id for n in count(first) if not self.holds(id := f"{old.id}@{n}"))

    def _close_gaps(self, chain: int) -> None:
        """After some versions were removed, each points at the one before, and the last is current."""
        sql = "SELECT seq, id, status FROM memories WHERE chain = :chain ORDER BY +seq"
        versions, previous = self.execute(sql, chain=chain).fetchall(), None
        for seq, id, _ in versions:
            self.execute("UPDATE memories SET supersedes = :id WHERE seq = :seq", id=previous, seq=seq)
            previous = id
        if versions and versions[-1][2] == "superseded":
            self.execute("UPDATE memories SET status = 'active' WHERE seq = :seq", seq=versions[-1][0])
            self.audit.append([Entry("reinstate", previous)])
