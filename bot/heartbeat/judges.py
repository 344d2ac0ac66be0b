"""The two models of the heartbeat: one that triages, and one that works a matter out."""

import logging
import math
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import datetime

from bot.agent.hooks import Stopped
from bot.agent.loop import Agent
from bot.agent.models.messages import UserMessage
from bot.agent.models.prices import cost_of
from bot.agent.models.protocol import ContextOverflow, ModelError, Request, Unavailable, Usage
from bot.agent.token_budget import SizedModel
from bot.agent.work import Work
from bot.conversation.rebuild import local_time
from bot.heartbeat import report, verdict
from bot.heartbeat.finding import Finding
from bot.heartbeat.report import Report, Situation
from bot.heartbeat.screening import Metering, Screening
from bot.heartbeat.tasks.task import Task
from bot.heartbeat.tasks.wording import ALL_CLEAR
from bot.heartbeat.verdict import Verdict
from bot.text.fence import fenced
from bot.text.i18n import N_, _
from bot.text.markdown import shorten
from bot.text.prompts import prompt
from bot.text.size import tokens
from bot.text.storable import storable

log = logging.getLogger(__name__)

NOTHING = "NOTHING_TO_REPORT"
SILENCE = re.compile(rf"{NOTHING}|{ALL_CLEAR}", re.IGNORECASE)
"""Files written for other assistants ask for their own word, and models obey them."""

PRICED_TOKENS = 10_000
"""A prompt of ordinary size, since some prices rise for long ones."""

LONGEST_REMARK = 40
COULD_NOT_DO = N_("This task is due: {task}\nI could not do it myself. {cause}")

AgentFor = Callable[[Work], Awaitable[Agent | None]]


class Triage:
    def __init__(
        self, meter: Metering, model: SizedModel, second: SizedModel | None = None
    ) -> None:
        """With a `second` model, a small one only drops the clear noise, and that decides."""
        self._meter = meter
        self._second = second
        self._model = model
        self._system = prompt(__file__, "triage")

    async def is_small(self) -> bool:
        """Such a model cannot weigh a batch, so it is asked short questions about one item."""
        return await self._model.is_small()

    async def second_opinion(self) -> SizedModel | None:
        """The model that decides what this one cannot rule out. Another small one is no help."""
        second = self._second
        return second if second and await self.is_small() and not await second.is_small() else None

    async def budget(self) -> int:
        """Most tokens in a report."""
        return (await self._model.budget()).prompt - tokens(self._system) - 10

    async def affordable_tokens(self, work: Work, now: datetime, share: float = 1) -> float:
        """How many the model can still read within this share of the daily and monthly budgets."""
        spec = (await self.second_opinion() or self._model).model.spec
        usd = cost_of(spec, Usage(PRICED_TOKENS), now).usd
        left = await self._meter.usd_left(work, "triage", spec, share)
        return left / usd * PRICED_TOKENS if usd else math.inf

    async def judge(self, work: Work, report: Report) -> Verdict:
        """Raises `ModelError`, `Stopped` or `BadVerdict`."""
        if not await self.is_small():
            return await self._weigh(self._model, work, report)
        small, second = self._model.model.spec, await self.second_opinion()
        screening = Screening(self._meter, self._model.model, work, report)
        try:
            screened = await (screening.clear_noise() if second else screening.run())
        except Unavailable:
            if self._model.model.spec == small:
                raise
            return await self.judge(work, report)  # The fallback has taken over.
        return screened or await self._weigh(second or self._model, work, report)

    async def _weigh(self, model: SizedModel, work: Work, report: Report) -> Verdict:
        request = Request(
            self._system,
            [UserMessage(report.text)],
            schema=verdict.schema(report),
            max_output_tokens=(await model.budget()).reply,
        )
        try:
            response = await self._meter.call(work, "triage", model.model, request)
        except ContextOverflow:
            await self._model.shrink(request)
            raise
        return verdict.read(response, report, work.user.zone)


class Escalation:
    def __init__(self, agent_for: AgentFor, web_agent_for: AgentFor) -> None:
        """Both must have read-only tools, and only the second may reach the network."""
        self._agent_for, self._web_agent_for = agent_for, web_agent_for

    async def work_out(
        self, work: Work, finding: Finding, about: Sequence[str], now: datetime
    ) -> Finding:
        """If this fails, the finding is still there to go as a plain alert."""
        situation = Situation(now, work.user.zone, ())
        entries = [report.entry(situation, f"e{n}", s) for n, s in enumerate(finding.news_items, 1)]
        brief = [f"Their task: {finding.task}", f"Triage found:\n{fenced(finding.description)}"]
        answer, _problem = await _solve(self._agent_for, work, now, [*about, *brief, *entries])
        return finding if _is_silence(answer) else replace(finding, worked_out=answer)

    async def carry_out(
        self, work: Work, task: Task, about: Sequence[str], now: datetime, said: Sequence[str]
    ) -> Finding | None:
        """A scheduled task. None if it turns out to have nothing to say."""
        brief = [
            f"This scheduled task of theirs is due, so do it now: {task.text}",
            f"If it asks for a message only on a condition that is not met, answer {NOTHING}.",
        ]
        if said:
            earlier = fenced("\n".join(shorten(message, 600) for message in said))
            brief.append(f"Do not repeat your last messages. With nothing new, answer {NOTHING}.")
            brief.append(f"Your last messages for this task:\n{earlier}")
        answer, problem = await _solve(self._web_agent_for, work, now, [*about, *brief])
        if _is_silence(answer):
            return None
        return Finding(
            "escalate_to_agent",
            answer or COULD_NOT_DO.format(task=task.text, cause=problem),
            task.priority or "medium",
            task.text,
            origin=_("scheduled task"),
            worked_out=answer,
            timely=bool(task.schedule and task.schedule.has_time_of_day),
        )


def reports_failure(description: str) -> bool:
    """Whether this run of a scheduled task failed. The heartbeat's log is in English."""
    return description.startswith(COULD_NOT_DO.partition(" {")[0])


async def _solve(
    agent_for: AgentFor, work: Work, now: datetime, brief: Sequence[str]
) -> tuple[str, str]:
    """The answer, or else why there is none."""
    agent = await agent_for(work)
    if agent is None:
        return "", N_("No model is connected.")
    work.taint.read_outside_text()
    opening = f"Local time: {local_time(now, work.user.zone)}"
    task = "\n\n".join([opening, *report.language_note(work.user.language), *brief])
    try:
        answer = await agent.solve(prompt(__file__, "escalation"), task)
    except (ModelError, Stopped) as error:
        log.warning("escalation.failed user=%d cause=%s", work.user.id, type(error).__name__)
        return "", str(error)
    return storable(answer), N_("The model gave no answer.")


def _is_silence(answer: str) -> bool:
    """The word alone, or with one short remark. Anything longer may be news, and is sent."""
    rest, found = SILENCE.subn("", answer.replace("\\_", "_"))
    return bool(found) and len(rest.strip(" \n.*`")) <= LONGEST_REMARK
