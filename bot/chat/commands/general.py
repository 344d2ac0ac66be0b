"""Commands about the assistant itself and the conversation."""

from bot.agent import usage as spending
from bot.chat import codes, sign_in, spelling
from bot.chat.commands.invocation import Invocation
from bot.conversation.closing import stop_turns
from bot.heartbeat import holds, time_zone
from bot.heartbeat.status import status as heartbeat_status
from bot.heartbeat.wording import status_lines
from bot.schedule.schedule import describe_moment
from bot.schedule.zones import find_zone
from bot.text.markdown import escape, excerpt, plural
from storage.stores import heartbeats, inbox, outbox, reminders

WELCOME = """\
I am Tidings. We have one conversation, wherever you write from, and I remember it.
I also watch your mail, calendar, feeds and notes, and write first only when something matters.
Try `/watch "invoice"` or `/remind in 20 min stretch`, or see /help."""
GROUP_WELCOME = """\
I am Tidings. Mention me or reply to me, and I answer. I ignore everything else.
This group has its own memory, reminders and watches, and I know nothing here from private chats.
I answer only people whom my owner has let in. See /help."""
ASK_ZONE = "What is your time zone? Tell me like this: `/timezone Berlin`"


def start(call: Invocation) -> str:
    welcome = GROUP_WELCOME if call.user.is_group else WELCOME
    text = welcome if call.user.timezone else f"{welcome}\n\n{ASK_ZONE}"
    return spelling.explained(text, call.chat.channel)


def status(call: Invocation) -> str:
    lines = [] if call.user.is_group else _installation_lines(call)  # Strangers read there too.
    lines += status_lines(
        heartbeat_status(call.tx, call.services.gate, call.user.id), call.user.zone
    )
    if refused := sum(bool(row.refusal) for row in outbox.of_user(call.tx, call.user.id)):
        lines.append(f"Problem: the chat service refused {plural(refused, 'message')} to you")
    return escape("\n".join(lines))


def _installation_lines(call: Invocation) -> list[str]:
    lines = [
        f"{name.capitalize()}: {'ok' if health.ok else 'not working'}, {health.detail}"
        for name, health in call.services.channel_health().items()
    ]
    return [*lines, f"Model: {call.services.settings.models.main or 'none connected'}"]


def usage(call: Invocation) -> str:
    report = spending.usage(call.tx, call.user, call.services.budgets)
    return escape("\n".join(spending.usage_lines(report)))


def new(call: Invocation) -> None:
    call.enqueue(inbox.Kind.NEW)


def stop(call: Invocation) -> str:
    stopped = stop_turns(call.tx, call.user.id, call.chat.member)
    return "Stopped." if stopped else "Nothing is running."


def link(call: Invocation) -> str:
    if call.argument:  # A good code never gets this far.
        return codes.WRONG
    code = codes.issue(call.tx, call.user)
    return (
        f"Within an hour, send me this code from your other account, and show nobody else: `{code}`"
    )


def dashboard(call: Invocation) -> str:
    base = call.services.settings.link_base
    if base is None:
        return escape(sign_in.OFF)
    return f"Sign in to your dashboard: <{sign_in.link(call.tx, base, call.user)}>\n{sign_in.TERMS}"


def timezone(call: Invocation) -> str:
    tx, user = call.tx, call.user
    if not call.argument and not user.timezone:
        return f"I am using UTC. {ASK_ZONE}"
    if call.argument:
        zone = find_zone(call.argument)
        if zone is None:
            return f"I do not know the zone “{excerpt(call.argument, 60)}”. Try `Europe/Berlin`."
        time_zone.change(tx, call.services.documents, user, zone)
    quiet = holds.quiet_hours(user, heartbeats.of_user(tx, user.id))
    note = f" Alerts wait during {quiet}; change that with /quiet." if quiet else ""
    if call.argument and reminders.coming(tx, user.id):
        note += " A one-off reminder keeps its moment, not its hour: check /reminders."
    now = describe_moment(tx.now, user.zone)
    return escape(f"Your time zone is {user.timezone}, where it is {now}.{note}")
