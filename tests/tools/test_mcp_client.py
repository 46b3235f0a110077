"""A real MCP server over HTTP."""

import json
import socket
import threading
from contextlib import closing

import pytest
import uvicorn
from mcp import types
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from starlette.responses import Response

from pagefault.kernel import PagefaultError
from pagefault.tools.mcp_client import McpTools, read_servers


class Library(MCPServer):
    async def _handle_list_tools(self, context, params):
        """A tool to a page, and the second page's cursor is empty."""
        first, second = await self.list_tools()
        if params and params.cursor == "":
            return types.ListToolsResult(tools=[second])
        return types.ListToolsResult(tools=[first], next_cursor="")


def library():
    server = Library("library")

    @server.tool()
    def shelf(number: int) -> str:
        if number != 2:
            raise ToolError("Try shelf 2.")
        return "Poems"

    @server.tool(structured_output=False)
    def book():
        text = types.TextResourceContents(uri="file:///emma.txt", text="Emma Woodhouse")
        return [
            types.EmbeddedResource(resource=text),
            types.ResourceLink(name="Cover", uri="file:///emma.png"),
        ]

    return server


@pytest.fixture(params=["http", "sse"])
def tools(request, tmp_path):
    sse = request.param == "sse"
    app = library().sse_app() if sse else library().streamable_http_app()

    async def guarded(scope, receive, send):
        allowed = scope["type"] != "http" or (b"authorization", b"Bearer key") in scope["headers"]
        await (app if allowed else Response(status_code=401))(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(guarded, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        (thread := threading.Thread(target=server.run, args=([listening],), daemon=True)).start()
        url = f"http://127.0.0.1:{listening.getsockname()[1]}/{'sse' if sse else 'mcp'}"
        entry = {"type": request.param, "url": url, "headers": {"Authorization": "Bearer key"}}
        (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"library": entry}}))
        with closing(McpTools(read_servers(tmp_path / "mcp.json"))) as opened:
            yield opened.handler(lambda *_: True)
        server.should_exit = True
        thread.join()


def test_resources_and_a_tools_own_error_reach_the_model(tools):
    text, _ = tools.handle("library.book")
    assert "> file:///emma.txt:\n> Emma Woodhouse\n> Cover: file:///emma.png" in text

    result, problem = tools.handle('library.shelf {"number": 1}')
    assert ("Try shelf 2." in result, problem) == (True, "")  # A problem would end the turn.
    assert "> Poems" in tools.handle('library.shelf {"number": 2}')[0]


def test_an_unknown_transport_is_refused_by_name(tmp_path):
    (tmp_path / "mcp.json").write_text('{"mcpServers": {"a": {"type": "ws", "url": "ws://127.0.0.1"}}}')
    with pytest.raises(PagefaultError, match="a has the type 'ws'"):
        read_servers(tmp_path / "mcp.json")
