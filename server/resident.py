"""The one model that is in memory, and its KV cache. Only the worker thread may load or run it."""

import gc
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import mlx.core as mx

from ..inference.adapters import MANIFEST, adapter_off, read_manifest
from ..inference.decoder import Decoder
from ..inference.endpoints import find_endpoint, is_loopback, is_remote
from ..inference.generation import LocalModel
from ..inference.loading import canonical_name
from ..inference.models import AnyModel, open_model
from ..inference.preset import choose_preset
from ..inference.registry import pick_adapter
from ..inference.saved_cache import SavedCache, weights_key
from ..kernel import PagefaultError
from ..kernel.store import Store
from .turns import Refused

_SIDE_CHUNK = 64  # A turn that arrives during forming waits for this many tokens at most.

log = logging.getLogger("pagefault")


@dataclass(frozen=True)
class Choice:
    model: str
    adapter: Path | None = None
    written: int = 0  # When the adapter was last trained or calibrated.


def choose(model: str | None, adapter: str | None) -> Choice:
    """Fill in the defaults, and check what can be checked without loading anything."""
    if model and is_remote(model):
        if adapter and adapter.lower() != "none":
            raise PagefaultError(f"{model} runs elsewhere, so it cannot take an adapter.")
        return Choice(model)
    try:
        if not (folder := pick_adapter(adapter, model)):
            return Choice(canonical_name(choose_preset(model=model).model))
        manifest = read_manifest(folder)
        manifest.check_base(model or manifest.base_model)
        return Choice(manifest.base_model, folder.resolve(), (folder / MANIFEST).stat().st_mtime_ns)
    except (OSError, RuntimeError) as error:  # A name too long for a path, or an unknown ~user.
        raise PagefaultError(f"The model or adapter cannot be found: {error}") from error


def describe_model(model: str | None, adapter: str | None) -> dict[str, Any]:
    """What these names come to. It raises if they cannot work, but loads nothing and calls no one."""
    choice = choose(model, adapter)
    host = find_endpoint(choice.model).host if is_remote(choice.model) else None
    return {
        "model": choice.model,
        "adapter": choice.adapter and str(choice.adapter),
        "remote": host is not None,
        "sends_to": None if host is None or is_loopback(host) else host,
    }


class Resident:
    def __init__(self, store: Store, is_training: Callable[[], bool]) -> None:
        self.store, self.is_training = store, is_training
        self.choice: Choice | None = None
        self.model: AnyModel | None = None
        self.cache: SavedCache | None = None
        self.side: Decoder | None = None
        self.used_at = time.monotonic()

    def load(self, choice: Choice) -> AnyModel:
        self.used_at = time.monotonic()
        self.refuse_if_training(choice)
        if self.model is None or choice != self.choice:
            self.unload()  # First, because two may not fit.
            model = open_model(choice.model, choice.adapter)
            if isinstance(model, LocalModel):
                self.cache = SavedCache(model.decoder, self.store, weights_key(choice.model, choice.adapter))
                self.cache.restore()
            self.model, self.choice = model, choice
        if self.cache:
            self.cache.forget_erased()
        return self.model

    def refuse_if_training(self, choice: Choice) -> None:
        if not is_remote(choice.model) and self.is_training():
            raise Refused(503, "A training run needs the memory. Wait for it, or switch to a remote model.")

    @contextmanager
    def untuned(self, model: AnyModel) -> Iterator[AnyModel]:
        """For work other than answering from memory. It has a cache of its own, so the chat's stays warm."""
        if not isinstance(model, LocalModel):
            yield model
            return
        self.side = self.side or Decoder(model.decoder.network, _SIDE_CHUNK)
        with adapter_off(model.decoder.network):
            yield replace(model, decoder=self.side, threshold=None)

    def unload(self) -> None:
        if self.model is None:
            return
        if self.cache:
            try:
                self.cache.save()
            except PagefaultError as error:
                log.warning("The KV cache was not saved. %s", error)
        self.choice = self.model = self.cache = self.side = None
        gc.collect()
        mx.clear_cache()
