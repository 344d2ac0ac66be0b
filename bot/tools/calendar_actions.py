"""Tools that change the calendar and answer invitations."""

from datetime import date
from typing import Any, Literal

from pydantic import Field

from bot.actions.calendar.answering import ANSWERS, AnswerInvitation
from bot.actions.calendar.plans import EventPlan
from bot.actions.calendar.writing import WriteEvent
from bot.actions.references import item_named
from bot.agent.taint import Approval
from bot.agent.tool import Arguments, OwnText, Tool, ToolContext, ToolError
from bot.agent.work import Work
from bot.text.markdown import plural
from bot.tools.proposing import Proposer, explained
from storage.database import Database

OCCURRENCE = 'Of a series: its date, or "all"'


class Writing(Arguments):
    action: Literal["create", "change", "cancel"] = "create"
    event: int | str | None = Field(None, description='Its number, or an alert\'s: "#7"')
    occurrence: str = Field("", description=OCCURRENCE)
    title: str = Field("", max_length=250)
    start: str = Field("", description="Local, as 2030-01-31T15:00")
    end: str = Field("", description="For all_day, the last day")
    all_day: bool = False
    location: str | None = Field(None, max_length=250)
    description: str | None = Field(None, max_length=8000)
    attendees: list[str] = Field([], max_length=50, description="Addresses to invite")
    uninvite: list[str] = []
    calendar: str = ""


class Answering(Arguments):
    event: int | str = Field(description="An event's or mail's number, or an alert's: \"#7\"")
    answer: Literal["yes", "no", "maybe"]
    occurrence: str = Field("", description=OCCURRENCE)


def calendar_action_tools(db: Database, proposer: Proposer) -> list[Tool[Any]]:
    async def item_id(work: Work, reference: int | str) -> int:
        with explained():
            return (await db.read(item_named, work.user.id, reference)).id

    async def propose(work: Work, wanted: WriteEvent | AnswerInvitation) -> str:
        plan = await proposer.prepare(work, wanted)
        assert isinstance(plan, EventPlan)
        result = await proposer.propose(work, plan)
        # Their titles are outside text, so only the preview names them.
        if plan.clashes:
            result += f" It clashes with {plural(len(plan.clashes), 'event')}: point that out."
        if plan.concerned and not plan.reaches_others:
            result += " The attendees will not be told, as no account can send mail."
        return OwnText(result)

    async def write(given: Writing, context: ToolContext) -> str:
        if (given.action == "create") == bool(given.event):
            raise ToolError("give an event to change or cancel one, and none to create one.")
        wanted = WriteEvent(
            item_id=await item_id(context.work, given.event) if given.event else None,
            occurrence=_scope(given.occurrence),
            **given.model_dump(exclude={"event", "occurrence"}),
        )
        return await propose(context.work, wanted)

    async def reply(given: Answering, context: ToolContext) -> str:
        wanted = AnswerInvitation(
            item_id=await item_id(context.work, given.event),
            answer=ANSWERS[given.answer],
            occurrence=_scope(given.occurrence),
        )
        return await propose(context.work, wanted)

    writing = "Show the user a new, changed or cancelled event to confirm. Give only what changes."
    answering = "Show the user their answer to an invitation, to confirm."
    return [
        Tool("calendar_write", writing, Writing, write, approval=Approval.NEVER),
        Tool("calendar_reply", answering, Answering, reply, approval=Approval.NEVER),
    ]


def _scope(written: str) -> date | Literal["all"] | None:
    if written.lower() == "all":
        return "all"
    try:
        return date.fromisoformat(written[:10]) if written else None
    except ValueError:
        raise ToolError('the occurrence is a date such as 2030-01-31, or "all".') from None
