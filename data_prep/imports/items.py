"""What a reader makes of a record."""

from dataclasses import dataclass
from uuid import uuid4

from ...kernel import Memory
from ...kernel.store.audit import Entry

# Starts an id that the file did not give. It is random, because a hash of the text would stay in the
# audit log after an erasure, where a short secret could be guessed from it.
MADE_UP = "import:"


@dataclass(frozen=True)
class Skip:
    reason: str  # The same words for the same cause, so that they can be counted.
    detail: str = ""


@dataclass(frozen=True)
class Mark:
    id: str
    name: str


Item = Memory | Skip | Entry | Mark


def made_up_id() -> str:
    return f"{MADE_UP}{uuid4()}"
