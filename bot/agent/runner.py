"""Running the tool calls of one round."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from pydantic import BaseModel, ValidationError

from bot.agent.events import ToolFinished, ToolStarted
from bot.agent.models.messages import ToolCall
from bot.agent.results import capped
from bot.agent.rounds import Round, State, Step, identity
from bot.agent.tool import OwnText, Tool, ToolContext, ToolError
from bot.text.i18n import ENGLISH, speaking

log = logging.getLogger(__name__)

PENDING = "Pending: the user has been asked to approve this call. It runs only if they do."
BEHIND_PENDING = "Not run: an earlier call is waiting for the user's approval."
NO_APPROVER = (
    "Not run: this call needs the user's approval, which cannot be asked for here. "
    "For a web page, they can allow its site with /sites add."
)
DUPLICATE = "Not run: it is the same as an earlier call of this round."
MOST_CALLS = 16


@dataclass(frozen=True)
class Job:
    step: Step
    tool: Tool[Any]
    arguments: BaseModel

    @property
    def concurrent(self) -> bool:
        safe = self.tool.concurrent
        return safe(self.arguments) if callable(safe) else safe


@dataclass(eq=False)
class ToolRunner:
    tools: Mapping[str, Tool[Any]]
    context: ToolContext
    summarise: Callable[[ToolCall, str], Awaitable[str]]
    journal: Callable[[], Awaitable[None]] | None
    """None for background work, which cannot ask, so a call that needs a tap is refused."""

    async def finish(self, round: Round) -> None:
        """Settle every step. Neighbouring calls that are safe together run together."""
        jobs = self._jobs(round)
        if not jobs:
            await self._save()  # A gap in the journal would misplace the rounds after it.
        for concurrent, group in groupby(jobs, key=lambda job: job.concurrent):
            for batch in [list(group)] if concurrent else [[job] for job in group]:
                cleared = [job for job in batch if self._clear(job, round)]
                for job in cleared:
                    job.step.state = State.STARTED
                await self._save()
                # Errors are raised only once all have ended, so that no call outlives the round.
                for error in await asyncio.gather(*map(self._run, cleared), return_exceptions=True):
                    if error is not None:
                        raise error

    def _jobs(self, round: Round) -> list[Job]:
        jobs, seen = [], set()
        for position, step in enumerate(round.steps):
            repeated = identity(step.call) in seen
            seen.add(identity(step.call))
            if step.settled:
                continue
            tool = self.tools.get(step.call.name)
            if step.state == State.STARTED and not (tool and tool.read_only):
                step.abandon()
            elif tool is None:
                step.finish(f"Error: there is no such tool. Use one of: {', '.join(self.tools)}.")
            elif repeated:
                step.finish(DUPLICATE)
            elif position >= MOST_CALLS:
                step.finish(f"Not run: at most {MOST_CALLS} calls are run at a time.")
            else:
                try:
                    arguments = tool.arguments.model_validate_json(
                        step.call.arguments.strip() or "{}"
                    )
                except ValidationError as error:
                    step.finish(f"Error: bad arguments. {_explain(error)}")
                else:
                    jobs.append(Job(step, tool, arguments))
        return jobs

    def _clear(self, job: Job, round: Round) -> bool:
        """Whether the call may run now. If not, its step is settled with the reason."""
        if job.step.state != State.NEW:
            return True
        approval = job.tool.approval
        if callable(approval):
            approval = approval(job.arguments, self.context)
        if self.context.work.taint.demands_tap(approval):
            if self.journal:
                job.step.state, job.step.result = State.PENDING, PENDING
            else:
                job.step.finish(NO_APPROVER)
        elif round.pending:
            job.step.finish(BEHIND_PENDING)
        return not job.step.settled

    async def _run(self, job: Job) -> None:
        tool, failed = job.tool, True
        self.context.work.emit(ToolStarted(tool.name))
        try:
            with speaking(ENGLISH):  # A result is for the model. A tool's receipts say otherwise.
                result, failed = await tool.run(job.arguments, self.context), False
        except ToolError as error:
            result = OwnText(f"Error: {error}")
        except Exception as error:
            log.exception("tool.failed tool=%s", tool.name)
            result = OwnText(f"Error: the tool failed with {type(error).__name__}.")
        outside = not isinstance(result, OwnText)
        if outside:
            self.context.work.taint.read_outside_text()
        text = str(result) or "(empty)"
        text = capped(text, tool.cap) if tool.cap else await self.summarise(job.step.call, text)
        job.step.finish(text, outside=outside)
        await self._save()
        self.context.work.emit(ToolFinished(tool.name, failed))

    async def _save(self) -> None:
        if self.journal:
            await self.journal()


def _explain(error: ValidationError) -> str:
    problems = error.errors(include_input=False, include_url=False)[:5]
    return " ".join(f"{'.'.join(map(str, p['loc'])) or 'arguments'}: {p['msg']}." for p in problems)
