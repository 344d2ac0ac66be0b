"""The public Python interface: your own tools, stop hooks and sources.

Declare them as entry points in the groups `tidings.tools`, `tidings.stop_hooks` and
`tidings.sources`. Every other module of Tidings is internal.
"""

from bot.agent.hooks import Progress, Stop, StopHook
from bot.agent.taint import Approval
from bot.agent.tool import Arguments, OwnText, Tool, ToolContext, ToolError
from bot.memory.item import Item
from bot.sources.contract import Batch, Poll, SourceError, SourceKind

__all__ = [
    "Approval",
    "Arguments",
    "Batch",
    "Item",
    "OwnText",
    "Poll",
    "Progress",
    "SourceError",
    "SourceKind",
    "Stop",
    "StopHook",
    "Tool",
    "ToolContext",
    "ToolError",
]
