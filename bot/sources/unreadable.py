"""Why a file, or a part of one, was not read."""

from bot.text.i18n import N_


class Unreadable(ValueError):
    """The message names the cause, and reads well after a file's name."""


class TooHeavy(Unreadable):
    """Reading it passed a limit on time or memory, and would do so again."""


def cause_of(error: Exception) -> str:
    """Parsers raise all sorts on damaged input, with messages that may quote it."""
    if isinstance(error, MemoryError):
        raise error  # No fault of this part: it ends the child process, whose parent explains.
    if isinstance(error, Unreadable):
        return str(error)
    return N_("it is damaged, or not what its name says ({error})", error=type(error).__name__)
