"""Keeping out what the store already has, so that importing twice adds nothing."""

from collections.abc import Mapping
from dataclasses import replace

from ...kernel import Memory
from ...kernel.store import Store, importing, shapes
from ...kernel.store.rows import digest
from .items import CHAT_LINES, ERASED, KNOWN, MADE_UP, NOTES, VENDORS, Skip, key_of, made_up_id
from .logs import after


class Sieve:
    def __init__(self, store: Store, erased: Mapping[str, str | None], *, restoring: bool) -> None:
        """What was `erased` stays out: ids, with their origins. `restoring` is for our own export."""
        self.store, self.restoring = store, restoring
        self._erased, self._erased_origins = dict(erased), set(erased.values())
        self._unplaced = any(id.startswith(MADE_UP) and not origin for id, origin in erased.items())
        self._before = importing.last_seq(store)
        self._looked_up: set[int] = set()  # Digests.
        self._copies: dict[int, list[int]] = {}  # Seqs of stored memories, latest first.
        self._matched: set[int] = set()
        self._carried: list[Memory] = []
        self._tips: dict[str, str] = {}  # From a version's id in the export, to its memory's id in the store.
        self._unwritten: dict[str, Memory] = {}  # Passed, and not yet in the store.
        self._origins: dict[str, str] = {}  # Of those, by id.
        self._revisions: list[Memory] = []  # A continuity file repeats an id for each new version.
        self._last_line: tuple[str, Memory | None] = "", None  # With its file.

    def offer(self, memory: Memory, file: str) -> Skip | None:
        """Hold the memory for `flush`, or say why not."""
        as_written, origin = memory, None if self.restoring else _origin(memory, file)
        if self.restoring and self._carries_on(memory):
            return None
        if self.restoring and self._is_our_current(memory):
            return KNOWN
        if memory.source == CHAT_LINES and not self.restoring:
            memory = after(self._last_line[1] if self._last_line[0] == file else None, memory)
            self._last_line = file, memory
        if memory.source not in (*VENDORS, CHAT_LINES) and self._came_earlier(memory.id):
            self._revisions.append(memory)
            return None
        if self._holds(memory.id):
            if memory.source in VENDORS or self._ever_said(memory):
                return KNOWN
            if memory.source != CHAT_LINES:
                return Skip("id that the store uses for other text", memory.id)
            memory = replace(memory, id=made_up_id())  # Many logs number each conversation from 1.
        elif self._was_erased(memory, origin):
            return ERASED
        elif memory.id in self._erased:
            memory = replace(memory, id=made_up_id())  # The id stays with what was erased under it.
        if memory.id.startswith(MADE_UP):
            if self.match_by_content(memory) or (as_written != memory and self.match_by_content(as_written)):
                return KNOWN
            if origin and (origin in self._erased_origins or self.looks_erased(memory)):
                return ERASED
        if memory.supersedes and not self._holds(memory.supersedes):
            return Skip("new version of a memory that is missing", memory.supersedes)
        self._unwritten[memory.id] = memory
        if origin:
            self._origins[memory.id] = origin
        return None

    def flush(self) -> int:
        """Store what has passed, and return how many memories and versions that added."""
        added = self._put(self._carried)  # First, or it could withdraw what is being restored.
        added += len(self.store.add(self._unwritten.values(), restoring=self.restoring))
        importing.log_origins(self.store, self._origins)
        added += self._put(self._revisions)
        self._carried, self._unwritten, self._origins, self._revisions = [], {}, {}, []
        return added

    def _put(self, versions: list[Memory]) -> int:
        return sum(self.store.get(each.id) != self.store.put(each) for each in versions)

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

    def _was_erased(self, memory: Memory, origin: str | None) -> bool:
        """Under its own id, which a log shares with other logs unless the origin is the same too."""
        id = memory.id.rpartition("@")[0] if memory.status == "superseded" else memory.id
        if id not in self._erased:
            return memory.id in self._erased
        if origin and self._erased[id] not in (None, origin):
            return False
        if memory.source != CHAT_LINES:
            self._erased[id] = None  # Its later versions follow, with other lengths.
        return True

    def looks_erased(self, memory: Memory) -> bool:
        """For what version 0.1.0 imported, which logged no origin."""
        return self._unplaced and shapes.any_erased(self.store, [memory.content])

    def match_by_content(self, memory: Memory) -> bool:
        """A file that says "yes" three times, on a store that had it twice, adds it once."""
        text = digest(memory.content)
        if self._before and text not in self._looked_up:
            self._look_up(text)
        # Saving a note again moves the time of all its paragraphs.
        at = memory.when.timestamp() if memory.said_at and memory.source != NOTES else None
        key = (text, memory.type, memory.subject, memory.speaker, memory.source_role, at)
        in_any_session = (memory.session_id or "").startswith(MADE_UP)
        copies = self._copies.get(hash(key if in_any_session else (*key, memory.session_id)))
        while copies:
            if (seq := copies.pop()) not in self._matched:
                self._matched.add(seq)
                return True
        return False

    def _look_up(self, text: int) -> None:
        """File the stored copies of a text, once, under what a record must share with them."""
        self._looked_up.add(text)
        for seq, *key in importing.copies(self.store, text, self._before, NOTES):
            for shared in (key, key[:-1]):
                self._copies.setdefault(hash(tuple(shared)), []).append(seq)

    def _carries_on(self, memory: Memory) -> bool:
        """Whether this is a version that a later export adds to a memory whose current version we hold."""
        if id := self._tips.pop(memory.supersedes or "", None):
            status = "active" if memory.status == "superseded" else memory.status
            self._carried.append(replace(memory, id=id, supersedes=None, status=status))
            self._tips[memory.id] = id
        return id is not None

    def _is_our_current(self, memory: Memory) -> bool:
        """Whether the export has as `id@n` what the store still has as `id`."""
        id = memory.id.rpartition("@")[0]
        current = self.store.get(id) if memory.status == "superseded" and not self._holds(memory.id) else None
        if not current or (current.timestamp, current.content) != (memory.timestamp, memory.content):
            return False
        self._tips[memory.id] = current.id
        return True


def _origin(memory: Memory, file: str) -> str | None:
    """What tells a record from others once its text is erased. None where its id is enough."""
    id, session = (
        None if (each or "").startswith(MADE_UP) else each for each in (memory.id, memory.session_id)
    )
    if id and memory.source != CHAT_LINES and not id.isdecimal():
        return None
    where = memory.when.timestamp() if memory.said_at else None if id or session else file
    size = len(memory.content), len(memory.content.split())
    return key_of(id, session, where, memory.source_role, *size)
