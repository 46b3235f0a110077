"""`pagefault serve` and `pagefault mcp`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from .options import (
    DEFAULT_EMBEDDER,
    DEFAULT_SCOPE,
    Adapter,
    Db,
    Embedder,
    Handlers,
    ModelName,
    Scope,
    given,
    unless_none,
)
from .stores import open_kernel, store_path
from .terminal import note

if TYPE_CHECKING:
    from ..runtime.worker import Source


def serve(
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on. 0 picks a free one.")] = 4310,
    host: Annotated[
        str, Option(help="The address to listen on. Beyond loopback, set PAGEFAULT_TOKEN.")
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, Option(help="Another host name that clients reach it by. It needs PAGEFAULT_TOKEN.")
    ] = None,
    model: ModelName = None,
    adapter: Adapter = None,
    handlers: Handlers = None,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    owner: Annotated[
        list[str] | None, Option(help="The name that a front end gives you. Other names get a memory each.")
    ] = None,
) -> None:
    """Run the daemon: the web app, the HTTP API and an OpenAI-compatible endpoint."""
    from ..server import daemon

    changes = given({"model": anchored(model), "adapter": anchored(adapter), "handlers": handlers})
    changes |= given({"owners": owner})
    changes |= {"model": None} if adapter and not model else {}  # An adapter brings its own.
    source = source_of(db, scope, embedder)
    daemon.serve(source, host, port, allow_host or (), changes, lambda url: note(f"Serving on {url}", "bold"))


def mcp(db: Db = None, scope: Scope = DEFAULT_SCOPE, embedder: Embedder = DEFAULT_EMBEDDER) -> None:
    """Serve the memory to a desktop assistant or an editor, as an MCP server on stdio."""
    from ..server.mcp_server import memory_server

    with memory_server(lambda: open_kernel(db, scope, embedder)) as server:
        server.run()


def source_of(db: Path | None, scope: str, embedder: str) -> "Source":
    from ..runtime.worker import Source

    return Source(store_path(db).resolve(), scope, unless_none(embedder))


def anchored(name: str | None) -> str | None:
    """A folder's name as it holds from any working folder, such as the daemon's."""
    if name and unless_none(name) and (folder := Path(name).expanduser()).is_dir():
        return str(folder.resolve())
    return name or None
