"""The built-in handlers, by the names that users turn them on with."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from ..kernel import Handler, PagefaultError
from ..kernel.calculator import CALCULATOR
from ..kernel.files import home
from .web import BRAVE_URL, KEY_NAME, WebSearch

if TYPE_CHECKING:
    from .mcp_client import Confirm, McpTools


class Toolbox:
    def __init__(self, find_key: Callable[[str], str | None]) -> None:
        self._find_key = find_key
        self._mcp: McpTools | None = None

    def handlers(self, names: Iterable[str], confirm: "Confirm") -> list[Handler]:
        """In one order however they are named, so that the prompt is the same."""
        makers: dict[str, Callable[[], Handler]] = {
            "calc": lambda: CALCULATOR,
            "web": self._web,
            "tools": lambda: self._tools().handler(confirm),
        }
        if unknown := (wanted := set(names)) - makers.keys():
            raise PagefaultError(f"There is no handler {min(unknown)!r}. Choose from {', '.join(makers)}.")
        return [make() for name, make in makers.items() if name in wanted]

    def close(self) -> None:
        if self._mcp:
            self._mcp.close()
            self._mcp = None

    def _web(self) -> Handler:
        if not (key := self._find_key(KEY_NAME)):
            raise PagefaultError(f"Web search needs a key in {KEY_NAME}.")
        return WebSearch(key, os.environ.get("BRAVE_SEARCH_URL") or BRAVE_URL).handler

    def _tools(self) -> "McpTools":
        from .mcp_client import McpTools, read_servers  # Late, because the package is slow to import.

        # Each time, so that a shortened allow list holds at once.
        servers = read_servers(home() / "mcp.json")
        if self._mcp is None or self._mcp.servers != servers:
            self.close()
            self._mcp = McpTools(servers)
        return self._mcp
