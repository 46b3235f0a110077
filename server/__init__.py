"""The daemon: HTTP API, web app and MCP server."""
