"""Sentence vectors from a small BERT encoder."""

from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, cast

import mlx.core as mx
import numpy as np
from mlx.utils import tree_flatten
from numpy.typing import NDArray
from tokenizers import Tokenizer

from ..kernel import PagefaultError
from ..kernel.paging.models import Embedder
from ..kernel.paging.ranker import WEIGHTS
from ..kernel.text.encoding import well_formed
from .bert import batches, load_bert
from .endpoints import is_remote
from .hub import model_folder
from .remote import RemoteEmbedder

UNTUNED = "intfloat/e5-small-v2"  # The default is this with the shipped LoRA.
_ALIASES = {
    "untuned": UNTUNED,
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
MAX_TOKENS = 128  # The opening of a message says what it is about, and keywords cover the rest.

Lora = dict[str, mx.array]  # For a weight W, "W.b" and "W.a", whose product is added to it.


class SentenceEncoder:
    """Mean-pooled unit vectors, as sentence-transformers computes them."""

    def __init__(self, name: str, lora: Path | None = None) -> None:
        folder = model_folder(name)
        self.name = name
        self.bert, _ = load_bert(folder)
        self.tokenizer = load_tokenizer(folder, min(MAX_TOKENS, self.bert.config.max_position_embeddings))
        self.wants_prefix = "e5" in Path(name).name.lower().split("-")  # E5 models are trained with one.
        pieces = self.tokenizer.get_vocab()
        self.latin_only = sum(map(str.isascii, pieces)) > 0.9 * len(pieces)
        if lora:  # Stored vectors and the pager's networks go by the name, and suit only these weights.
            self.name += "+" + sha256(lora.read_bytes()).hexdigest()[:8]
            self.merge(cast(Lora, mx.load(str(lora), format="safetensors")))
            mx.eval(self.bert.parameters())

    def merge(self, lora: Lora) -> None:
        merged = [
            (name, weight + lora[f"{name}.b"].astype(mx.float32) @ lora[f"{name}.a"])
            for name, weight in dict(tree_flatten(self.bert.parameters())).items()
            if f"{name}.a" in lora
        ]
        self.bert.load_weights(merged, strict=False)

    def embed(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        vectors = np.empty((len(texts), self.bert.config.hidden_size), np.float32)
        for places, batch in self._batches(texts, query):
            vectors[places] = batch
        return vectors

    def vectors(self, texts: Sequence[str], *, query: bool = False) -> mx.array:
        """The same, as one computation that has a gradient."""
        places, vectors = zip(*self._batches(texts, query), strict=True)
        return mx.concatenate(list(vectors))[mx.array(np.concatenate(places).argsort())]

    def _batches(self, texts: Sequence[str], query: bool) -> Iterator[tuple[list[int], mx.array]]:
        prefix = ("query: " if query else "passage: ") if self.wants_prefix else ""
        encodings = self.tokenizer.encode_batch([prefix + tokenizable(text) for text in texts])
        for places, ids, types, real in batches(encodings):
            sums = (real[:, None].astype(mx.float32) @ self.bert(ids, types, real))[:, 0]
            yield places, sums / mx.linalg.norm(sums, axis=1, keepdims=True)


def load_embedder(name: str = "default") -> Embedder:
    """The `embedder` entry point, through which the kernel finds this module."""
    if is_remote(name):
        return RemoteEmbedder(name)
    if name == "default":
        return SentenceEncoder(UNTUNED, lora_beside(WEIGHTS))
    return SentenceEncoder(_ALIASES.get(name, name))


def lora_beside(networks: Path) -> Path:
    """They are fitted together."""
    return networks.with_name("embedder.safetensors")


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
