"""The tools of the MCP servers that the user lists in `mcp.json`."""

import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from ..kernel import Handler, PagefaultError
from ..kernel.files import parse_json, read_json
from ..kernel.protocol import defuse

Confirm = Callable[[str, dict[str, Any]], bool]  # From a tool's name and arguments, to whether it may run.

log = logging.getLogger("pagefault")


@dataclass(frozen=True)
class Server:
    address: StdioServerParameters | str
    allow: tuple[str, ...] = ()  # Tools that run without asking.
    timeout: float = 30.0


def read_servers(path: Path) -> dict[str, Server]:
    """Keys that only other clients know are ignored, so that their file can be used as it is."""
    if not path.exists():
        raise PagefaultError(f"List your MCP servers in {path} first.")
    try:
        entries = read_json(path)["mcpServers"].items()
        return {name: _server(entry) for name, entry in entries if not entry.get("disabled")}
    except (AttributeError, KeyError, TypeError, ValueError):
        example = {"mcpServers": {"NAME": {"command": "PROGRAM", "args": [], "allow": []}}}
        raise PagefaultError(f"{path} should read like {json.dumps(example)}.") from None


def _server(entry: dict[str, Any]) -> Server:
    fields = {key: entry[key] for key in ("command", "args", "env", "cwd") if key in entry}
    if not isinstance(allow := entry.get("allow", []), list):
        raise TypeError
    address = str(entry["url"]) if "url" in entry else StdioServerParameters(**fields)
    return Server(address, tuple(allow), float(entry.get("timeout_seconds", Server.timeout)))


class McpTools:
    """Each server starts once. One that hangs or dies is stopped, and started again for its next call."""

    def __init__(self, servers: dict[str, Server]) -> None:
        self.servers = servers
        self._stack = ExitStack()
        self._portal = self._stack.enter_context(
            start_blocking_portal()
        )  # The package is async, the loop not.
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
        text = "\n".join(getattr(part, "text", f"({part.type})") for part in result.content)
        if result.is_error:
            raise PagefaultError(f"{name} failed: {text}")
        return text or json.dumps(result.structured_content)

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
        async with Client(server.address) as client:
            starting.deadline = float("inf")
            task_status.started((client, stop))
            await stop.wait()


async def _list_tools(client: Client) -> list[Any]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


def _describe(tool: Any) -> str:
    properties = tool.input_schema.get("properties") or {}
    types = {
        name: each.get("type", "any") if isinstance(each, dict) else "any"
        for name, each in properties.items()
    }
    return f" {json.dumps(types)}: {' '.join((tool.description or '').split())[:200]}"
