"""Any model from its name, whether it runs here or behind an API."""

from pathlib import Path

from ..kernel import PagefaultError
from ..kernel.window import CountTokens, estimate_tokens
from .endpoints import find_endpoint, is_remote
from .generation import LocalModel
from .remote import RemoteModel

AnyModel = LocalModel | RemoteModel  # Both have `name`, `limits`, `max_tokens` and `reply`.


def open_model(name: str | None = None, adapter: Path | None = None) -> AnyModel:
    """Without a name it is the adapter's base model, or else the one that suits this machine."""
    if not name or not is_remote(name):
        return LocalModel.open(name, adapter)
    endpoint = find_endpoint(name)
    if adapter:
        raise PagefaultError(
            f"{name} runs elsewhere, so it cannot take an adapter. Export it to that server."
        )
    return RemoteModel.open(endpoint)


def token_counter(model: AnyModel) -> CountTokens:
    return model.format.count_tokens if isinstance(model, LocalModel) else estimate_tokens
