"""The HTTP API and the web app, put together."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from ..kernel import PagefaultError
from ..runtime.engine import Engine
from . import (
    routes_embeddings,
    routes_listing,
    routes_memory,
    routes_openai,
    routes_responses,
    routes_system,
    routes_training,
    routes_turns,
)
from .bodies import FAILURES
from .errors import HttpError, TooLargeAsJson
from .guard import Access, Guard, error_response
from .held_responses import HeldResponses

MAX_BODY_BYTES = 16_000_000

_WEB = Path(__file__).with_name("web")
_OPENAI_ROUTES = (routes_openai, routes_responses, routes_embeddings)
_OPENAI_PATHS = ("/v1/chat/completions", "/v1/responses", "/v1/embeddings")


class _App(FastAPI):
    def build_middleware_stack(self) -> ASGIApp:
        return TooLargeAsJson(super().build_middleware_stack())


def create_app(engine: Engine, access: Access) -> FastAPI:
    app = _App(
        title="pagefault",
        version=version("pagefault"),
        docs_url=None,  # FastAPI's own pages load scripts from the internet.
        redoc_url=None,
        max_body_size=MAX_BODY_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys(
            (PagefaultError, RequestValidationError, HTTPException, ClientDisconnect, Exception), _explain
        ),
    )
    app.state.engine, app.state.responses = engine, HeldResponses()
    app.state.detached, app.state.imports = {}, {}  # The turns and imports that are under way.
    app.state.tunes = {}  # The last that each scope started.
    app.add_middleware(Guard, access=access)
    for routes in (
        routes_turns,
        routes_memory,
        routes_listing,
        routes_system,
        routes_training,
        *_OPENAI_ROUTES,
    ):
        app.include_router(routes.router, responses=FAILURES)
    app.add_api_route("/", lambda: FileResponse(_WEB / "index.html"), include_in_schema=False)
    app.add_api_route("/docs", lambda: FileResponse(_WEB / "docs.html"), include_in_schema=False)
    app.mount("/web", StaticFiles(directory=_WEB))
    return app


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, PagefaultError):
        return HttpError.of(error, str(error)).response()
    if isinstance(error, RequestValidationError):
        # Of the forms that a field may take, the one that got furthest is the one that was meant.
        first = max(error.errors(), key=lambda each: len(each["loc"]))
        problem = (
            "it is blank, or holds characters that it may not" if "pattern" in first["type"] else first["msg"]
        )
        if first["loc"] == ("body",):
            problem += ". Send a JSON object, with Content-Type: application/json"
        where = list(map(str, first["loc"]))
        status = 400 if request.url.path in _OPENAI_PATHS else 422
        return HttpError(status, f"{'.'.join(where)}: {problem}.", ".".join(where[1:]) or None).response()
    if isinstance(error, HTTPException):
        response = error_response(error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, ClientDisconnect):
        return error_response(400, "The request broke off.")
    return error_response(500, "The daemon failed. Its log has the cause.")
