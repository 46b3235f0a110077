"""From the name of a remote model to its address and its key."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from ipaddress import ip_address
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from ..kernel import PagefaultError
from ..kernel.errors import EmptyReply
from .keys import find_key, keys_file

_VENDORS = {  # The variable that moves the address, the address, and the name of the key.
    "openai": ("OPENAI_BASE_URL", "https://api.openai.com/v1", "OPENAI_API_KEY"),
    "claude": ("ANTHROPIC_BASE_URL", "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
}
_OLLAMA_PORT = 11434


class RemoteError(PagefaultError):
    """A call failed, retries included."""


class Rejected(RemoteError):
    """The server will not take this request as it is."""


class PromptTooLong(Rejected):
    pass


class Declined(Rejected, EmptyReply):
    pass


@dataclass(frozen=True)
class Endpoint:
    name: str
    kind: str  # "claude", "openai", or "compatible" for any other server with OpenAI's API.
    url: str
    model: str
    key_name: str
    key: str | None = field(repr=False)
    timeout: float = 120.0  # Seconds of silence. A local server may first have to load its model.
    retries: int = 2

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    def client_options(self, sdk: ModuleType) -> dict[str, Any]:
        """The `openai` and `anthropic` packages take the same ones."""
        return {
            "base_url": self.url,
            "api_key": self.key or "none",  # Left empty, it would be filled with the vendor's key.
            "timeout": sdk.Timeout(self.timeout, connect=min(self.timeout, 10)),
            "max_retries": self.retries,
            # A proxy named in the environment must not see what is meant for this machine.
            "http_client": sdk.DefaultHttpxClient(trust_env=not is_loopback(self.host)),
        }

    @contextmanager
    def explained(self, sdk: ModuleType) -> Iterator[None]:
        """Turn any failure of a call into one line that does not hold the key."""
        try:
            yield
        except PagefaultError:
            raise
        except Exception as error:  # Within a stream, the HTTP library's and the parser's errors come raw.
            cause = self._cause(error, sdk)
            cause = cause.replace(self.key, "[key]") if self.key else cause
            raise _kind_of(error, cause)(f"{self.name}: {cause[:400]}") from None

    def _cause(self, error: Exception, sdk: ModuleType) -> str:
        if "Timeout" in type(error).__name__:
            return "no reply within the time allowed."
        if isinstance(error, sdk.APIConnectionError):
            return f"the connection to {self.url} failed. Is the server running?"
        if isinstance(error, sdk.AuthenticationError):
            return f"the key was refused. Set {self.key_name} in the environment or in {keys_file()}."
        body = getattr(error, "body", None)
        body = body.get("error", body) if isinstance(body, dict) else body
        said = " ".join(str((body.get("message") if isinstance(body, dict) else body) or error).split())
        status = getattr(error, "status_code", 200)
        return f"the reply broke off: {said}" if status == 200 else f"HTTP {status}: {said}"


def _kind_of(error: Exception, cause: str) -> type[RemoteError]:
    if getattr(error, "status_code", None) not in (400, 413, 422):
        return RemoteError
    if getattr(error, "code", None) in ("content_filter", "content_policy_violation", "invalid_prompt"):
        return Declined
    return (
        PromptTooLong
        if re.search(r"(?i)context.(?:length|size|window)|too (?:long|large)", cause)
        else Rejected
    )


def is_remote(name: str | None) -> bool:
    return bool(name and re.match(r"(openai|claude|ollama|https?):", name))


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def find_endpoint(name: str) -> Endpoint:
    """`name` is `openai:MODEL`, `claude:MODEL`, `ollama:MODEL`, or `URL#MODEL` for any compatible server."""
    kind, _, model = name.partition(":")
    if kind in _VENDORS:
        variable, default, key_name = _VENDORS[kind]
        url = os.environ.get(variable) or default
        _host_of(url)
    else:
        url, _, model = (f"{_ollama_url()}#{model}" if kind == "ollama" else name).partition("#")
        model = model if kind == "ollama" else model or "default"  # llama-server has one, under any name.
        # A key belongs to one host, so that naming another server never sends it there.
        kind, key_name = "compatible", "PAGEFAULT_KEY_" + re.sub(r"\W", "_", _host_of(url)).upper()
        url = url if urlsplit(url).path.strip("/") else f"{url.rstrip('/')}/v1"
    if not model.strip():
        raise PagefaultError(f"{name!r} lacks a model's name after the colon.")
    key = find_key(key_name)
    if kind in _VENDORS and not key:
        raise PagefaultError(f"{name} needs a key. Set {key_name} in the environment or in {keys_file()}.")
    return Endpoint(name, kind, url, model.strip(), key_name, key)


def _ollama_url() -> str:
    host = os.environ.get("OLLAMA_HOST", "").strip().rstrip("/") or "127.0.0.1"
    if "://" in host:
        return host
    return f"http://{host}" if re.search(r":\d+$", host) else f"http://{host}:{_OLLAMA_PORT}"


def _host_of(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.port != 0 and url.isprintable()
    except ValueError:
        valid = False
    if not valid or not parts.hostname:
        raise PagefaultError("A server's address looks like http://127.0.0.1:8080/v1#MODEL.")
    if "@" in parts.netloc or parts.query:
        raise PagefaultError(f"Keep keys out of the address, which is shown. Put them in {keys_file()}.")
    return parts.hostname
