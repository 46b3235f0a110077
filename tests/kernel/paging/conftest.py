import zlib
from datetime import datetime, timedelta
from itertools import count

import numpy as np
import pytest

from pagefault.kernel import Kernel, Memory

HOBBIES = "chess pottery rowing baking fencing knitting surfing origami hiking sketching juggling archery"


class HashingEmbedder:
    """A bag of words that knows one synonym, and notes what it was asked to embed."""

    def __init__(self, name="hashing", width=256, salt=""):
        self.name, self.width, self.salt = name, width, salt
        self.broken, self.seen = False, []

    def embed(self, texts, *, query=False):
        if self.broken:
            raise RuntimeError("out of memory")
        self.seen += texts
        vectors = np.zeros((len(texts), self.width), np.float32)
        for row, text in enumerate(texts):
            for word in text.lower().replace("automobile", "car").strip(".?").split():
                vectors[row, zlib.crc32((self.salt + word).encode()) % self.width] += len(word) > 2
        return vectors


@pytest.fixture
def hashing():
    return HashingEmbedder


@pytest.fixture
def kernel():
    with Kernel.open(":memory:", embedder=None) as kernel:
        yield kernel


@pytest.fixture
def chat():
    """Makes one session of turns that alternate between the user and the assistant, a day after the last."""
    days = count()

    def session(*texts, start=datetime(2024, 3, 1, 9)):
        day = next(days)
        return [
            Memory(
                text,
                id=f"{day}:{turn}",
                session_id=f"s{day}",
                source_role=("user", "assistant")[turn % 2],
                source_timestamp=start + timedelta(days=day, minutes=turn),
            )
            for turn, text in enumerate(texts)
        ]

    return session


@pytest.fixture
def filler(chat):
    return [
        turn
        for hobby in HOBBIES.split()
        for turn in chat(
            f"I tried {hobby} with a friend.", f"How was {hobby}?", f"Tiring, but {hobby} is fun."
        )
    ]
