"""Images that came with a message. They are rows of the store's file, so erasing the message erases them."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from uuid import uuid4

from ..errors import PagefaultError
from .reader import Reader
from .rows import VISIBLE

TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # Not SVG, which can hold scripts.

_ROWS = "SELECT id, name, media.type, data FROM memories JOIN media USING (seq)"


@dataclass(frozen=True)
class Attachment:
    id: str  # Of its message, whose `metadata["image"]` holds the name.
    name: str
    type: str
    data: bytes

    def __post_init__(self) -> None:
        if self.type not in TYPES:
            raise PagefaultError("The image is not a PNG, JPEG, GIF or WebP.")

    def to_dict(self) -> dict[str, str]:
        return {
            "image": self.name,
            "id": self.id,
            "type": self.type,
            "base64": base64.b64encode(self.data).decode(),
        }

    @classmethod
    def from_dict(cls, record: dict[str, str]) -> "Attachment":
        data = base64.b64decode(record["base64"], validate=True)
        return cls(str(record["id"]), str(record["image"]), record["type"], data)


def new_name(media_type: str) -> str:
    return f"{uuid4().hex}.{media_type.removeprefix('image/')}"


def attach(store: Reader, image: Attachment) -> None:
    """Keep it, if its message is stored, names it, and has no image yet. Call this in a transaction."""
    bare = (
        "SELECT seq FROM memories WHERE scope = :scope AND id = :id "
        "AND json_extract(metadata, '$.image') = :name AND seq NOT IN (SELECT seq FROM media)"
    )
    for (seq,) in store.execute(bare, id=image.id, name=image.name).fetchall():
        name = image.name
        if store.execute("SELECT 1 FROM media WHERE name = :name", name=name).fetchall():
            name = new_name(image.type)  # The export came from another scope of this same store.
            renamed = "UPDATE memories SET metadata = json_set(metadata, '$.image', :name) WHERE seq = :seq"
            store.execute(renamed, name=name, seq=seq)
        store.db.execute("INSERT INTO media VALUES (?, ?, ?, ?)", (seq, name, image.type, image.data))


def find(store: Reader, name: str) -> Attachment | None:
    return next(_select(store, f"{VISIBLE} AND name = :name", name=name), None)


def attachments(store: Reader) -> Iterator[Attachment]:
    """All of the scope's images, one at a time."""
    return _select(store, "scope = :scope ORDER BY seq")


def _select(store: Reader, where: str, **values: str) -> Iterator[Attachment]:
    return (Attachment(*row) for row in store.execute(f"{_ROWS} WHERE {where}", **values))
