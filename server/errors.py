"""Each error's HTTP status, and its body in the shape that OpenAI's clients read."""

from dataclasses import dataclass
from typing import Any, Self

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..kernel import PagefaultError
from ..kernel.text.encoding import well_formed
from ..runtime.errors import NotFound, QueueFull, Rejected, RemoteError, Unavailable, Unsupported

_STATUSES = {
    NotFound: 404,
    QueueFull: 429,
    Rejected: 400,  # Not 502, on which clients would send it again.
    RemoteError: 502,
    Unavailable: 503,
    PagefaultError: 400,
}
_HEADERS = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "5"}}


class HttpError(PagefaultError):
    """A request that is turned away with an HTTP status of its own."""

    def __init__(self, status: int, message: str, param: str | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.param, self.code = status, param, code

    @classmethod
    def of(cls, error: Exception, message: str) -> Self:
        if isinstance(error, Unsupported):
            return cls(400, message, error.option, "unsupported_parameter")
        return cls(status_of(error), message, getattr(error, "param", None), getattr(error, "code", None))

    @property
    def body(self) -> dict[str, Any]:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        message = well_formed(str(self))  # It may quote half an emoji.
        param = self.param and well_formed(self.param)
        return {"error": {"message": message, "type": kind, "param": param, "code": self.code}}

    def response(self) -> JSONResponse:
        return JSONResponse(self.body, self.status, _HEADERS.get(self.status))


def status_of(error: Exception) -> int:
    if isinstance(error, HttpError):
        return error.status
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


@dataclass(frozen=True)
class TooLargeAsJson:
    """Starlette's limit on a body answers in plain text, from outside every exception handler."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        replaced = False

        async def send_as_json(message: Message) -> None:
            nonlocal replaced
            if message["type"] == "http.response.start" and message["status"] == 413:
                replaced = True
                problem = "Content Too Large: a request may have 16 MB, and an import 1 GB."
                await HttpError(413, problem).response()(scope, receive, send)
            elif not replaced:
                await send(message)

        await self.app(scope, receive, send_as_json)
