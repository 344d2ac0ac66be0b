"""How a command is typed where the chat service keeps "/" for itself.

Replies are not respelt on their way out: by then, our "/tasks" cannot be told from the same
characters in a reminder, a mail or a path.
"""

KEEPS_SLASH = "slack"
HOW = (
    "Slack keeps messages that start with `/`. Wherever I name a command such as /help, "
    "type `!help` or `/tidings help`."
)


def sign(channel: str) -> str:
    return "!" if channel == KEEPS_SLASH else "/"


def explained(text: str, channel: str) -> str:
    """A message that names commands, and how to type them if that is not as written."""
    return f"{text}\n\n{HOW}" if channel == KEEPS_SLASH else text
