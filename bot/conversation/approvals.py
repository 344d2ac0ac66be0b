"""Asking the user whether a tool call may run."""

import json

from bot.agent.links import FETCH_TOOL
from bot.delivery.post import approve_or_deny, post
from bot.models.protocol import ToolCall
from bot.net.sites import site_of
from bot.text.markdown import code_block, escape, reveal
from channels.messages import Button, Chat
from storage import questions
from storage.database import Transaction

WHOLE_SITE = " site"
"""What "Always allow this site" adds to the command of Approve."""


def ask_approval(tx: Transaction, user_id: int, chat: Chat, call: ToolCall) -> None:
    subject = {"name": call.name, "arguments": call.arguments}
    approve, deny = buttons = approve_or_deny(tx, user_id, questions.Kind.TOOL, subject)
    shown = [f"May I run `{call.name}`?"]
    for name, value in json.loads(call.arguments.strip() or "{}").items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        shown += [f"{escape(reveal(name))}:", code_block(reveal(text))]
    if site := site_asked_for(**subject):
        # Named apart, since a URL can be made to look as if it led elsewhere.
        shown.append(f"The site is `{site}`.")
        buttons = [approve, deny, Button("Always allow this site", approve.command + WHOLE_SITE)]
    post(tx, user_id, "\n".join(shown), chat, buttons)


def site_asked_for(name: str, arguments: str) -> str | None:
    return site_of(json.loads(arguments)["url"]) if name == FETCH_TOOL else None
