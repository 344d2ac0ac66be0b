"""The HTTP side: health, the API, the dashboard and the MCP endpoint."""
