"""What a reader makes of a record."""

from dataclasses import dataclass
from uuid import uuid4

from ...kernel import Memory
from ...kernel.store.audit import Entry
from ...kernel.store.media import Attachment

# Starts an id that the file did not give. It is random, because a hash of the text would stay in the
# audit log after an erasure, where a short secret could be guessed from it.
MADE_UP = "import:"

NOTES = "notes"  # The `source` of a note's paragraphs.


@dataclass(frozen=True)
class Skip:
    reason: str  # The same words for the same cause, so that they can be counted.
    detail: str = ""

    def at(self, place: str) -> str:
        return f"{place}: {self.detail}" if self.detail else place


@dataclass(frozen=True)
class Mark:
    id: str
    name: str


NO_TEXT = Skip("message without text")
NOT_SHOWN = Skip("system, tool, hidden or reasoning message")

Item = Memory | Skip | Entry | Mark | Attachment


def made_up_id() -> str:
    return f"{MADE_UP}{uuid4()}"
