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
from bot.text.deferred import translated
from bot.text.i18n import N_, _, ngettext
from bot.text.markdown import escape, excerpt
from channels.protocol import Health
from storage.stores import heartbeats, inbox, outbox, reminders

WELCOME = N_(
    "I am Tidings. We have one conversation, wherever you write from, and I remember it.\n"
    "I also watch your mail, calendar, feeds and notes, and write first only when something "
    "matters.\n"
    'Try `/watch "invoice"` or `/remind in 20 min stretch`, or see /help.'
)
GROUP_WELCOME = N_(
    "I am Tidings. Mention me or reply to me, and I answer. I ignore everything else.\n"
    "This group has its own memory, reminders and watches, and I know nothing here from private "
    "chats.\n"
    "I answer only people whom my owner has let in. See /help."
)
ASK_ZONE = N_("What is your time zone? Tell me like this: `/timezone Berlin`")


def start(call: Invocation) -> str:
    welcome = _(GROUP_WELCOME if call.user.is_group else WELCOME)
    text = welcome if call.user.timezone else f"{welcome}\n\n{_(ASK_ZONE)}"
    return spelling.explained(text, call.chat.channel)


def status(call: Invocation) -> str:
    lines = [] if call.user.is_group else _installation_lines(call)  # Strangers read there too.
    lines += status_lines(
        heartbeat_status(call.tx, call.services.gate, call.user.id), call.user.zone
    )
    if refused := sum(bool(row.refusal) for row in outbox.of_user(call.tx, call.user.id)):
        lines.append(
            ngettext(
                "Problem: the chat service refused {count} message to you",
                "Problem: the chat service refused {count} messages to you",
                refused,
            )
        )
    return escape("\n".join(lines))


def _installation_lines(call: Invocation) -> list[str]:
    lines = [_health_line(*one) for one in call.services.channel_health().items()]
    model = call.services.settings.models.main
    return [*lines, _("Model: {model}", model=model) if model else _("Model: none connected")]


def _health_line(channel: str, health: Health) -> str:
    name, detail = channel.capitalize(), translated(health.detail)
    if health.ok:
        return _("{channel}: ok, {detail}", channel=name, detail=detail)
    return _("{channel}: not working, {detail}", channel=name, detail=detail)


def usage(call: Invocation) -> str:
    report = spending.usage(call.tx, call.user, call.services.budgets)
    return escape("\n".join(spending.usage_lines(report)))


def new(call: Invocation) -> None:
    call.enqueue(inbox.Kind.NEW)


def stop(call: Invocation) -> str:
    stopped = stop_turns(call.tx, call.user.id, call.chat.member)
    return _("Stopped.") if stopped else _("Nothing is running.")


def link(call: Invocation) -> str:
    if call.argument:  # A good code never gets this far.
        return _(codes.WRONG)
    code = codes.issue(call.tx, call.user)
    return _(
        "Within an hour, send me this code from your other account, and show nobody else: `{code}`",
        code=code,
    )


def dashboard(call: Invocation) -> str:
    base = call.services.settings.link_base
    if base is None:
        return escape(_(sign_in.OFF))
    offer = _("Sign in to your dashboard: <{link}>", link=sign_in.link(call.tx, base, call.user))
    return f"{offer}\n{translated(sign_in.TERMS)}"


def timezone(call: Invocation) -> str:
    tx, user = call.tx, call.user
    if not call.argument and not user.timezone:
        return f"{_('I am using UTC.')} {_(ASK_ZONE)}"
    if call.argument:
        zone = find_zone(call.argument)
        if zone is None:
            return _(
                "I do not know the zone “{zone}”. Try `Europe/Berlin`.",
                zone=excerpt(call.argument, 60),
            )
        time_zone.change(tx, call.services.documents, user, zone)
    quiet = holds.quiet_hours(user, heartbeats.of_user(tx, user.id))
    now = describe_moment(tx.now, user.zone)
    said = [_("Your time zone is {zone}, where it is {when}.", zone=user.timezone, when=now)]
    if quiet:
        said.append(_("Alerts wait during {hours}; change that with /quiet.", hours=quiet))
    if call.argument and reminders.coming(tx, user.id):
        said.append(_("A one-off reminder keeps its moment, not its hour: check /reminders."))
    return escape(" ".join(said))
