"""What the first page lists, each thing with the buttons that chat gives it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from bot.actions import kinds, lifecycle, plan
from bot.conversation.approvals import approval_message
from bot.heartbeat.checks import brief, clashes, open_loops
from bot.heartbeat.holds import Holds
from bot.heartbeat.task_list import Tasks
from bot.schedule.schedule import describe_day
from bot.service.web.dashboard.commands import QUESTIONS
from bot.service.web.dashboard.paging import Paging
from bot.service.web.dashboard.visit import Visit
from bot.text.markdown import code_block, reveal
from channels.messages import Button
from storage.stores import actions, alerts, codes, events, questions, sources
from storage.stores.actions import Action, State
from storage.stores.alerts import Alert
from storage.stores.events import DECLINED
from storage.stores.memory import items
from storage.stores.questions import Kind, Question
from storage.stores.users import User
from storage.transaction import Transaction

T = TypeVar("T")

NO_ALERT = 0
"""In a button's command, the place of the number of an alert that its item has yet to get."""

SHORT_PAGE = 10
ATTEMPTS_COMPARED = 50
EARLIER_ATTEMPT = {
    State.FAILED: "This was tried, and was not done.",
    State.UNKNOWN: "This was tried, and may have gone through. Trying again may do it twice.",
}


@dataclass(frozen=True)
class Preview:
    markdown: str
    buttons: Sequence[Button]
    expires_at: datetime
    warning: str = ""
    editable_text: str | None = None
    edit_command: str = ""


@dataclass(frozen=True)
class Listed:
    """One page of a list. Each row is a thing and its buttons, or whatever else it needs."""

    paging: Paging
    rows: Sequence[Any]


def gather(tx: Transaction, visit: Visit, tasks: Tasks) -> dict[str, Any]:
    user, midnight = visit.user, brief.next_midnight(tx.now, visit.user.zone)
    until = brief.next_midnight(midnight, user.zone)
    agenda = [one for one in events.between(tx, user.id, tx.now, until) if one.answer != DECLINED]
    loops, expected = open_loops.find(tx, user.id), list(brief.expected_items(tx, user, tasks))
    expected_ids = {line.item_id for line in expected}
    awaited = [one for one in loops.awaited if one.message.id not in expected_ids]

    def listed(field: str, everything: Sequence[T], item_id: Callable[[T], int | None]) -> Listed:
        paging = visit.paging(len(everything), field, SHORT_PAGE)
        ids = ((one, item_id(one)) for one in paging.of(everything))
        return Listed(paging, [(one, its, _buttons(tx, user, its)) for one, its in ids])

    return {
        "date": describe_day(tx.now, user.zone),
        "midnight": midnight,
        "paused_until": Holds(tx, user).paused_until(tx.now),
        "has_sources": bool(sources.of_user(tx, user.id)),
        "doubts": brief.doubts(tx, user),
        "strangers": len(codes.waiting_strangers(tx)) if user.is_owner else 0,
        "previews": _previews(tx, visit),
        "under_way": actions.in_state(tx, user.id, *actions.UNDER_WAY),
        "alerts": _alerts(tx, visit, tasks, "page", is_held=False),
        "held": _alerts(tx, visit, tasks, "held", is_held=True),
        "open_ids": " ".join(map(str, alerts.unanswered_ids(tx, user.id))),
        "agenda": listed("agenda", agenda, lambda event: event.item_id),
        "clashing": {event.id for pair in clashes.among(agenda) for event in pair},
        "due": listed("due", list(brief.due(tx, user, midnight)), lambda line: line.item_id),
        "owed": listed("owed", loops.owed, lambda loop: loop.message.id),
        "awaited": listed("awaited", awaited, lambda loop: loop.message.id),
        "expected": listed("expected", expected, lambda line: line.item_id),
        "threads_read": None if loops.is_whole else open_loops.MOST_THREADS,
        "no_alert": NO_ALERT,
    }


def _buttons(tx: Transaction, user: User, item_id: int | None) -> list[Button]:
    item = items.get(tx, user.id, item_id) if item_id else None
    return (kinds.for_item(tx, item, NO_ALERT) or []) if item else []


def _alerts(tx: Transaction, visit: Visit, tasks: Tasks, field: str, *, is_held: bool) -> Listed:
    user_id, rules = visit.user.id, {task.text: task.rule for task in tasks.listed.lines}
    paging = visit.paging(alerts.count_unanswered(tx, user_id, is_held=is_held), field)

    def row(alert: Alert) -> tuple[Any, ...]:
        terms = rule.terms() if (rule := rules.get(alert.task)) else []
        words = " ".join(term.value for term in terms if term.field is None)
        cited = alerts.items_of(tx, user_id, alert.id)
        return alert, cited, words, kinds.for_alert(tx, user_id, alert.id) or []

    found = alerts.unanswered(tx, user_id, is_held=is_held, limit=paging.size, offset=paging.offset)
    return Listed(paging, [row(alert) for alert in found])


def _previews(tx: Transaction, visit: Visit) -> Listed:
    """The newest first, since that is the one that was just asked for."""
    user = visit.user
    proposed = [
        one for one in actions.in_state(tx, user.id, State.PROPOSED) if one.expires_at > tx.now
    ]
    asked = questions.still_open(tx, user.id, QUESTIONS)
    waiting: list[Action | Question] = [*reversed(proposed), *reversed(asked)]
    paging = visit.paging(len(waiting), "previews", SHORT_PAGE)
    shown = paging.of(waiting)
    attempts = actions.latest_approved(tx, user.id, ATTEMPTS_COMPARED) if proposed else ()
    return Listed(
        paging,
        [
            _of_action(tx, user, one, attempts) if isinstance(one, Action) else _of_question(one)
            for one in shown
        ],
    )


def _of_action(tx: Transaction, user: User, action: Action, attempts: Sequence[Action]) -> Preview:
    """Made from the stored plan, whose seal each button carries."""
    stored: plan.Plan = plan.load(action.content)
    verb, warning = stored.verb, ""
    for earlier in reversed(attempts):
        if earlier.content == action.content and earlier.state in EARLIER_ATTEMPT:
            verb, warning = (
                f"{stored.verb} again",
                f"{EARLIER_ATTEMPT[earlier.state]} {earlier.outcome}",
            )
            if earlier.state == State.UNKNOWN:
                break
    return Preview(
        stored.preview(tx, user),
        lifecycle.buttons(action, stored, verb),
        action.expires_at,
        warning,
        lifecycle.editable_text(tx, action, stored),
        action.command(lifecycle.EDIT),
    )


def _of_question(question: Question) -> Preview:
    def answers(yes: str, no: str) -> list[Button]:
        return [Button(yes, f"/approve {question.id}"), Button(no, f"/deny {question.id}")]

    subject = question.subject
    if question.kind == Kind.TOOL:
        text, buttons = approval_message(subject, *answers("Approve", "Deny"))
    elif question.kind == Kind.FORGET:
        text = "Erase every sentence with these words? This cannot be undone.\n"
        text, buttons = text + code_block(reveal(subject["text"])), answers("Erase", "Cancel")
    else:
        text = "These facts look out of date. Remove them?\n"
        text, buttons = text + code_block("\n".join(subject["removed"])), answers("Remove", "Keep")
    return Preview(text, buttons, question.expires_at)
