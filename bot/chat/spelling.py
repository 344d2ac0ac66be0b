"""How a command is typed where the chat service keeps "/" for itself.

Replies are not respelt on their way out: by then, our "/tasks" cannot be told from the same
characters in a reminder, a mail or a path.
"""

from channels.description import ChatService
from channels.registry import SERVICES


def sign(channel: str) -> str:
    return SERVICES.get(channel, ChatService).command_sign


def explained(text: str, channel: str) -> str:
    """A message that names commands, and how to type them if that is not as written."""
    hint = SERVICES.get(channel, ChatService).command_hint
    return f"{text}\n\n{hint}" if hint else text
