"""A real MCP server on stdio, with tools that work, hang and die."""

import os
import time

from mcp.server.mcpserver import MCPServer

server, notes = MCPServer("notes"), []


@server.tool()
def add(text: str) -> str:
    """Add a note."""
    notes.append(text)
    return ", ".join(notes)


@server.tool()
def hang() -> str:
    time.sleep(600)


@server.tool()
def die() -> str:
    os._exit(1)


server.run()
