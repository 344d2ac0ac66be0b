"""The two steps of the tool loop: ask the model, and run what it calls for."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from bot.agent.meter import Meter
from bot.agent.models.messages import ToolSpec, UserMessage
from bot.agent.models.protocol import ContextOverflow, Request, Response
from bot.agent.results import summarised
from bot.agent.rounds import Round, messages_of
from bot.agent.runner import ToolRunner
from bot.agent.token_budget import (
    OVERFLOW_TRIES,
    SizedModel,
    TokenBudget,
    squeeze,
    tool_tokens,
    tools_that_fit,
)
from bot.agent.tool import Tool, ToolContext
from bot.text.size import tokens

CUT_OFF = "\n\n[cut off at the length limit]"


@dataclass
class Agent:
    """A model and its tools, for one piece of work.

    The meter's stop hooks end a loop that would not end by itself, by raising `Stopped`.
    """

    meter: Meter
    model: SizedModel
    tools: Sequence[Tool[Any]]
    context: ToolContext
    purpose: str
    note: str = ""
    """For a turn's system prompt: what it cannot do for this user."""

    _budget: TokenBudget | None = field(default=None, init=False)
    _overflows: int = field(default=0, init=False)

    async def limits(self) -> tuple[Sequence[ToolSpec], TokenBudget]:
        """The tools that the next request can offer, and the tokens that it may take."""
        self._budget = self._budget or await self.model.budget()
        return tools_that_fit([tool.spec for tool in self.tools], self._budget), self._budget

    async def ask(
        self, request: Request, rounds: Sequence[Round], *, book_reply: bool = True
    ) -> Response | None:
        """None if the request was too long. `limits` are then lower, so build it again."""
        work, model = self.context.work, self.model.model
        try:
            response = await self.meter.call(
                work, self.purpose, model, request, rounds, book_reply=book_reply
            )
        except ContextOverflow:
            self._budget = await self.model.budget_after(request)
            self._overflows += 1
            if self._overflows == OVERFLOW_TRIES:
                raise ContextOverflow from None
            return None
        self._overflows = 0
        return response

    async def run_tools(
        self, round: Round, journal: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        summarise = partial(summarised, self.meter, self.context.work, self.model)
        by_name = {tool.name: tool for tool in self.tools}
        await ToolRunner(by_name, self.context, summarise, journal).finish(round)

    async def solve(self, system: str, task: str) -> str:
        """Work on one task in a fresh context, with nobody to ask."""
        rounds: list[Round] = []
        while True:
            tools, budget = await self.limits()
            left = budget.prompt - tokens(system) - tool_tokens(tools)
            messages = squeeze([UserMessage(task), *messages_of(rounds)], left)
            request = Request(system, messages, tools, max_output_tokens=budget.reply)
            if (response := await self.ask(request, rounds)) is None:
                continue
            if not response.message.calls:
                return response.message.text.strip() + (CUT_OFF if response.cut_off else "")
            rounds.append(Round.of(response.message))
            await self.run_tools(rounds[-1])
