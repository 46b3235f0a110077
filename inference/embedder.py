"""Sentence vectors from a small BERT encoder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from ..kernel import PagefaultError
from ..kernel.paging.models import Embedder
from ..kernel.text.encoding import well_formed
from .bert import batches, load_bert
from .endpoints import is_remote
from .hub import model_folder
from .remote import RemoteEmbedder

DEFAULT_EMBEDDER = "intfloat/e5-small-v2"
_ALIASES = {
    "default": DEFAULT_EMBEDDER,
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
MAX_TOKENS = 128  # The opening of a message says what it is about, and keywords cover the rest.


class SentenceEncoder:
    """Mean-pooled unit vectors, as sentence-transformers computes them."""

    def __init__(self, name: str) -> None:
        folder = model_folder(name)
        self.name = name
        self.bert, _ = load_bert(folder)
        self.tokenizer = load_tokenizer(folder, min(MAX_TOKENS, self.bert.config.max_position_embeddings))
        self.wants_prefix = "e5" in Path(name).name.lower().split("-")  # E5 models are trained with one.
        pieces = self.tokenizer.get_vocab()
        self.latin_only = sum(map(str.isascii, pieces)) > 0.9 * len(pieces)

    def embed(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        prefix = ("query: " if query else "passage: ") if self.wants_prefix else ""
        encodings = self.tokenizer.encode_batch([prefix + tokenizable(text) for text in texts])
        vectors = np.empty((len(texts), self.bert.config.hidden_size), np.float32)
        for places, ids, types, real in batches(encodings):
            vectors[places] = (real[:, None].astype(mx.float32) @ self.bert(ids, types, real))[:, 0]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors


def load_embedder(name: str = "default") -> Embedder:
    """The `embedder` entry point, through which the kernel finds this module."""
    if is_remote(name):
        return RemoteEmbedder(name)
    return SentenceEncoder(_ALIASES.get(name, name))


def load_tokenizer(folder: Path, max_tokens: int) -> Any:
    try:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    except Exception as error:  # The tokenizers library raises plain Exceptions.
        raise PagefaultError(f"The tokenizer in {folder} cannot be loaded: {error}") from error
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens)
    return tokenizer


def tokenizable(text: str) -> str:
    """Without what truncation would drop anyway, and without lone surrogates, which crash the tokenizer."""
    return well_formed(text[:4000])
