"""The one model that is in memory, and its KV cache. Only the worker thread may load or run it."""

import gc
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import mlx.core as mx

from ..inference.adapters import MANIFEST, adapter_off, read_manifest
from ..inference.decoder import Decoder
from ..inference.endpoints import Declined, find_endpoint, is_loopback, is_remote
from ..inference.generation import LocalModel
from ..inference.loading import canonical_name, open_skeleton
from ..inference.models import AnyModel, open_model, read_export
from ..inference.preset import choose_preset
from ..inference.registry import pick_adapter, read_registry
from ..inference.saved_cache import SavedCache, weights_key
from ..kernel import PagefaultError, Profile
from ..kernel.prompt import Message
from ..kernel.store import Store
from ..kernel.store.tunes import Tunes
from .errors import Unavailable
from .settings import Settings

REPORT = "eval/report.html"  # In an adapter's folder.
_SIDE_CHUNK = 64  # A turn that arrives during forming waits for this many tokens at most.

log = logging.getLogger("pagefault")


@dataclass(frozen=True)
class ModelChoice:
    model: str
    adapter: Path | None = None
    written: int = 0  # When the adapter was last trained or calibrated.

    @property
    def is_tunable(self) -> bool:
        return bool(self.adapter) and not is_remote(self.model)


def choose(model: str | None, adapter: str | None) -> ModelChoice:
    """Fill in the defaults, and check what can be checked without loading anything."""
    try:
        if model and is_remote(model):
            if not (export := pick_adapter(adapter or "none", model)):
                return ModelChoice(model)
            read_export(model, export)
            return ModelChoice(model, export.resolve())
        if not (folder := pick_adapter(adapter, model)):
            return ModelChoice(canonical_name(choose_preset(model=model).model))
        manifest = read_manifest(folder)
        manifest.check_base(model or manifest.base_model)
        return ModelChoice(manifest.base_model, folder.resolve(), (folder / MANIFEST).stat().st_mtime_ns)
    except (OSError, RuntimeError) as error:  # A name too long for a path, or an unknown ~user.
        raise PagefaultError(f"The model or adapter cannot be found: {error}") from error


def personalised(choice: ModelChoice, db: Path | None, scope: str) -> ModelChoice:
    """With the scope's own adapter, if one stands in for the chosen one."""
    own = Tunes(db, scope).standing_in_for(choice.adapter) if db and choice.is_tunable else None
    return choose(None, str(own)) if own and own != choice.adapter else choice


def profile_for(choice: ModelChoice) -> Profile:
    """How it is spoken to, which is known without loading it. It has no tokenizer yet."""
    if choice.adapter:
        return read_manifest(choice.adapter).profile
    return Profile() if is_remote(choice.model) else choose_preset(model=choice.model).profile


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


def check_model(name: str) -> None:
    """Raise unless it can answer. A remote model is asked to, and of a local one only the config is read."""
    if not is_remote(model := choose(name, "none").model):
        open_skeleton(model)
        return
    with suppress(Declined):  # One that thinks first runs out of tokens.
        greeting = [Message(role="user", content="Hello")]
        "".join(replace(open_model(model), max_tokens=16).reply(greeting).pieces)


def list_models(settings: Settings) -> Iterator[dict[str, Any]]:
    """What the settings can switch to. One that cannot work now, as for lack of a key, is left out."""
    names: list[tuple[str | None, str | None]] = [(settings.model, settings.adapter)]
    names += [(None, folder) for folder in read_registry().verdicts]
    names += [(model, folder) for folder, model in settings.saved_adapters.items()]
    names += [(model, "none") for model in (None, *settings.saved_models)]
    for model, adapter in names:
        with suppress(PagefaultError):
            choice = describe_model(model, adapter)
            yield choice | _measured(choice["adapter"])
            if choice["adapter"]:
                yield describe_model(choice["model"], "none") | _measured(None)


def _measured(adapter: str | None) -> dict[str, Any]:
    manifest = read_manifest(Path(adapter)) if adapter else None
    return {
        "threshold": manifest and manifest.fault_threshold,
        "leak_rate": manifest and manifest.validation.get("leak_rate"),
        "validation": manifest.validation if manifest else {},
        "report": bool(adapter and Path(adapter, REPORT).is_file()),
    }


class ModelLoader:
    def __init__(self, store: Store, is_training: Callable[[], bool]) -> None:
        self.store, self.is_training = store, is_training
        self.choice: ModelChoice | None = None
        self.model: AnyModel | None = None
        self.cache: SavedCache | None = None
        self.side_decoder: Decoder | None = None
        self.used_at = time.monotonic()

    def load(self, choice: ModelChoice) -> AnyModel:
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

    def refuse_if_training(self, choice: ModelChoice) -> None:
        if not is_remote(choice.model) and self.is_training():
            raise Unavailable("A training run needs the memory. Wait for it, or switch to a remote model.")

    @contextmanager
    def untuned(self, model: AnyModel) -> Iterator[AnyModel]:
        """For work other than answering from memory. It has a cache of its own, so the chat's stays warm."""
        if not isinstance(model, LocalModel):
            yield model
            return
        self.side_decoder = self.side_decoder or Decoder(model.decoder.network, _SIDE_CHUNK)
        with adapter_off(model.decoder.network):
            yield replace(model, decoder=self.side_decoder, threshold=None)

    def unload(self) -> None:
        if self.model is None:
            return
        if self.cache:
            try:
                self.cache.save()
            except PagefaultError as error:
                log.warning("The KV cache was not saved. %s", error)
        self.choice = self.model = self.cache = self.side_decoder = None
        gc.collect()
        mx.clear_cache()
