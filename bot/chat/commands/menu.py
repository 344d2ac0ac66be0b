"""Every command, and its line in /help."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from bot.chat import groups, spelling
from bot.chat.commands import (
    actions,
    addresses,
    alerts,
    answers,
    day,
    general,
    language,
    memory,
    reminders,
    rsvp,
    sites,
    tasks,
)
from bot.chat.commands.invocation import Invocation
from bot.delivery.audience import command_sign
from bot.text.i18n import N_, _
from bot.text.markdown import escape

# A path such as /etc/hosts is not a command.
COMMAND = re.compile(r"/([A-Za-z][A-Za-z0-9_-]{0,31})(?:\s+(.*))?", re.DOTALL)


@dataclass(frozen=True)
class Command:
    run: Callable[[Invocation], str | None]
    """Gives the answer, unless it has said it itself."""

    help: str | None = None
    """None for a command that only buttons send."""

    is_private: bool = False
    """It hands out a secret or acts in one person's name, so it never runs in a group."""


def split_command(text: str) -> tuple[str, str] | None:
    match = COMMAND.fullmatch(text)
    return (match[1].lower(), (match[2] or "").strip()) if match else None


def run_command(name: str, call: Invocation) -> None:
    """The one way to run a command, whether it comes from chat or from the dashboard."""
    answer: str | None
    if name not in COMMANDS:
        answer = _(
            "I do not know the command `{command}`. See /help.",
            command=f"{command_sign(call.chat.channel)}{name}",
        )
    elif COMMANDS[name].is_private and call.user.is_group:
        answer = call.refuse(_(groups.PRIVATE_ONLY))
    else:
        answer = COMMANDS[name].run(call)
    if answer:
        call.say(answer)


def described() -> dict[str, str]:
    """The commands that people type."""
    return {name: _(command.help) for name, command in COMMANDS.items() if command.help}


def _help(call: Invocation) -> str:
    sign = command_sign(call.chat.channel)
    lines = (
        f"{sign}{name} – {escape(words)}"
        for name, words in described().items()
        if not (call.user.is_group and COMMANDS[name].is_private)
    )
    return spelling.explained("\n".join(lines), call.chat.channel)


COMMANDS: dict[str, Command] = {
    "start": Command(general.start),
    "watch": Command(tasks.watch, N_('watch for something, such as "invoice" or from:ada')),
    "tasks": Command(tasks.tasks, N_("list or remove what I watch for")),
    "today": Command(day.today, N_("your day: events, clashes, what is due and who waits")),
    "waiting": Command(day.waiting, N_("who owes you a reply, and whom you owe one")),
    "expect": Command(
        tasks.expect, N_("tell me if it does not come, such as: from:dana by Thursday")
    ),
    "pause": Command(tasks.pause, N_("hold all alerts, such as: until Monday, or off")),
    "reply": Command(
        actions.reply, N_("answer an alert's mail, such as: 7 Tuesday works"), is_private=True
    ),
    "replyall": Command(actions.reply_all, N_("the same, to everyone on it"), is_private=True),
    "archive": Command(actions.archive, N_("archive an alert's mail"), is_private=True),
    "unsubscribe": Command(
        actions.unsubscribe, N_("leave the mailing that an alert is about"), is_private=True
    ),
    "rsvp": Command(
        rsvp.rsvp, N_("answer an alert's invitation, such as: 7 yes, no or maybe"), is_private=True
    ),
    "actions": Command(actions.record, N_("what I have done in your name"), is_private=True),
    "remind": Command(reminders.remind, N_("set a reminder, such as: in 20 min call Sam")),
    "reminders": Command(reminders.reminders, N_("list or cancel reminders")),
    "search": Command(memory.search, N_("search everything I know of yours")),
    "memory": Command(memory.show, N_("show the facts that I keep in mind")),
    "undo": Command(memory.undo, N_("take back the last change to those facts")),
    "forget": Command(memory.forget, N_("erase some words everywhere")),
    "new": Command(general.new, N_("start afresh, keeping the past in memory")),
    "stop": Command(general.stop, N_("interrupt what I am doing")),
    "sites": Command(sites.sites, N_("list or remove the sites that I read without asking")),
    "addresses": Command(addresses.addresses, N_("list or change which mail addresses are yours")),
    "quiet": Command(alerts.quiet, N_("set quiet hours, such as 22:00-08:00, or off")),
    "timezone": Command(general.timezone, N_("set your time zone")),
    "language": Command(language.language, N_("choose the language of my own words")),
    "heartbeat": Command(alerts.heartbeat, N_("its status, actions, why not, or trigger a tick")),
    "usage": Command(general.usage, N_("what you have spent")),
    "status": Command(general.status, N_("whether everything is working")),
    "link": Command(general.link, N_("join another of your accounts to this one"), is_private=True),
    "dashboard": Command(
        general.dashboard, N_("get a link to your pages on the web"), is_private=True
    ),
    "help": Command(_help, N_("this list")),
    "show": Command(day.show),
    "approve": Command(answers.approve),
    "deny": Command(answers.deny),
    "action": Command(actions.button, is_private=True),
    "alert": Command(alerts.button),
}
