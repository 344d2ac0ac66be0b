"""A sub-agent: a fresh context for a side task, whose reading stays out of the conversation."""

from collections.abc import Callable
from typing import Literal

from pydantic import Field

from bot.agent.hooks import Stopped
from bot.agent.loop import Agent
from bot.agent.models.protocol import ModelError
from bot.agent.taint import Approval
from bot.agent.tool import Arguments, Tool, ToolContext, ToolError
from bot.text.prompts import prompt

Specialty = Literal["general", "web", "files", "memory"]


class Delegation(Arguments):
    task: str = Field(pattern=r"\S")
    type: Specialty = "general"


def delegate(sub_agent: Callable[[ToolContext, Specialty], Agent]) -> Tool[Delegation]:
    """The sub-agent shares the parent's `Work`, and so its budget and its taint."""

    async def run(delegation: Delegation, context: ToolContext) -> str:
        try:
            return await sub_agent(context, delegation.type).solve(
                prompt(__file__, "delegate"), delegation.task
            )
        except (Stopped, ModelError) as error:
            raise ToolError(f"the sub-agent did not finish. {error}") from None

    return Tool(
        "delegate",
        "Hand a long look-up to a read-only sub-agent. It sees only `task`.",
        Delegation,
        run,
        cap=16_000,
        approval=Approval.NEVER,
        read_only=True,
    )
