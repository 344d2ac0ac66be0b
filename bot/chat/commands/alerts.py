"""/quiet, /heartbeat, and an alert's buttons."""

from collections.abc import Sequence

from bot.chat.commands.invocation import Invocation, number
from bot.delivery.open_alerts import DONE, NOT_USEFUL
from bot.heartbeat import alert_messages, alerting, holds, status, ticks, wording
from bot.schedule.schedule import describe_moment
from bot.schedule.words import UnclearTime, parse_moment
from bot.text.markdown import escape
from storage.stores import alerts, heartbeats
from storage.stores.alerts import Alert

ACTIONS_SHOWN = 10
PAGES = {"why": alert_messages.reasons, "more": alert_messages.listing}


def quiet(call: Invocation) -> str:
    try:
        if call.argument:
            holds.set_quiet_hours(call.tx, call.user, call.argument)
    except ValueError as error:
        return escape(str(error))
    heartbeat = heartbeats.of_user(call.tx, call.user.id)
    hours = holds.quiet_hours(call.user, heartbeat)
    if hours is None:
        return "Quiet hours are off. Set them like this: `/quiet 22:00-08:00`"
    high = (
        "High-priority alerts come through; `/quiet high off` holds them too."
        if heartbeat.wake_for_high
        else "`/quiet high on` lets high-priority alerts through."
    )
    return f"Alerts wait during {hours} ({escape(call.user.zone.key)}). {high}"


def heartbeat(call: Invocation) -> str:
    tx, user = call.tx, call.user
    match call.argument.lower():
        case "" | "status":
            lines = wording.status_lines(status.status(tx, call.services.gate, user.id), user.zone)
        case "actions":
            lines = wording.action_lines(status.actions(tx, user.id, ACTIONS_SHOWN), user.zone)
        case "trigger":
            ticks.request(tx, user.id)
            lines = ["Checking now. I will write if anything matters."]
        case _:
            return "Say `/heartbeat status`, `/heartbeat actions` or `/heartbeat trigger`."
    return escape("\n".join(lines))


def button(call: Invocation) -> str | None:
    verb, which, rest, *_ = [*call.argument.lower().split(maxsplit=2), "", "", ""]
    message = number(which) or 0
    if verb == "snooze" and which and not message:  # No number is given, so it is the last alert.
        message, rest = alerts.last_message(call.tx, call.user.id) or 0, f"{which} {rest}".strip()
    group = alerts.in_message(call.tx, call.user.id, message)
    if not group or verb not in (*PAGES, "snooze", DONE, NOT_USEFUL):
        return "There is no such alert."
    if verb in PAGES:
        call.say(*PAGES[verb](group, message, number(rest) or 0))
        return None
    call.settled = True
    if verb == "snooze":
        return _snooze(call, group, message, rest)
    alerting.acknowledge(call.tx, group, verb)
    if verb == DONE:
        return "Done."
    return "Noted: the triage model will hear of it. To stop a rule's alerts, change it in /tasks."


def _snooze(call: Invocation, group: Sequence[Alert], message: int, when: str) -> str:
    tx, user = call.tx, call.user
    try:
        wanted = parse_moment(when, tx.now, user.zone) if when else None
    except UnclearTime as error:
        return escape(str(error))
    until = describe_moment(alerting.snooze(tx, user, group, wanted), user.zone)
    other = "" if when else f" For another time: `/alert snooze {message} tomorrow 9am`"
    return f"Snoozed until {until}.{other}"
