"""Memora (Uddin et al., ACL 2026; Apache-2.0): a week of one person's chat with an assistant, by a model."""

from pathlib import Path

from ..kernel import Memory
from .records import field, read_document, reading

FILE = "memora-weekly-dev.json.gz"


def read_memora(path: Path, persona: str) -> list[Memory]:
    """Only what was said, because the other fields give the answers away."""
    with reading(str(path)):
        sessions = field(
            field(field(read_document(path), "personas", dict), persona, dict), "conversations", list
        )
        return [
            Memory(
                field(turn, "message", str),
                session_id=str(number),
                source_role="user" if field(turn, "speaker", str) == "user_agent" else "assistant",
            )
            for number, session in enumerate(sessions)
            for turn in field(session, "conversation", list)
            if field(turn, "message", str).strip()
        ]
