"""Vectors of benchmark and generated text, kept on disk so that nothing is embedded twice.

Never wrap the embedder of a user's own store in this: erasing a memory does not reach the cache.
"""

import hashlib
from collections.abc import Sequence
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from ..kernel.files import home
from ..kernel.paging.models import Embedder
from ..kernel.store.vector_file import VectorFile

_CHUNK = 128  # Texts between saves, so that an interrupted run loses little.


class CachedEmbedder:
    def __init__(self, embedder: Embedder) -> None:
        self.embedder, self.name = embedder, embedder.name
        self.latin_only = getattr(embedder, "latin_only", False)
        self.path = home() / "cache" / "vectors.db"

    def embed(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        keys = {text: hashlib.sha256(ascii((self.name, query, text)).encode()).digest() for text in texts}
        with closing(VectorFile(self.path)) as file:
            found = file.read(keys.values())
            missing = sorted(
                (text for text in keys if keys[text] not in found), key=lambda text: (len(text), text)
            )
            for start in range(0, len(missing), _CHUNK):
                chunk = missing[start : start + _CHUNK]
                vectors = np.asarray(self.embedder.embed(chunk, query=query), np.float32)
                file.write(
                    made := {keys[text]: bytes(vector) for text, vector in zip(chunk, vectors, strict=True)}
                )
                found |= made
        return np.array([np.frombuffer(found[keys[text]], np.float32) for text in texts], np.float32)
