"""A decoder's KV cache on disk, beside the store whose text it encodes."""

import hashlib
import json
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import mlx.core as mx
import numpy as np

from ..kernel import PagefaultError
from ..kernel.store import Store, erasure
from .adapters import load_tensors, read_manifest, save_tensors, weights_file
from .decoder import Decoder
from .hub import model_folder
from .preset import choose_preset

MAX_BYTES = 2**30  # For all the saved caches of a store together.


def weights_key(model: str, adapter: Path | None) -> str:
    """Changes when the same tokens could give other keys and values."""
    files = [file for file in sorted(model_folder(model).iterdir()) if file.is_file()]
    identity: list[object] = [
        (str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files
    ]
    if adapter:
        manifest = read_manifest(adapter)
        identity += [
            manifest.bits,
            manifest.method,
            repr(manifest.lora),
            hashlib.sha256(weights_file(adapter).read_bytes()).hexdigest(),
        ]
    else:
        identity.append(choose_preset(model=model).bits)
    identity += [version("mlx"), version("mlx-lm"), version("pagefault")]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:24]


@dataclass
class SavedCache:
    """Keeps a decoder's cache across restarts, and never past an erasure by any process."""

    decoder: Decoder
    store: Store
    key: str
    max_bytes: int = MAX_BYTES
    private: bool = False  # The cache holds text that the store does not, so it must stay off the disk.

    def __post_init__(self) -> None:
        self._erasures = erasure.progress(self.store)[0]

    @property
    def path(self) -> Path | None:
        return self.store.cache_folder / f"{self.key}.safetensors" if self.store.cache_folder else None

    def forget_erased(self) -> None:
        if self._erasures != (begun := erasure.progress(self.store)[0]):
            self.decoder.clear()
            self._erasures = begun

    def save(self) -> int:
        """Return how many tokens were saved."""
        # Under the write lock, an erasure came before and is seen, or comes after and removes the file.
        with self.store.transaction():
            self.forget_erased()
            if self.private or not self.path or not (tensors := self.decoder.snapshot(self.max_bytes)):
                return 0
            self.path.parent.mkdir(mode=0o700, exist_ok=True)
            save_tensors(self.path, tensors, {"digest": _digest(tensors)})
            self._evict(self.path)
        return tensors["tokens"].size

    def restore(self) -> int:
        """Return how many tokens were restored. A damaged file only costs a cold start."""
        self.forget_erased()
        begun, finished = erasure.progress(self.store)
        if not self.path or not self.path.exists() or begun != finished:
            return 0
        try:
            tensors, metadata = load_tensors(self.path)
        except PagefaultError:
            tensors, metadata = {}, {}
        if metadata.get("digest") != _digest(tensors):
            self.path.unlink(missing_ok=True)
            return 0
        self.decoder.restore(tensors)
        self.private = False
        return len(self.decoder.tokens)

    def _evict(self, newest: Path) -> None:
        room = self.max_bytes - newest.stat().st_size
        for file in sorted(set(newest.parent.iterdir()) - {newest}, key=lambda file: -file.stat().st_mtime):
            room -= file.stat().st_size
            if room < 0 or file.suffix != newest.suffix:  # The latter is left from a save that was killed.
                file.unlink()


def _digest(tensors: dict[str, mx.array]) -> str:
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tensor.shape}{tensor.dtype}".encode())
        digest.update(np.asarray(mx.contiguous(tensor).flatten().view(mx.uint8)).data)
    return digest.hexdigest()
