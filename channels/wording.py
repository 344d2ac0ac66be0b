"""The few words of a channel's own that people read in chat. The bot has the catalogues."""

from collections.abc import Awaitable, Callable

Translator = Callable[[str, str], Awaitable[str]]
"""Is given a sender's id and some English, and gives that in the sender's language."""


def N_(message: str, /, **values: object) -> str:
    """Marks English that the bot translates where it shows it, as its own `N_` does."""
    return message.format_map(values) if values else message


async def untranslated(_sender_id: str, english: str) -> str:
    return english
