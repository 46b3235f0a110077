"""Vectors for a client's texts, which may be longer than the embedder reads."""

import textwrap
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..kernel.paging.models import Embedder

_PIECE = 400  # Characters. The default embedder reads 128 tokens.


def embed_whole(embedder: Embedder, texts: Sequence[str]) -> NDArray[np.float32]:
    """A unit vector for each text: the mean over its pieces, by their lengths."""
    split = [textwrap.wrap(text, _PIECE) or [" "] for text in texts]
    pieces = [piece for each in split for piece in each]
    vectors = np.array(embedder.embed(pieces), np.float32)
    vectors *= np.array([[len(piece)] for piece in pieces]) / np.linalg.norm(vectors, axis=1, keepdims=True)
    sums: NDArray[np.float32] = np.add.reduceat(vectors, np.cumsum([0, *map(len, split[:-1])]))
    sums /= np.linalg.norm(sums, axis=1, keepdims=True)
    return sums
