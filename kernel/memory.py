"""The record that the store keeps and the pager loads."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4


@dataclass(frozen=True)
class Memory:
    """One message or fact. Only `content` is needed."""

    content: str
    id: str = field(default_factory=lambda: str(uuid4()))
    timestamp: datetime | str = field(default_factory=lambda: datetime.now(UTC))
    type: str = "message"
    subtype: str | None = None
    subject: str | None = None
    speaker: str | None = None
    session_id: str | None = None
    source: str | None = None
    source_timestamp: datetime | str | None = None
    source_role: str | None = None
    source_text: str | None = None
    confidence: float = 1.0
    status: str = "active"
    supersedes: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    kind: str = "long_term"
    expires_at: datetime | str | None = None
    jurisdiction: str | None = None
    pinned: bool = False

    @property
    def said_at(self) -> datetime | None:
        """When it was said, in the zone that it was said in."""
        when = self.source_timestamp
        return datetime.fromisoformat(when) if isinstance(when, str) else when
