"""The tools of the MCP servers that the user lists in `mcp.json`."""

import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from ..kernel import Handler, PagefaultError
from ..kernel.files import parse_json, read_json
from ..kernel.protocol import defuse

Confirm = Callable[[str, dict[str, Any]], bool]  # From a tool's name and arguments, to whether it may run.

_TRANSPORTS = ("stdio", "http", "streamablehttp", "sse")

log = logging.getLogger("pagefault")


@dataclass(frozen=True)
class Server:
    address: StdioServerParameters | str
    allow: tuple[str, ...] = ()  # Tools that run without asking.
    timeout: float = 30.0
    headers: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)  # They may hold a key.
    sse: bool = False  # The older of the two transports over HTTP.


def read_servers(path: Path) -> dict[str, Server]:
    """Keys that only other clients know are ignored, so that their file can be used as it is."""
    if not path.exists():
        raise PagefaultError(f"List your MCP servers in {path} first.")
    try:
        entries = read_json(path)["mcpServers"].items()
        return {name: _server(name, entry) for name, entry in entries if not entry.get("disabled")}
    except (AttributeError, KeyError, TypeError, ValueError):
        example = {"mcpServers": {"NAME": {"command": "PROGRAM", "args": [], "allow": []}}}
        raise PagefaultError(f"{path} should read like {json.dumps(example)}.") from None


def _server(name: str, entry: dict[str, Any]) -> Server:
    fields = {key: entry[key] for key in ("command", "args", "env", "cwd") if key in entry}
    if not isinstance(allow := entry.get("allow", []), list):
        raise TypeError
    address = str(entry["url"]) if "url" in entry else StdioServerParameters(**fields)
    kind = entry.get("type") or entry.get("transport") or "http"
    if (transport := kind.lower().replace("-", "").replace("_", "")) not in _TRANSPORTS:
        raise PagefaultError(f"The MCP server {name} has the type {kind!r}. Use stdio, http or sse.")
    headers = {header: str(value) for header, value in (entry.get("headers") or {}).items()}
    timeout = float(entry.get("timeout_seconds", Server.timeout))
    return Server(address, tuple(allow), timeout, headers, transport == "sse")


class McpTools:
    """Each server starts once. One that hangs or dies is stopped, and started again for its next call."""

    def __init__(self, servers: dict[str, Server]) -> None:
        self.servers = servers
        self._stack = ExitStack()
        # The package is async, and the loop is not.
        self._portal = self._stack.enter_context(start_blocking_portal())
        self._running: dict[str, tuple[Client, Callable[[], object]]] = {}
        self._tools: dict[str, tuple[str, Any]] = {}
        for name in servers:
            try:
                self._tools |= {f"{name}.{tool.name}": (name, tool) for tool in self._use(name, _list_tools)}
            except PagefaultError as error:
                log.warning("%s Its tools are left out.", error)

    def handler(self, confirm: Confirm) -> Handler:
        lines = [defuse(f"- {name}{_describe(tool)}") for name, (_, tool) in self._tools.items()]
        usage = "\n".join(
            ["To use one of these tools, reply TOOL_NEEDED: <name> <JSON arguments on one line>", *lines]
        )
        return Handler("TOOL_NEEDED", usage, partial(self._call, confirm))

    def close(self) -> None:
        for name in list(self._running):
            self._stop(name)
        self._stack.close()

    def _call(self, confirm: Confirm, request: str) -> str:
        name = max((name for name in self._tools if request.startswith(name)), key=len, default="")
        rest = request.removeprefix(name)
        if not name or rest[:1] not in ("", " ", "{"):
            raise PagefaultError(f"There is no tool {request.split()[0]}.")
        arguments = parse_json(rest.strip() or "{}", f"The call of {name}")
        if not isinstance(arguments, dict):
            raise PagefaultError(f"The arguments of {name} must be a JSON object.")
        server, tool = self._tools[name]
        if tool.name not in self.servers[server].allow and not confirm(name, arguments):
            raise PagefaultError(f"{name} was not run, because you did not confirm it.")
        result = self._use(server, lambda client: client.call_tool(tool.name, arguments))
        text = "\n".join(map(_text_of, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        # A tool's own error is a result, so that the model can correct its call.
        return f"{name} failed: {text}" if result.is_error else text

    def _use(self, name: str, work: Callable[[Client], Awaitable[Any]]) -> Any:
        server = self.servers[name]

        async def in_time(client: Client) -> Any:
            with anyio.fail_after(server.timeout):
                return await work(client)

        try:
            if name not in self._running:
                task, (client, stop) = self._portal.start_task(_connect, server)
                self._running[name] = client, lambda: (self._portal.call(stop.set), task.result())
            return self._portal.call(in_time, self._running[name][0])
        except Exception as error:
            self._stop(name)
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            cause = (
                f"no reply within {server.timeout:g} seconds" if isinstance(error, TimeoutError) else error
            )
            raise PagefaultError(f"The MCP server {name} failed: {cause}.") from None

    def _stop(self, name: str) -> None:
        if name in self._running:
            with suppress(Exception):  # One that has died complains as it is closed.
                self._running.pop(name)[1]()


async def _connect(server: Server, *, task_status: Any) -> None:
    """A client must be closed by the task that opened it, so this one stays until it is told to stop."""
    stop = anyio.Event()
    with anyio.fail_after(server.timeout) as starting:
        async with _client(server) as client:
            starting.deadline = float("inf")
            task_status.started((client, stop))
            await stop.wait()


@asynccontextmanager
async def _client(server: Server) -> AsyncIterator[Client]:
    address, headers = server.address, dict(server.headers)
    if not isinstance(address, str):
        async with Client(address) as client:
            yield client
    elif server.sse:  # Its stream is silent between calls, which may be hours apart.
        async with Client(sse_client(address, headers, server.timeout, float("inf"))) as client:
            yield client
    else:
        http = httpx2.AsyncClient(headers=headers, timeout=None)  # Each call has its own deadline.
        async with http, Client(streamable_http_client(address, http_client=http)) as client:
            yield client


async def _list_tools(client: Client) -> list[Any]:
    """Only a missing cursor ends the list: an empty one is a cursor like any other."""
    page = await client.list_tools()
    tools, cursors = list(page.tools), set()
    while page.next_cursor is not None and page.next_cursor not in cursors:
        cursors.add(page.next_cursor)
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


def _text_of(part: types.ContentBlock) -> str:
    match part:
        case types.TextContent():
            return part.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"{resource.uri}:\n{resource.text}"
        case types.EmbeddedResource():
            return f"(file at {part.resource.uri})"
        case types.ResourceLink():
            return f"{part.title or part.name}: {part.uri} {part.description or ''}".rstrip()
        case _:
            return f"({part.type})"


def _describe(tool: Any) -> str:
    properties = tool.input_schema.get("properties") or {}
    kinds = {
        name: each.get("type", "any") if isinstance(each, dict) else "any"
        for name, each in properties.items()
    }
    return f" {json.dumps(kinds)}: {' '.join((tool.description or '').split())[:200]}"
