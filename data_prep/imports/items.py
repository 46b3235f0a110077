"""What a reader makes of a record, and what an import makes of them all."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from uuid import uuid4

from ...kernel import Memory
from ...kernel.store.audit import Entry
from ...kernel.store.media import Attachment

# Starts an id that the file did not give. It is random, because a hash of the text would stay in the
# audit log after an erasure, where a short secret could be guessed from it.
MADE_UP = "import:"

# As a memory's `source`.
NOTES, CHAT_LINES = "notes", "chat-log"
VENDORS = frozenset({"chatgpt", "claude", "librechat", "open-webui"})


@dataclass(frozen=True)
class Skip:
    reason: str  # The same words for the same cause, so that they can be counted.
    detail: str = ""
    by_design: bool = False  # Nothing that someone said is missing for it.

    def at(self, place: str) -> str:
        return f"{place}: {self.detail}" if self.detail else place


@dataclass(frozen=True)
class Mark:
    id: str
    name: str


@dataclass(frozen=True)
class CutNote:
    path: str
    modified: datetime
    pieces: list[Memory]


KNOWN = Skip("already stored")
ERASED = Skip("text that was erased from the store, or stands in its place")
NO_TEXT = Skip("message without text", by_design=True)
NOT_SHOWN = Skip("system, tool, hidden or reasoning message", by_design=True)

Item = Memory | CutNote | Skip | Entry | Mark | Attachment


@dataclass
class Report:
    added: int = 0
    known: int = 0
    updated: int = 0  # Edited paragraphs of notes, which became new versions.
    erased: list[str] = field(default_factory=list)  # Ids that a restored export logs as erased.
    skipped: Counter[str] = field(default_factory=Counter)  # Text that is not stored, by reason.
    left_out: Counter[str] = field(default_factory=Counter)  # What is never imported.
    examples: dict[str, str] = field(default_factory=dict)  # Where each reason first applied.
    sources: set[str] = field(default_factory=set)  # The `source` of the messages, for forming.

    def note(self, skip: Skip, place: str) -> None:
        if skip is KNOWN:
            self.known += 1
        else:
            (self.left_out if skip.by_design else self.skipped)[skip.reason] += 1
            self.examples.setdefault(skip.reason, skip.at(place))


def made_up_id() -> str:
    return f"{MADE_UP}{uuid4()}"


def key_of(*parts: object) -> str:
    """A short name for where a record stood. It goes into the audit log, so no part may be its text."""
    return hashlib.blake2b(ascii(parts).encode(), digest_size=8).hexdigest()
