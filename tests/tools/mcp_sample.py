"""A server on the official SDK. Run as a script, it serves on stdio."""

import os
import time
from typing import Annotated

import anyio
from mcp.server import MCPServer
from mcp.server.mcpserver import Image
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.exceptions import MCPError
from mcp.types import ToolAnnotations
from pydantic import Field


def sample():
    server = MCPServer("sample", log_level="CRITICAL")

    @server.tool(name="math.add", annotations=ToolAnnotations(read_only_hint=True))
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    @server.tool(annotations=ToolAnnotations(read_only_hint=True, open_world_hint=True))
    def look_up(word: str) -> str:
        return word

    @server.tool()
    def about() -> dict:
        return {"pid": os.getpid(), "env": dict(os.environ)}

    @server.tool()
    def echo(text: Annotated[str, Field(validation_alias="$text")]) -> str:
        return text

    @server.tool()
    def picture() -> Image:
        return Image(data=b"png", format="png")

    @server.tool()
    def refuse(protocol: bool) -> str:
        raise MCPError(-32000, "its own words") if protocol else ToolError("its own words")

    @server.tool()
    async def wait() -> str:
        await anyio.sleep_forever()

    @server.tool()
    async def freeze() -> str:
        time.sleep(600)

    return server


if __name__ == "__main__":
    sample().run()
