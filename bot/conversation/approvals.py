"""Asking the user whether a tool call may run."""

import json
from collections.abc import Mapping, Sequence

from bot.agent.links import FETCH_TOOL
from bot.agent.models.messages import ToolCall
from bot.agent.rounds import Step
from bot.delivery.post import post
from bot.delivery.questions import approve_or_deny
from bot.net.sites import site_of
from bot.text.i18n import N_, _
from bot.text.markdown import code_block, escape, reveal
from channels.messages import Button, Chat
from storage.stores import questions
from storage.transaction import Transaction

WHOLE_SITE = " site"
"""What "Always allow this site" adds to the command of Approve."""

SAME_SITE = "Not run: the user has been asked about this site. Call again once they approve."
EFFECTS = {
    "remember": N_("It would save this fact."),
    "forget": N_("It would **remove** this fact."),
    "watch": N_("It would add this task."),
    "remind": N_("It would set this reminder."),
}


def ask_approval(tx: Transaction, user_id: int, chat: Chat, call: ToolCall) -> None:
    subject = {"name": call.name, "arguments": call.arguments}
    approve, deny = approve_or_deny(tx, user_id, questions.Kind.TOOL, subject)
    text, buttons = approval_message(subject, approve, deny)
    post(tx, user_id, text, chat, buttons)


def approval_message(
    subject: Mapping[str, str], approve: Button, deny: Button
) -> tuple[str, list[Button]]:
    tool, buttons = subject["name"], [approve, deny]
    arguments = json.loads(subject["arguments"].strip() or "{}")
    question = _("May I run `{tool}`?", tool=tool)
    shown = [f"{question} {_effect(tool, arguments)}".rstrip()]
    for name, value in arguments.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        shown += [f"{escape(reveal(name))}:", code_block(reveal(text))]
    if site := site_asked_for(**subject):
        # Named apart, since a URL can be made to look as if it led elsewhere.
        shown.append(_("The site is `{site}`.", site=site))
        buttons = [approve, deny, Button(_("Always allow this site"), approve.command + WHOLE_SITE)]
    return "\n".join(shown), buttons


def ask_once_for_each_site(pending: Sequence[Step]) -> None:
    """Otherwise "Always allow this site" would leave the other questions about it open."""
    asked = set()
    for step in pending:
        if site := site_asked_for(step.call.name, step.call.arguments):
            if site in asked:
                step.finish(SAME_SITE)
            asked.add(site)


def site_asked_for(name: str, arguments: str) -> str | None:
    return site_of(json.loads(arguments)["url"]) if name == FETCH_TOOL else None


def _effect(name: str, arguments: Mapping[str, object]) -> str:
    effect = EFFECTS.get(name)
    if name == "watch" and arguments.get("remove"):
        effect = N_("It would **remove** this task.")
    return f"{_(effect)} {_('I ask because those are not quite your words.')}" if effect else ""
