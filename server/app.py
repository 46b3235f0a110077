"""The HTTP API and the web app, put together."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ..kernel import PagefaultError
from . import routes_memory, routes_openai, routes_system, routes_turns
from .engine import Engine, status_of
from .guard import Access, Guard, error_response

MAX_BODY_BYTES = 16_000_000

_WEB = Path(__file__).with_name("web")


def create_app(engine: Engine, access: Access) -> FastAPI:
    app = FastAPI(
        title="pagefault",
        version=version("pagefault"),
        docs_url=None,  # FastAPI's own pages load scripts from the internet.
        redoc_url=None,
        max_body_size=MAX_BODY_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys(
            (PagefaultError, RequestValidationError, HTTPException, ClientDisconnect), _explain
        ),
    )
    app.state.engine = engine
    app.add_middleware(Guard, access=access)
    for routes in (routes_turns, routes_memory, routes_system, routes_openai):
        app.include_router(routes.router)
    app.add_api_route("/", lambda: FileResponse(_WEB / "index.html"), include_in_schema=False)
    app.add_api_route("/docs", lambda: FileResponse(_WEB / "docs.html"), include_in_schema=False)
    app.mount("/web", StaticFiles(directory=_WEB))
    return app


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, PagefaultError):
        return error_response(status_of(error), str(error))
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        problem = (
            "it is blank, or holds characters that it may not" if "pattern" in first["type"] else first["msg"]
        )
        if first["loc"] == ("body",):
            problem += ". Send a JSON object, with Content-Type: application/json"
        return error_response(422, f"{'.'.join(map(str, first['loc']))}: {problem}.")
    if isinstance(error, HTTPException):
        response = error_response(error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
    return error_response(400, "The request broke off.")
