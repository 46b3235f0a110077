"""Who may talk to the daemon. Any account and any web page can reach loopback, so that is not enough."""

import hmac
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .errors import HttpError
from .peers import is_own

LOOPBACK_NAMES = frozenset({"localhost", "127.0.0.1", "::1"})

_NOT_THE_OWNER = (
    "This daemon answers only programs of the account that started it. To let another in, start it with "
    "PAGEFAULT_TOKEN set, and use that token as the API key."
)
_HEADERS = {
    # With Trusted Types, the browser itself refuses to turn any string into HTML.
    "content-security-policy": "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",  # A browser's cache would outlive an erasure.
}


@dataclass(frozen=True)
class Access:
    hosts: frozenset[str] = LOOPBACK_NAMES
    token: str | None = field(default=None, repr=False)


def error_response(status: int, message: str) -> JSONResponse:
    return HttpError(status, message).response()


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    access: Access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        refusal = await self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send_with_headers)

    async def _refusal(self, scope: Scope) -> JSONResponse | None:
        path, headers = scope["path"], Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if _name_of(host) not in self.access.hosts:
            return error_response(403, "This Host is not the daemon's. Add it with --allow-host.")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return error_response(403, "Requests from another Origin are refused.")
        if not path.startswith("/v1/"):  # The web app's own files hold nothing private.
            return None
        if headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):  # A GET has no Origin.
            return error_response(403, "Requests from another site are refused.")
        if not (token := self.access.token):
            own = scope["client"] and await run_in_threadpool(is_own, scope["client"], scope["server"])
            return None if own else error_response(403, _NOT_THE_OWNER)
        # Then the owner needs it too, because a proxy of theirs may be passing on anyone's requests.
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if not (scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), token.encode())):
            return error_response(401, "Send the daemon's token as: Authorization: Bearer TOKEN")
        return None


def _name_of(host: str) -> str | None:
    try:
        return None if set(host) & set("@/?#") else urlsplit(f"//{host}").hostname
    except ValueError:
        return None
