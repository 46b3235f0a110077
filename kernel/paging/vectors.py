"""The vectors of one scope: made after the text is safe, stored as bytes, and searched in memory.

They are filled in the order of storage, so the memories that have one are always the first so many.
"""

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..errors import PagefaultError
from ..memory import Memory
from ..store import Store
from ..store.database import explained
from ..store.traits import searchable
from .models import Embedder, find_model

Floats = NDArray[np.float32]

_PROBE = "A fixed sentence, whose vector tells one embedder from another."
_REPLY_CHARACTERS = 200  # An assistant writes most of a chat's words, and opens by naming its subject.
_DRIVEN_CHARACTERS = 300  # A symbol's path, signature and summary.
_BATCH = 512
_ON_THE_SPOT = 500  # The most missing vectors that a page makes for itself. It stores none.
_BLOCK = 512  # Rows widened to floats at a time, so that they stay in the CPU's cache.

log = logging.getLogger("pagefault")


def passage(memory: Memory) -> str:
    """The text that a memory's vector stands for."""
    if memory.driven:
        return " ".join(searchable(memory).split())[:_DRIVEN_CHARACTERS]
    text = " ".join((f"{memory.speaker}: {memory.content}" if memory.speaker else memory.content).split())
    return text[:_REPLY_CHARACTERS] if memory.source_role == "assistant" else text


class Matrix:
    """Unit vectors at one byte a number, with room to grow."""

    def __init__(self, width: int) -> None:
        self.layout = np.dtype([("scale", "<f4"), ("values", "i1", width)])
        self.rows = np.zeros(0, self.layout)
        self.size = 0

    def encode(self, vectors: Floats) -> list[bytes]:
        rows = np.zeros(len(vectors), self.layout)
        rows["scale"] = np.abs(vectors).max(axis=1) / 127
        rows["values"] = np.rint(vectors / np.maximum(rows["scale"], 1e-12)[:, None])
        return [row.tobytes() for row in rows]

    def reserve(self, size: int) -> None:
        if size > len(self.rows):
            rows = np.zeros(size + size // 8, self.layout)  # Spare pages cost nothing until they are used.
            rows[: self.size] = self.rows[: self.size]
            self.rows = rows

    def append(self, data: bytes) -> None:
        self.reserve(self.size + len(data) // self.layout.itemsize)
        start = self.size * self.layout.itemsize
        self.rows.view(np.uint8)[start : start + len(data)] = np.frombuffer(data, np.uint8)
        self.size += len(data) // self.layout.itemsize

    def similarity(self, vector: Floats) -> Floats:
        rows, scores = self.rows[: self.size], np.empty(self.size, np.float32)
        values = rows["values"]
        for start in range(0, self.size, _BLOCK):
            scores[start : start + _BLOCK] = values[start : start + _BLOCK].astype(np.float32) @ vector
        scores *= rows["scale"]
        return scores

    def take(self, rows: NDArray[np.intp]) -> Floats:
        """A memory that has no vector yet gets zeros."""
        known = np.minimum(rows, self.size - 1)
        vectors: Floats = self.rows["values"][known].astype(np.float32)
        vectors *= (self.rows["scale"][known] * (rows < self.size))[:, None]
        return vectors


class Vectors:
    """Whatever goes wrong with the embedder, the store keeps working by keywords."""

    def __init__(self, store: Store, embedder: Embedder | str) -> None:
        self.store, self.index, self.embedder = store, store.index, embedder
        self.problem: str | None = None  # The last thing that went wrong.
        self._unloadable = False
        self._probe: Floats | None = None
        self.forget()

    def forget(self) -> None:
        self._matrix: Matrix | None = None
        self._loaded_space = 0

    def embed_question(self, text: str, seqs: NDArray[np.int64]) -> Floats | None:
        """To compare with the vectors of `seqs`. None if the embedder fails, or cannot read it."""
        try:
            vector: Floats = self._embed([text], query=True)[0]
            if not vector.any():
                return None
            with explained(self.store.path):
                matrix = self._load(seqs)
            if matrix.size < len(seqs) - matrix.size <= _ON_THE_SPOT:  # As after a change of embedder.
                matrix.append(b"".join(self._encoded(seqs[matrix.size :].tolist())))
            return vector
        except PagefaultError as error:
            self.report(str(error))
            return None

    def matrix(self, seqs: NDArray[np.int64]) -> Matrix | None:
        """The vectors that exist for `seqs`, which are all that the index holds. None if too few do."""
        if self._probe is None:
            return None
        if 2 * (matrix := self._load(seqs)).size >= len(seqs):
            self.problem = None
            return matrix
        self.report("Most memories have no vector from this embedder yet. `pagefault embed` fills them in.")
        return None

    def fill(self, limit: int | None = None) -> int:
        """Embed the oldest memories that lack a vector, and return how many."""
        filled = 0
        while (limit is None or filled < limit) and self.index.generation():
            self._identify()
            seqs = self.index.without_vector(
                self._space(), _BATCH if limit is None else min(_BATCH, limit - filled)
            )
            if not seqs:
                break
            filled += self._fill(seqs)
        return filled

    def drop_other_spaces(self) -> None:
        with self.store.transaction():
            if self.index.generation() and (space := self._space()):
                self.index.drop_spaces(but=space)

    def report(self, problem: str) -> None:
        if problem != self.problem:
            log.warning("Paging by keywords only. %s", problem)
        self.problem = problem

    def _load(self, seqs: NDArray[np.int64]) -> Matrix:
        space = self._space()
        if self._matrix is None or space != self._loaded_space:
            self._matrix, self._loaded_space = Matrix(len(self._identify())), space
        matrix = self._matrix
        matrix.reserve(len(seqs))
        if matrix.size < len(seqs):  # It may hold more, which another process has added since.
            for data in self.index.vectors_after(space, int(seqs[matrix.size - 1]) if matrix.size else 0):
                matrix.append(data)
        return matrix

    def _encoded(self, seqs: list[int]) -> list[bytes]:
        width, memories = len(self._identify()), self.store.fetch(seqs)
        vectors = np.zeros((len(seqs), width), np.float32)  # An expired memory keeps its zeros.
        if memories:
            vectors[np.isin(seqs, list(memories))] = self._embed(
                [passage(each) for each in memories.values()]
            )
        return Matrix(width).encode(vectors)

    def _fill(self, seqs: list[int]) -> int:
        probe, encoded = self._identify(), dict(zip(seqs, self._encoded(seqs), strict=True))
        with self.store.transaction():
            # The lock was not held while embedding, so some may have been erased or filled since.
            missing = self.index.without_vector(self._space(), len(seqs)) if self.index.generation() else []
            if wanted := {seq: encoded[seq] for seq in missing if seq in encoded}:
                self.index.add_vectors(self._space() or self._new_space(probe), wanted)
        return len(wanted)

    def _space(self) -> int:
        """Where this embedder's vectors are, or 0. The probe catches new weights under an old name."""
        if self._probe is None or isinstance(self.embedder, str):
            return 0
        for space, data in self.index.probes(self.embedder.name).items():
            probe = np.frombuffer(data, np.float32)
            if probe.shape == self._probe.shape and np.linalg.norm(probe - self._probe) < 0.02:
                return int(space)
        return 0

    def _new_space(self, probe: Floats) -> int:
        assert not isinstance(self.embedder, str)
        return self.index.add_space(self.embedder.name, probe.tobytes())

    def _identify(self) -> Floats:
        if self._probe is None:
            self._probe = self._run([_PROBE], query=False)[0]
        return self._probe

    def _embed(self, texts: Sequence[str], *, query: bool = False) -> Floats:
        width, vectors = len(self._identify()), self._run(texts, query=query)
        if vectors.shape[1] != width:
            raise PagefaultError(
                f"The embedder's vectors changed from {width} numbers to {vectors.shape[1]}."
            )
        if getattr(
            self.embedder, "latin_only", False
        ):  # To it, all Chinese or Russian texts mean much the same.
            vectors[[not _is_latin(text) for text in texts]] = 0
        return vectors

    def _run(self, texts: Sequence[str], *, query: bool) -> Floats:
        if self._unloadable:  # Trying again could mean waiting for the network on every call.
            raise PagefaultError(self.problem or "The embedder cannot be loaded.")
        try:
            if isinstance(self.embedder, str):
                embedder: Embedder = find_model("embedder", self.embedder)
                self.embedder = embedder
            vectors = np.asarray(self.embedder.embed(texts, query=query), np.float32)
        except Exception as error:  # An embedder can be anyone's code.
            self._unloadable = isinstance(self.embedder, str)
            raise PagefaultError(f"The embedder failed: {error}") from error
        if (
            vectors.ndim != 2
            or len(vectors) != len(texts)
            or not vectors.size
            or not np.isfinite(vectors).all()
        ):
            raise PagefaultError("The embedder failed: it did not return one finite vector for each text.")
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.asarray(vectors / np.maximum(lengths, 1e-12), np.float32)


def _is_latin(text: str) -> bool:
    """Mostly. An ideograph says as much as a few letters do."""
    letters = [letter for letter in text[:400] if letter.isalpha()]
    return 4 * sum("\u0250" <= letter < "\u1e00" or letter > "\u1eff" for letter in letters) <= len(letters)
