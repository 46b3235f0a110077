"""The memory as an MCP server, for desktop assistants and editors."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, TypeVar

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from ..kernel import Kernel, Memory, PagefaultError
from ..kernel.memory import DETAIL
from ..kernel.store import erasure
from ..kernel.window import header, line
from ..runtime.settings import read_settings
from ..runtime.turns import Text

T = TypeVar("T")


@contextmanager
def memory_server(open_kernel: Callable[[], Kernel]) -> Iterator[MCPServer]:
    """It obeys the daemon's saved privacy mode, since both use one store."""
    server = MCPServer("pagefault", instructions="The user's long-term memory. Recall before you guess.")
    with ThreadPoolExecutor(1) as thread:  # A connection and an MLX stream each belong to one thread.
        kernel = thread.submit(open_kernel).result()

        def run(work: Callable[[], T], *modes: str) -> T:
            try:
                if modes and (mode := read_settings().privacy) not in modes:
                    raise PagefaultError(f"The user has set the memory to {mode}.")
                return thread.submit(work).result()
            except PagefaultError as error:
                raise ToolError(str(error)) from None

        @server.tool(annotations=ToolAnnotations(destructive_hint=False, idempotent_hint=True))
        def remember(text: Text) -> str:
            """Store one fact for later. Returns its id."""
            return run(lambda: _remember(kernel, text), "persistent")

        @server.tool(annotations=ToolAnnotations(read_only_hint=True))
        def recall(question: Text, limit: Annotated[int, Field(ge=1, le=30)] = 10) -> str:
            """The memories that bear on a question, oldest first, each with its id and date."""
            memories = run(lambda: kernel.page(question, limit).memories, "persistent", "paused")
            return (
                "\n".join(f"{m.id} {header(m)} {line(m)[:2000]}" for m in memories)
                or "Nothing is remembered on that."
            )

        @server.tool(annotations=ToolAnnotations(destructive_hint=False))
        def correct(id: Text, text: Text) -> str:
            """Replace a memory's text. The old version stays in its history. Returns its id."""
            corrected = run(lambda: kernel.store.correct(id, text), "persistent")
            run(lambda: kernel.add([]))  # Embeds it.
            return corrected.id

        @server.tool(annotations=ToolAnnotations(destructive_hint=True))
        def forget(id: Text) -> str:
            """Erase a memory for good, with its history and the replies that quote it."""
            return f"Erased {len(run(lambda: erasure.delete(kernel.store, id)))}."

        try:
            yield server
        finally:
            thread.submit(kernel.close).result()
            if mlx := sys.modules.get("mlx.core"):  # Only an embedder brings it in.
                thread.submit(mlx.clear_streams).result()  # Without this, the exit can abort.


def _remember(kernel: Kernel, text: str) -> str:
    memory = Memory(text, type=DETAIL, source="mcp", source_timestamp=datetime.now().astimezone())
    return (kernel.store.duplicate_of(memory) or kernel.add([memory])[0]).id
