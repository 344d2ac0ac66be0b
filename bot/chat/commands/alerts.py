"""/quiet, /heartbeat, and an alert's buttons."""

from collections.abc import Sequence

from bot.chat.commands.invocation import Invocation, number
from bot.delivery.open_alerts import DONE, NOT_USEFUL, command
from bot.heartbeat import (
    alert_messages,
    alerting,
    feedback,
    holds,
    status,
    task_list,
    ticks,
    wording,
)
from bot.heartbeat.task_changes import NotChanged, TaskEditor
from bot.memory.documents import marks
from bot.schedule.schedule import describe_moment
from bot.schedule.words import UnclearTime, parse_moment
from bot.text.deferred import translated
from bot.text.i18n import N_, _
from bot.text.markdown import escape, shorten
from channels.messages import Button
from storage.stores import alerts, heartbeats
from storage.stores.alerts import Alert
from storage.stores.memory import items

ACTIONS_SHOWN, ITEMS_EXPLAINED = 10, 5
HOW_TO_ASK = N_(
    "Say `/heartbeat status`, `/heartbeat actions` or `/heartbeat trigger`. `/heartbeat why` and "
    "a sender or a subject says why an item gave no alert."
)
PAGES = {"why": alert_messages.reasons, "more": alert_messages.listing}


def quiet(call: Invocation) -> str:
    try:
        if call.argument:
            holds.set_quiet_hours(call.tx, call.user, call.argument)
    except ValueError as error:
        return escape(translated(error))
    heartbeat = heartbeats.of_user(call.tx, call.user.id)
    hours = holds.quiet_hours(call.user, heartbeat)
    if hours is None:
        return _("Quiet hours are off. Set them like this: `/quiet 22:00-08:00`")
    high = (
        _("High-priority alerts come through; `/quiet high off` holds them too.")
        if heartbeat.wake_for_high
        else _("`/quiet high on` lets high-priority alerts through.")
    )
    wait = _("Alerts wait during {hours} ({zone}).", hours=hours, zone=escape(call.user.zone.key))
    return f"{wait} {high}"


def heartbeat(call: Invocation) -> str | None:
    tx, user = call.tx, call.user
    verb, _space, rest = call.argument.partition(" ")
    match verb.lower():
        case "why":
            return _why_not(call, rest.strip())
        case "missed" if item := items.get(tx, user.id, number(rest) or 0):
            tasks = task_list.current(tx, call.services.documents, user)
            lines = [feedback.missed(tx, user, tasks, item)]
        case "" | "status" if not rest:
            lines = wording.status_lines(status.status(tx, call.services.gate, user.id), user.zone)
        case "actions" if not rest:
            lines = wording.action_lines(status.actions(tx, user.id, ACTIONS_SHOWN), user.zone)
        case "trigger" if not rest:
            ticks.request(tx, user.id)
            lines = [_("Checking now. I will write if anything matters.")]
        case _:
            return _(HOW_TO_ASK)
    return escape("\n".join(lines))


def button(call: Invocation) -> str | None:
    verb, which, rest = [*call.argument.lower().split(maxsplit=2), "", "", ""][:3]
    message = number(which) or 0
    if verb == "snooze" and which and not message:  # No number is given, so it is the last alert.
        message, rest = alerts.last_message(call.tx, call.user.id) or 0, f"{which} {rest}".strip()
    group = call.alerts_named(message)
    if not group or verb not in (*PAGES, "snooze", "mute", DONE, NOT_USEFUL):
        return call.refuse(_("There is no such alert."))
    if verb in PAGES:
        call.say(*PAGES[verb](group, message, number(rest) or 0))
        return None
    call.settled = True
    if verb == "snooze":
        return _snooze(call, group, message, rest)
    if verb == "mute":
        return _mute(call, group)
    alerting.acknowledge(call.tx, group, verb)
    if verb == DONE:
        return _("Done.")
    if address := feedback.sender_to_mute(call.tx, call.user.id, group):
        offer = _(
            "Noted. Shall I pass over all mail from {address}? That is free.",
            address=escape(address),
        )
        call.say(offer, [Button(_("Mute this sender"), command("mute", message))])
        return None
    return _(
        "Noted: the triage model will hear of it. To stop a rule's alerts, change it in /tasks."
    )


def _snooze(call: Invocation, group: Sequence[Alert], message: int, when: str) -> str:
    tx, user = call.tx, call.user
    try:
        wanted = parse_moment(when, tx.now, user.zone) if when else None
    except UnclearTime as error:
        call.settled = False
        return call.refuse(escape(translated(error)))
    # What has been dealt with since a digest went out does not come back with the rest.
    group = [alert for alert in group if alert.feedback is None] or group
    until = describe_moment(alerting.snooze(tx, user, group, wanted), user.zone)
    snoozed = _("Snoozed until {when}.", when=until)
    other = _("For another time: `/alert snooze {number} tomorrow 9am`", number=message)
    return snoozed if when else f"{snoozed} {other}"


def _mute(call: Invocation, group: Sequence[Alert]) -> str:
    if (address := feedback.sender_to_mute(call.tx, call.user.id, group)) is None:
        return _(
            "That offer no longer stands. `/watch stop telling me about` and an address does it."
        )
    editor = TaskEditor(call.tx, call.services.documents, call.user)
    try:
        editor.add(f"Stop telling me about {address}")
    except NotChanged as error:
        return escape(translated(error))
    marks.mark(call.tx, call.user.id, editor.change.added)  # Its owner chose the address.
    return _(
        "I now pass over mail from {address}. Remove that line in /tasks to undo it.",
        address=escape(address),
    )


def _why_not(call: Invocation, words: str) -> str | None:
    tx, user = call.tx, call.user
    if not (found := feedback.recent_items(tx, user.id, words, ITEMS_EXPLAINED)):
        days = feedback.RECENT.days
        if words:
            return _("Nothing of the last {days} days has that in its sender or title.", days=days)
        return _("Nothing of the last {days} days was passed over.", days=days)
    tasks, lines, buttons = task_list.current(tx, call.services.documents, user), [], []
    for place, item in enumerate(found, start=1):
        name = " · ".join(filter(None, [shorten(item.author, 60), shorten(item.title, 80)]))
        name = name or shorten(items.text_of(tx, item), 80)
        lines.append(
            f"**{place}.** {escape(name)}\n↳ {escape(feedback.why_not(tx, user, tasks, item))}"
        )
        if not feedback.alerted(tx, item):
            buttons.append(
                Button(_("{number} mattered", number=place), f"/heartbeat missed {item.id}")
            )
    call.say("\n".join(lines), buttons)
    return None
