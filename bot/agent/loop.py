"""The tool loop: ask the model, run what it calls for, and ask again."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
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

Compose = Callable[[Sequence[Round], Sequence[ToolSpec], TokenBudget], Awaitable[Request]]
"""Builds a request that holds the rounds so far and fits the room."""


@dataclass(frozen=True)
class Answer:
    request: Request
    response: Response


@dataclass(frozen=True)
class Agent:
    meter: Meter
    model: SizedModel
    tools: Sequence[Tool[Any]]
    context: ToolContext
    purpose: str

    async def run(
        self,
        compose: Compose,
        rounds: list[Round],
        journal: Callable[[], Awaitable[None]] | None = None,
        answered: Callable[[Answer], None] = lambda _: None,
    ) -> Response | None:
        """Go on from `rounds`, adding to them. None means that a call waits for approval.

        The meter's stop hooks end a loop that would not end by itself, by raising `Stopped`.
        """
        summarise = partial(summarised, self.meter, self.context.work, self.model)
        runner = ToolRunner(self.tools, self.context, summarise, journal)
        budget = await self.model.budget()
        while True:
            if rounds:
                await runner.finish(rounds[-1])
                if rounds[-1].pending:
                    return None
            answer, budget = await self._ask(compose, rounds, budget)
            answered(answer)
            if not answer.response.message.calls:
                return answer.response
            rounds.append(Round.of(answer.response.message))

    async def solve(self, system: str, task: str) -> str:
        """Work on one task in a fresh context, with nobody to ask."""

        async def compose(
            rounds: Sequence[Round], tools: Sequence[ToolSpec], budget: TokenBudget
        ) -> Request:
            left = budget.prompt - tokens(system) - tool_tokens(tools)
            messages = squeeze([UserMessage(task), *messages_of(rounds)], left)
            return Request(system, messages, tools, max_output_tokens=budget.reply)

        response = await self.run(compose, [])
        if response is None:
            return ""
        return response.message.text.strip() + (CUT_OFF if response.cut_off else "")

    async def _ask(
        self, compose: Compose, rounds: list[Round], budget: TokenBudget
    ) -> tuple[Answer, TokenBudget]:
        for _ in range(OVERFLOW_TRIES):
            tools = tools_that_fit([tool.spec for tool in self.tools], budget)
            request = await compose(rounds, tools, budget)
            try:
                work, model = self.context.work, self.model.model
                response = await self.meter.call(work, self.purpose, model, request, rounds)
            except ContextOverflow as overflow:
                budget = await self.model.budget_after(overflow, request)
            else:
                return Answer(request, response), budget
        raise ContextOverflow
