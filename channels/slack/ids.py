"""What an id of Slack's stands for."""

import re

CHANNEL_ID = "[CG][A-Z0-9]+"


def is_channel(chat_id: str) -> bool:
    """A public or private one, as against a person or a DM."""
    return bool(re.fullmatch(CHANNEL_ID, chat_id))
