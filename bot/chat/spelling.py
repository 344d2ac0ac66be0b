"""Explaining how a command is typed where the chat service keeps "/" for itself.

Our own sentences are respelt as they are translated, before any other text is put into them. A
model's answer is not, as its "/tasks" cannot be told from the same characters in a mail or a path.
"""

from bot.text.i18n import _, speaking, spoken
from channels.description import ChatService
from channels.registry import SERVICES


def explained(text: str, channel: str) -> str:
    """A message that names commands, and how to type them if that is not as written."""
    hint = SERVICES.get(channel, ChatService).command_hint
    with speaking(spoken()):  # The hint is about the slash, and so keeps it.
        return f"{text}\n\n{_(hint)}" if hint else text
