"""Which tools each kind of agent gets."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from bot.actions.abilities import Abilities
from bot.agent.hooks import Stopped
from bot.agent.loop import Agent
from bot.agent.meter import Meter
from bot.agent.models.protocol import ModelError
from bot.agent.taint import Approval
from bot.agent.token_budget import SizedModel
from bot.agent.tool import Arguments, Tool, ToolContext, ToolError
from bot.agent.work import Work
from bot.skills.needs import Shell
from bot.text.prompts import prompt
from bot.text.words import word_set
from bot.tools.mcp_servers import McpServers
from bot.tools.skills import skill_tool
from storage.stores.users import User

Tools = Sequence[Tool[Any]]
FIRST_CONNECTION_SECONDS = 5
TOO_MANY_FOR_SMALL_MODELS = word_set(
    "memory_search tree_read_chunk tree_browse tree_top_entities tree_list_sources grep delegate"
)
"""Offered twenty tools, such a model uses none."""

Specialty = Literal["general", "web", "files", "memory"]


@dataclass(frozen=True)
class Toolbox:
    notes: Tools
    manage: Tool[Any]
    memory: Tools
    """Recall first."""

    calendar: Tool[Any]
    mail: Tools
    mail_actions: Tools
    calendar_actions: Tools
    draft: Tool[Any]
    files: Tools
    web: Tools
    extra: Tools
    """The shell and extensions: what the owner chose to add."""

    servers: McpServers

    def knowledge(self) -> list[Tool[Any]]:
        recall, *other_memory = self.memory
        return [recall, self.calendar, *self.mail, *other_memory]

    def own(self, personal: Tools = ()) -> list[Tool[Any]]:
        """The most useful first, since a small window keeps only those."""
        recall, *other_memory = self.memory
        first = [*self.notes, recall, *self.mail_actions, *self.mail, *self.extra, *self.web]
        return [
            *first,
            *personal,
            self.manage,
            self.calendar,
            *self.calendar_actions,
            *self.files,
            *other_memory,
        ]

    def useless_to(self, can: Abilities) -> set[str]:
        groups = (
            (can.has_mail, self.mail),
            (can.writes_mail, [*self.mail_actions, self.draft]),
            (can.writes_calendar, self.calendar_actions),
        )
        return {tool.name for is_usable, tools in groups if not is_usable for tool in tools}


@dataclass
class Agents:
    meter: Meter
    toolbox: Toolbox
    users_folder: Path
    main: SizedModel | None
    escalation: SizedModel | None
    escalation_without_mail: SizedModel | None
    """The same model, with a fallback that may not be shown mail."""

    abilities: Callable[[User], Awaitable[Abilities]]
    shell_of: Callable[[str], Shell]

    def __post_init__(self) -> None:
        self._delegate = delegate(self._sub_agent)
        names = [tool.name for tool in (*self.toolbox.own(), self._delegate)]
        if twice := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"Two tools are named {min(twice)}: rename the extension's.")

    async def for_turn(self, work: Work) -> Agent | None:
        if self.main is None:
            return None
        await self.toolbox.servers.ready(FIRST_CONNECTION_SECONDS)
        tools = self._every_tool(await self._skill(work))
        if await self.main.is_small():
            tools = [tool for tool in tools if tool.name not in TOO_MANY_FOR_SMALL_MODELS]
        return await self._agent(self.main, tools, work, "turn")

    async def for_escalation(self, work: Work) -> Agent | None:
        """It can read, and keep a draft. Nothing that it can call reaches the network."""
        if self.escalation is None:
            return None
        tools = [self.toolbox.draft, *self.toolbox.knowledge()]
        return await self._agent(self.escalation, tools, work, "escalation")

    async def for_scheduled_task(self, work: Work) -> Agent | None:
        """For a task that the user wrote. It can also read the web, where that needs no tap."""
        has_mail = (await self.abilities(work.user)).has_mail
        if (model := self.escalation if has_mail else self.escalation_without_mail) is None:
            return None
        box = self.toolbox
        tools = [box.draft, *box.web, *await self._skill(work), *box.knowledge()]
        return await self._agent(model, tools, work, "escalation")

    async def for_drafting(self, work: Work) -> Agent | None:
        if self.main is None:
            return None
        return await self._agent(self.main, self.toolbox.knowledge(), work, "draft")

    async def _skill(self, work: Work) -> Tools:
        tool = await skill_tool(self.users_folder / work.user.name, self.shell_of(work.user.name))
        # An extension that has this name keeps it.
        is_taken = tool and any(other.name == tool.name for other in self.toolbox.extra)
        return [tool] if tool and not is_taken else []

    def _every_tool(self, personal: Tools = ()) -> list[Tool[Any]]:
        own = [*self.toolbox.own(personal), self._delegate]
        return [*own, *self.toolbox.servers.tools(taken={tool.name for tool in own})]

    async def _sub_agent(self, parent: ToolContext, specialty: Specialty) -> Agent:
        assert self.main, "only a turn can delegate"
        box = self.toolbox
        tools = {"web": box.web, "files": box.files, "memory": box.knowledge()}.get(specialty)
        readers = [
            t for t in tools or self._every_tool() if t.read_only and t is not self._delegate
        ]
        return await self._agent(self.main, readers, parent.work, "sub-agent")

    async def _agent(self, model: SizedModel, tools: Tools, work: Work, purpose: str) -> Agent:
        name, can = work.user.name, await self.abilities(work.user)
        useless = self.toolbox.useless_to(can)
        granted = [tool for tool in tools if tool.users is None or name in tool.users]
        granted = [tool for tool in granted if tool.name not in useless]
        context = ToolContext(name, self.users_folder / name, work)
        return Agent(self.meter, model, granted, context, purpose, can.note)


class Delegation(Arguments):
    task: str = Field(pattern=r"\S")
    type: Specialty = "general"


def delegate(sub_agent: Callable[[ToolContext, Specialty], Awaitable[Agent]]) -> Tool[Delegation]:
    """A sub-agent: a fresh context for a side task, whose reading stays out of the conversation.

    It shares the parent's `Work`, and so its budget and its taint.
    """

    async def run(delegation: Delegation, context: ToolContext) -> str:
        try:
            agent = await sub_agent(context, delegation.type)
            return await agent.solve(prompt(__file__, "delegate"), delegation.task)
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
