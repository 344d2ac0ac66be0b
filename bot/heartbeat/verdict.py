"""The triage model's answer, checked against the report that it was given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from typing import Any, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ValidationError, model_validator

from bot.agent.models.json_answer import read_json_object, record
from bot.agent.models.messages import JsonSchema
from bot.agent.models.protocol import Response
from bot.heartbeat.faithfulness import faithful
from bot.heartbeat.finding import ActionType, DueDate, Finding
from bot.heartbeat.report import Report
from bot.heartbeat.tasks.task import Priority
from bot.text.i18n import N_
from bot.text.storable import storable
from storage.stores.evidence import SENT

Decision = Literal["noop", "act", "escalate"]
LONGEST_DESCRIPTION = 2000


class BadVerdict(Exception):
    def __init__(self) -> None:
        super().__init__(
            N_(
                "The triage model's answer was not a valid verdict; `tidings heartbeat eval` "
                "shows whether it is up to the job."
            )
        )


class _Tolerant(BaseModel):
    """Where no schema is enforced, models slip in ways that leave no doubt of their meaning."""

    @model_validator(mode="before")
    @classmethod
    def _tidied(cls, written: object) -> object:
        if not isinstance(written, dict):
            return written
        fields = {name: value for name, value in written.items() if value is not None}
        for name in fields.keys() & {"decision", "type", "priority"}:
            fields[name] = str(fields[name]).strip().lower()
        if isinstance(fields.get("evidence"), str):
            fields["evidence"] = fields["evidence"].split(",")
        return fields


class _Action(_Tolerant):
    type: ActionType
    description: str
    priority: Priority = "medium"
    task: str
    evidence: list[str]
    recheck_at: str | None = None
    due: str | None = None
    settles: list[str] | str = []


class _Answer(_Tolerant):
    decision: Decision
    reason: str = ""
    actions: list[_Action] = []


@dataclass(frozen=True)
class Verdict:
    reason: str
    findings: list[Finding]
    is_screened: bool = False
    """It is about one item, and code has worded the reason."""


def schema(report: Report) -> JsonSchema:
    """Where it is enforced, the model can cite only the report's labels, and cannot ramble."""

    def one_of(choices: Any) -> dict[str, Any]:
        return {"type": "string", "enum": list(choices)}

    def text(longest: int) -> dict[str, Any]:
        return {"type": "string", "minLength": 1, "maxLength": longest}

    def array(items: dict[str, Any], fewest: int) -> dict[str, Any]:
        return {
            "type": "array",
            "items": items,
            "minItems": fewest,
            "maxItems": len(report.evidence),
        }

    settles = {"settles": {"type": "array", "items": one_of(report.deadlines)}}
    # A model decides as it writes, so what is to be weighed comes before what follows from it.
    action = record(
        evidence=array(one_of(report.evidence), 1),
        description=text(400),
        task=one_of(report.tasks),
        type=one_of(get_args(ActionType)),
        priority=one_of(get_args(Priority)),
        due={"type": "string", "maxLength": 32},
        recheck_at={"type": "string", "maxLength": 32},
        **(settles if report.deadlines else {}),
    )
    return record(reason=text(400), decision=one_of(get_args(Decision)), actions=array(action, 0))


def read(response: Response, report: Report, zone: ZoneInfo) -> Verdict:
    # Some models answer with a tool call, though they were offered none.
    texts = [response.message.text, *(call.arguments for call in response.message.calls)]
    written = None if response.cut_off else next(filter(None, map(read_json_object, texts)), None)
    try:
        answer = _Answer.model_validate(written)
    except ValidationError:
        raise BadVerdict from None
    actions = answer.actions
    if answer.decision == "noop":
        actions = [action for action in actions if action.type == "store_memory"]
    elif not actions:
        raise BadVerdict
    elif answer.decision == "escalate" and all(a.type != "escalate_to_agent" for a in actions):
        for action in actions:
            action.type = "escalate_to_agent" if action.type == "notify" else action.type
    findings = [_finding(action, report, zone) for action in actions]
    return Verdict(storable(answer.reason)[:LONGEST_DESCRIPTION], _once_each(findings))


def joined(verdicts: Sequence[Verdict]) -> Verdict:
    """Merge several verdicts on the same evidence into one."""
    reason = " ".join(dict.fromkeys(verdict.reason for verdict in verdicts))
    findings = _once_each([finding for verdict in verdicts for finding in verdict.findings])
    return Verdict(reason, findings, all(verdict.is_screened for verdict in verdicts))


def _finding(action: _Action, report: Report, zone: ZoneInfo) -> Finding:
    try:
        task = report.tasks[_label(action.task)]
        cited = [report.evidence[label] for label in dict.fromkeys(map(_label, action.evidence))]
    except KeyError:
        raise BadVerdict from None
    description = storable(action.description).strip()[:LONGEST_DESCRIPTION]
    if not cited or not description:
        raise BadVerdict
    known = [task.text, report.situation.person.name, report.situation.person.facts]
    description = faithful(description, cited, "\n".join([*known, *report.situation.events]))
    priority = task.priority or action.priority
    settles = [action.settles] if isinstance(action.settles, str) else action.settles
    return Finding(
        # What the user has sent is read only for its due dates.
        "store_memory" if all(one.only_task == SENT for one in cited) else action.type,
        description,
        priority,
        task.text,
        cited,
        recheck_at=_moment(action.recheck_at, zone),
        due=_due_date(action.due, zone),
        settles=[report.deadlines[one] for one in map(_label, settles) if one in report.deadlines],
    )


def _due_date(text: str | None, zone: ZoneInfo) -> DueDate | None:
    if (moment := _moment(text, zone)) is None or not 2000 < moment.year < 2200:
        return None
    if moment.time() in (time(), time(23, 59), time(23, 59, 59)):
        return DueDate.on(moment.date(), zone)
    return DueDate(moment, all_day=False)


def _once_each(findings: list[Finding]) -> list[Finding]:
    """Drop a message about nothing but evidence that another message covers."""
    kept, told = [], set[int]()
    for finding in sorted(findings, key=lambda finding: finding.type != "escalate_to_agent"):
        cited = {news_item.evidence_id for news_item in finding.news_items}
        if finding.type == "store_memory":
            kept.append(finding)
        elif not cited <= told:
            kept.append(finding)
            told |= cited
        elif finding.due:  # One mail may name two dates.
            kept.append(replace(finding, type="store_memory"))
    return kept


def _label(cited: str) -> str:
    return cited.strip(" []").lower()


def _moment(text: str | None, zone: ZoneInfo) -> datetime | None:
    """A recheck is optional, so one that we cannot read does not spoil the verdict."""
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)
