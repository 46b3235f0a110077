"""A small API for applications that only want to remember things between runs. It needs no model."""

from pathlib import Path
from typing import Self

from .errors import PagefaultError
from .journal import Journal, open_journal
from .kernel import Kernel
from .memory import STATUSES, Memory
from .store.database import IN_MEMORY
from .store.rows import fold


class ContinuityEngine:
    """Memories in an SQLite store or, if the path ends in `.jsonl`, in a plain JSON Lines file.

    The file is replayed into a store in memory, so both answer through the same code.
    """

    def __init__(self, path: str | Path, *, scope: str = "user:default") -> None:
        self._journal = Path(path).expanduser().resolve() if str(path).lower().endswith(".jsonl") else None
        if self._journal and scope != "user:default":
            raise PagefaultError("A JSON Lines store holds one scope. Use a file for each, or SQLite.")
        self._kernel = Kernel.open(IN_MEMORY if self._journal else path, scope=scope, embedder=None)
        self._replayed: tuple[int, ...] = ()
        self._current()

    def save(self, memory: Memory) -> Memory:
        """Store a memory, on disk by the time this returns. Saving an id again writes a new version."""
        if not self._journal:
            return self._kernel.store.put(memory)
        with open_journal(self._journal, write=True) as journal:
            self._catch_up(journal)
            store = self._kernel.store
            with store.transaction():  # Neither keeps what the other refuses.
                before, saved = store.changes(), store.put(memory)
                if store.changes() != before:
                    journal.append(memory)
            self._replayed = journal.stamp
        return saved

    def history(
        self,
        type: str | None = None,
        subtype: str | None = None,
        status: str | None = None,
        session_id: str | None = None,
    ) -> list[Memory]:
        """The memories that match every filter given, old versions included, in insertion order."""
        if status not in (None, *STATUSES):
            raise PagefaultError(f"A status is one of {', '.join(STATUSES)}, not {status!r}.")
        return self._current().store.memories(
            superseded=True, type=type, subtype=subtype, status=status, session_id=session_id
        )

    def latest(
        self,
        type: str | None = None,
        subtype: str | None = None,
        status: str | None = None,
        session_id: str | None = None,
    ) -> Memory | None:
        """The current match that was said last, or stored last if it has no `source_timestamp`."""
        matches = self.history(type, subtype, status, session_id)
        current = [memory for memory in matches if status or memory.status != "superseded"]
        return max(reversed(current), key=lambda memory: memory.when, default=None)

    def search(self, query: str) -> list[Memory]:
        """The current memories with every term of the query in their type or content, in any case."""
        terms = fold(query).split()
        texts = ((each, fold(f"{each.type} {each.content}")) for each in self._current().store.memories())
        return [memory for memory, text in texts if terms and all(term in text for term in terms)]

    def retrieve(self, query: str, limit: int = 3) -> list[Memory]:
        """The current memories that bear most on the query, best first."""
        return self._current().search(query, limit)

    def close(self) -> None:
        self._kernel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _current(self) -> Kernel:
        if self._journal:
            with open_journal(self._journal) as journal:
                self._catch_up(journal)
        return self._kernel

    def _catch_up(self, journal: Journal) -> None:
        """Start afresh if another process, or an editor, has changed the file."""
        if journal.stamp != self._replayed:
            self._kernel.close()
            self._kernel = Kernel.open(IN_MEMORY, embedder=None)
            journal.replay(self._kernel.store.put)
            self._replayed = journal.stamp
