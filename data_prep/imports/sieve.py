"""Keeping out what the store already has, so that importing twice adds nothing."""

from dataclasses import replace

from ...kernel import Memory
from ...kernel.store import Store
from ...kernel.store.rows import digest
from .formats import CHAT_LINES, VENDORS
from .items import MADE_UP, Skip, made_up_id

KNOWN = Skip("already stored")


class Sieve:
    def __init__(self, store: Store, *, restoring: bool) -> None:
        """What the user deleted stays deleted, unless they are `restoring` an export."""
        self.store, self.restoring = store, restoring
        (self._before,) = store.execute("SELECT coalesce(max(seq), 0) FROM memories").fetchone()
        self._matched: dict[int, int] = {}  # The last stored copy that each text was matched with.
        self._unwritten: dict[str, Memory] = {}  # Passed, and not yet in the store.
        self._revisions: list[Memory] = []  # A continuity file repeats an id for each new version.

    def offer(self, memory: Memory) -> Skip | None:
        """Hold the memory for `flush`, or say why not."""
        if memory.source not in (*VENDORS, CHAT_LINES) and self._came_earlier(memory.id):
            self._revisions.append(memory)
            return None
        if self._holds(memory.id):
            if memory.source in VENDORS or self._ever_said(memory):
                return KNOWN
            if memory.source != CHAT_LINES:
                return Skip("id that the store uses for other text", memory.id)
            memory = replace(memory, id=made_up_id())  # Many logs number each conversation from 1.
        elif not self.restoring and self._was_deleted(memory.id):
            return Skip("memory that was deleted from the store", memory.id)
        if memory.id.startswith(MADE_UP) and self._match_by_content(memory):
            return KNOWN
        if memory.supersedes and not self._holds(memory.supersedes):
            return Skip("new version of a memory that is missing", memory.supersedes)
        self._unwritten[memory.id] = memory
        return None

    def flush(self) -> int:
        """Store what has passed, and return how many memories and versions that added."""
        added = len(self.store.add(self._unwritten.values()))
        added += sum(self.store.get(each.id) != self.store.put(each) for each in self._revisions)
        self._unwritten, self._revisions = {}, []
        return added

    def _came_earlier(self, id: str) -> bool:
        """Whether this same import brought the id in."""
        return id in self._unwritten or self.store.seqs([id]).get(id, 0) > self._before

    def _holds(self, id: str) -> bool:
        return id in self._unwritten or self.store.holds(id)

    def _ever_said(self, memory: Memory) -> bool:
        """Whether the memory under this id has, or had, this text."""
        versions = (
            [self._unwritten[memory.id]] if memory.id in self._unwritten else self.store.history(memory.id)
        )
        apart = memory.source == CHAT_LINES and not (memory.session_id or MADE_UP).startswith(MADE_UP)
        return not versions or any(  # With no versions in sight, it has expired.
            digest(each.content) == digest(memory.content)
            and not (apart and each.session_id != memory.session_id)
            for each in versions
        )

    def _was_deleted(self, id: str) -> bool:
        return [entry.action for entry in self.store.audit.entries(id)][-1:] == ["delete"]

    def _match_by_content(self, memory: Memory) -> bool:
        """A file that says "yes" three times, on a store that had it twice, adds it once."""
        same = {name: getattr(memory, name) for name in ("type", "subject", "speaker", "source_role")}
        same |= {"digest": digest(memory.content)}
        same |= {"at": memory.when.timestamp()} if memory.said_at else {"source_timestamp": None}
        if not (memory.session_id or "").startswith(MADE_UP):
            same |= {"session_id": memory.session_id}
        key = hash(tuple(same.items()))
        copy = self.store.execute(
            "SELECT seq FROM memories INDEXED BY memories_by_digest WHERE scope = :scope "
            f"AND {' AND '.join(f'{name} IS :{name}' for name in same)} "
            "AND seq > :matched AND seq <= :before ORDER BY seq LIMIT 1",
            matched=self._matched.get(key, 0),
            before=self._before,
            **same,
        ).fetchone()
        if copy:
            self._matched[key] = copy[0]
        return copy is not None
