"""The record that the store keeps and the pager loads."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import UTC, date, datetime
from typing import Any, Self
from uuid import uuid4

from .errors import PagefaultError
from .text.encoding import well_formed

# The four levels. `type` may also be any word of an application's own, which is then paged like a detail.
IDENTITY, SUMMARY, DETAIL, MESSAGE = "identity", "summary", "detail", "message"
# A type that starts so belongs to a driver. Conversation leaves it alone, and a window keeps its lines.
DRIVEN = "driver:"

KINDS = ("session", "long_term")
STATUSES = ("active", "archived", "superseded")
LINKS = ("sources", "loaded")  # Keys of `metadata` that list the ids of other memories.

MAX_CHARACTERS = 2_000_000
MAX_NESTING = 64

_NAMES = ("content", "id", "type")
_LABELS = (
    *("subtype", "subject", "speaker", "session_id", "source", "source_role", "source_text"),
    *("supersedes", "jurisdiction"),
)
_TIMES = ("timestamp", "source_timestamp", "expires_at")


@dataclass(frozen=True)
class Memory:
    """One message or fact. Only `content` is needed.

    Times may be given as ISO text and are kept as datetimes. `source_timestamp` keeps its zone, or its
    lack of one. The other two are moved to UTC, and are read as UTC where they have no zone.
    """

    content: str
    id: str = field(default_factory=lambda: str(uuid4()))
    timestamp: datetime | str = field(default_factory=lambda: datetime.now(UTC))
    type: str = MESSAGE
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

    def __post_init__(self) -> None:
        values = vars(self)  # The instance is frozen to everyone but its own constructor.
        for name in (*_NAMES, *_LABELS):
            if values[name] is not None or name in _NAMES:
                values[name] = _text(name, values[name])
        for name in _TIMES:
            if values[name] is not None or name == "timestamp":
                values[name] = _time(name, values[name])
        values["metadata"] = _metadata(self.metadata)
        _require(self.kind in KINDS, "kind", " or ".join(KINDS))
        _require(self.status in STATUSES, "status", " or ".join(STATUSES))
        _require(isinstance(self.pinned, bool), "pinned", "true or false")
        in_range = isinstance(self.confidence, int | float) and 0 <= self.confidence <= 1
        _require(in_range, "confidence", "a number from 0 to 1")
        _require(self.supersedes != self.id, "supersedes", "the id of another memory")

    @property
    def said_at(self) -> datetime | None:
        """When it was said, in the zone that it was said in."""
        return self.source_timestamp if isinstance(self.source_timestamp, datetime) else None

    @property
    def when(self) -> datetime:
        """When it was said, or else stored, in UTC, so that any two memories can be compared."""
        return _time("timestamp", self.source_timestamp or self.timestamp)

    @property
    def expiry(self) -> datetime | None:
        return self.expires_at if isinstance(self.expires_at, datetime) else None

    @property
    def refused(self) -> bool:
        """Whether this is a reply that refused. It stays in the timeline and is never paged."""
        return bool(self.metadata.get("refused"))

    @property
    def driven(self) -> bool:
        return self.type.startswith(DRIVEN)

    def to_dict(self) -> dict[str, Any]:
        """The record as JSON holds it."""
        return {
            name: value.isoformat() if isinstance(value, datetime) else value
            for name, value in vars(self).items()
        }

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        if unknown := sorted(record.keys() - set(FIELDS)):
            raise PagefaultError(f"A memory has no field {unknown[0]!r}. Put your own fields in metadata.")
        values: dict[str, Any] = {"content": "", **record}
        return cls(**values)


FIELDS = tuple(each.name for each in fields(Memory))


def in_utc(time: datetime) -> datetime:
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _require(holds: bool, name: str, expected: str) -> None:
    if not holds:
        raise PagefaultError(f"A memory's {name} must be {expected}.")


def _text(name: str, value: Any) -> str:
    _require(isinstance(value, str), name, "text")
    _require(name not in _NAMES or bool(value.strip()), name, "given, and not blank")
    _require(len(value) <= MAX_CHARACTERS, name, "at most 2,000,000 characters")
    return well_formed(value)


def _time(name: str, value: Any) -> datetime:
    try:
        if not isinstance(value, datetime):
            value = datetime.fromisoformat(value.isoformat() if isinstance(value, date) else value.strip())
        time: datetime = value
        moved = in_utc(time)
    except (AttributeError, OverflowError, TypeError, ValueError):
        raise PagefaultError(
            f"A memory's {name} must be a datetime or ISO text like 2023-05-08T13:56, not {value!r:.60}."
        ) from None
    return time if name == "source_timestamp" else moved


def _metadata(value: Any) -> dict[str, Any]:
    """A copy, exactly as it will read back from JSON."""
    _require(isinstance(value, dict), "metadata", "a dict")
    if not value:
        return {}
    _require(_nests_within(value, MAX_NESTING), "metadata", f"nested at most {MAX_NESTING} deep")
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise PagefaultError(f"A memory's metadata must be JSON: {error}.") from None
    copy: dict[str, Any] = json.loads(_text("metadata", text))
    for key in LINKS:
        ids = copy.get(key, [])
        listed = isinstance(ids, list) and all(isinstance(each, str) for each in ids)
        _require(listed, f"metadata[{key!r}]", "a list of memory ids")
    return copy


def _nests_within(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list | tuple):
        return True
    children = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(_nests_within(child, depth - 1) for child in children)
