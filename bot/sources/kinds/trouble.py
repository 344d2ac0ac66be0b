"""Failures in words that name no host, since a model will read them."""

import socket
import ssl
from collections.abc import Sequence
from dataclasses import replace

from bot.net.fetch import FetchError, explanation
from bot.sources.contract import Batch, Poll, SourceError
from bot.sources.unreadable import cause_of
from bot.text.i18n import N_

ALL_REFUSED = "all-refused"
"""The cursor's entry for that trouble, or "" for none. It lasts until the download changes."""

CAUSES = (
    (ssl.SSLCertVerificationError, N_("Its certificate is not trusted: check the address.")),
    (ssl.SSLError, N_("It does not speak TLS on that port: check the port and the security.")),
    (socket.gaierror, N_("Its address was not found: check the spelling and the network.")),
    (TimeoutError, N_("It did not answer in time: check that the server is up.")),
    (OSError, N_("The server cannot be reached: check that it is up, and the address and port.")),
)


def connection_trouble(error: OSError) -> SourceError:
    return SourceError(explanation(error, CAUSES))


def fetch_trouble(error: FetchError) -> SourceError:
    return SourceError(
        N_("{cause}: check the address and the server.", cause=str(error).rstrip("."))
    )


def status_trouble(status: int) -> SourceError:
    if status in (401, 403):
        fix = N_("add the source again with a valid password or link")
    elif status in (404, 410):
        fix = N_("add the source again with its new address")
    else:
        fix = N_("it will be tried again")
    return SourceError(
        N_("The server answered with status {status}: {fix}.", status=status, fix=fix)
    )


def unreadable(error: Exception) -> SourceError:
    return SourceError(
        N_("The answer cannot be read, as {cause}: check the address.", cause=cause_of(error))
    )


def all_refused(first_cause: str) -> str:
    return N_("None of its entries can be read. The first: {cause}.", cause=first_cause)


def checked_for_items(batch: Batch, count: int, causes: Sequence[str] = ()) -> Batch:
    """A whole calendar or feed, which fails if it has entries and `count`, those read, is none.

    `causes` are of the entries that failed later than the batch's own failures.
    """
    causes = [*(failure.cause for failure in batch.failures), *causes]
    trouble = all_refused(causes[0]) if causes and not count else ""
    return replace(batch, trouble=trouble, cursor={**batch.cursor, ALL_REFUSED: trouble})


def was_checked(poll: Poll) -> bool:
    """If not, its cursor is from before `checked_for_items`, and it must be read once more."""
    return ALL_REFUSED in poll.cursor


def as_before(poll: Poll) -> list[Batch]:
    """What a download that has not changed yields."""
    return [Batch(trouble=trouble)] if (trouble := poll.cursor.get(ALL_REFUSED)) else []
