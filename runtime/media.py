"""Images that came with a turn, as the models and the store each take them."""

import base64
import re

from ..inference.remote import Image
from ..kernel import Memory, PagefaultError
from ..kernel.store import Store, media

MAX_IMAGE_BYTES = 5_000_000

# By content, whatever the sender calls it. SVG is left out because it can hold scripts.
_SIGNATURES = {
    "png": rb"\x89PNG\r\n",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF.{4}WEBP",
}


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
    return media.new_name(image.media_type)


def keep_image(store: Store, message: Memory, image: Image) -> None:
    """Attach it to the message, if that was stored."""
    with store.transaction():
        media.attach(
            store, media.Attachment(message.id, message.metadata["image"], image.media_type, image.data)
        )


def image_of(store: Store, message: Memory) -> Image | None:
    return find_image(store, str(message.metadata.get("image")))


def find_image(store: Store, name: str) -> Image | None:
    found = media.find(store, name)
    return Image(found.type, found.data) if found else None
