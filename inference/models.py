"""Any model from its name, whether it runs here or behind an API."""

from dataclasses import replace
from pathlib import Path

from ..kernel import PagefaultError
from ..kernel.window import CountTokens, estimate_tokens
from .adapters import Manifest, is_export, read_manifest
from .endpoints import find_endpoint, is_remote
from .generation import LocalModel
from .remote import RemoteModel
from .served import ServedModel

AnyModel = LocalModel | RemoteModel  # Both have `name`, `profile`, `max_tokens` and `reply`.


def open_model(name: str | None = None, adapter: Path | None = None) -> AnyModel:
    """Without a name it is the adapter's base model, or else the one that suits this machine."""
    if not name or not is_remote(name):
        return LocalModel.open(name, adapter)
    endpoint = find_endpoint(name)
    if not adapter:
        return ServedModel.open(endpoint)
    profile = read_export(name, adapter).profile
    return replace(
        RemoteModel.open(endpoint),
        prompt_version=profile.prompt_version,
        limits=profile.limits,
        scope=profile.scope,
    )


def read_export(name: str, folder: Path) -> Manifest:
    """A server runs the export, and its manifest says which prompts and window that was trained on."""
    if not is_export(folder):
        raise PagefaultError(
            f"{name} runs elsewhere, so it cannot take an adapter. "
            "Export it to that server, and give the export's folder as the adapter."
        )
    return read_manifest(folder)


def token_counter(model: AnyModel) -> CountTokens:
    return model.profile.count_tokens or estimate_tokens
