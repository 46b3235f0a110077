"""Images that came with a turn. They are rows of the store's file, so erasing the message erases them."""

import base64
import re
from uuid import uuid4

from ..inference.remote import Image
from ..kernel import Memory, PagefaultError
from ..kernel.store import Store
from ..kernel.store.rows import VISIBLE

MAX_IMAGE_BYTES = 5_000_000

# By content, whatever the sender calls it. SVG is left out because it can hold scripts.
_SIGNATURES = {
    "png": rb"\x89PNG\r\n",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF.{4}WEBP",
}
_TABLE = """CREATE TABLE IF NOT EXISTS media (
    seq INTEGER PRIMARY KEY REFERENCES memories ON DELETE CASCADE,
    name TEXT NOT NULL UNIQUE, type TEXT NOT NULL, data BLOB NOT NULL
)"""


def decode_image(url: str) -> Image:
    """Links are never fetched: nothing leaves the machine on a client's word."""
    if not (header := re.match(r"data:[^,]{0,100};base64,", url)):
        raise PagefaultError("Send an image as a data: URL in base64. Links are not fetched.")
    try:
        data = base64.b64decode("".join(url[header.end() :].split()), validate=True)
    except ValueError:
        raise PagefaultError("The image is not valid base64.") from None
    if len(data) > MAX_IMAGE_BYTES:
        raise PagefaultError(f"An image may have at most {MAX_IMAGE_BYTES:,} bytes.")
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            return Image(f"image/{kind}", data)
    raise PagefaultError("The image is not a PNG, JPEG, GIF or WebP.")


def new_name(image: Image) -> str:
    return f"{uuid4().hex}.{image.media_type.removeprefix('image/')}"


def keep_image(store: Store, message: Memory, image: Image) -> None:
    """Attach it to the message, if that was stored."""
    with store.transaction():
        for seq in store.seqs([message.id]).values():
            store.db.execute(_TABLE)
            row = (seq, message.metadata["image"], image.media_type, image.data)
            store.db.execute("INSERT OR IGNORE INTO media VALUES (?, ?, ?, ?)", row)


def image_of(store: Store, message: Memory) -> Image | None:
    return find_image(store, str(message.metadata.get("image")))


def find_image(store: Store, name: str) -> Image | None:
    if not store.db.execute("SELECT 1 FROM sqlite_master WHERE name = 'media'").fetchall():
        return None
    sql = f"SELECT media.type, data FROM media JOIN memories USING (seq) WHERE {VISIBLE} AND name = :name"
    rows = store.execute(sql, name=name).fetchall()
    return Image(*rows[0]) if rows else None
