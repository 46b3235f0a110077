"""Vectors of benchmark and generated text, kept on disk so that nothing is embedded twice.

Never wrap the embedder of a user's own store in this: erasing a memory does not reach the cache.
"""

import hashlib
import sqlite3
from collections.abc import Sequence
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from ..kernel.files import home
from ..kernel.paging.models import Embedder

_CHUNK = 128  # Texts between saves, so that an interrupted run loses little.


class CachedEmbedder:
    def __init__(self, embedder: Embedder) -> None:
        self.embedder, self.name = embedder, embedder.name
        self.path = home() / "cache" / "vectors.db"
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def embed(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        keys = {text: hashlib.sha256(ascii((self.name, query, text)).encode()).digest() for text in texts}
        with closing(sqlite3.connect(self.path, timeout=60)) as db:
            db.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
            found = {
                text: row[0]
                for text, key in keys.items()
                for row in db.execute("SELECT vector FROM vectors WHERE key = ?", (key,))
            }
            missing = sorted(keys.keys() - found.keys(), key=lambda text: (len(text), text))
            for start in range(0, len(missing), _CHUNK):
                chunk = missing[start : start + _CHUNK]
                vectors = np.asarray(self.embedder.embed(chunk, query=query), np.float32)
                found.update(zip(chunk, map(bytes, vectors), strict=True))
                with db:
                    rows = [(keys[text], found[text]) for text in chunk]
                    db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
        return np.array([np.frombuffer(found[text], np.float32) for text in texts], np.float32)
