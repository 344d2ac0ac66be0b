"""What the tools that only read have in common."""

from functools import partial

from bot.agent.taint import Approval
from bot.agent.tool import Tool

read_only_tool = partial(Tool, concurrent=True, approval=Approval.NEVER, read_only=True)
