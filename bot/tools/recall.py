"""Reading the user's memory."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from bot.agent.tool import OwnText, Tool, ToolContext, ToolError, read_only_tool
from bot.conversation.rebuild import local_time
from bot.memory.item import is_own_words
from bot.memory.queries import QUERIES, Query, QueryError
from bot.memory.search import Memory

CAP = 20_000


def memory_tools(memory: Memory) -> list[Tool[Any]]:
    """The six that the MCP server offers. Recall is first: a small window may keep only it."""
    queries = sorted(QUERIES, key=lambda query: query.name != "memory_recall")
    return [_tool(memory, query) for query in queries]


def _tool(memory: Memory, query: Query[Any]) -> Tool[Any]:
    async def run(arguments: Any, context: ToolContext) -> str:
        user = context.work.user
        try:
            result = await query.run(memory, user.id, arguments)
        except QueryError as error:
            raise ToolError(str(error)) from None
        chunks = result.get("chunks", [result["chunk"]] if "chunk" in result else None)
        for chunk in chunks or ():
            moment = datetime.fromtimestamp(chunk["timestamp_ms"] / 1000, UTC)
            chunk["time"] = local_time(moment, user.zone)  # Models cannot read Unix times.
        text = json.dumps(result, ensure_ascii=False)
        return OwnText(text) if chunks is not None and all(map(_is_own, chunks)) else text

    return read_only_tool(query.name, query.description, query.arguments, run, CAP)


def _is_own(chunk: Mapping[str, Any]) -> bool:
    return is_own_words(chunk["source_kind"], chunk["source_id"])
