"""Network failures in words that name no host, since a model will read them."""

import socket
import ssl

from bot.net.fetch import FetchError, explanation
from bot.sources.contract import SourceError
from bot.sources.unreadable import cause_of

CAUSES = (
    (ssl.SSLCertVerificationError, "Its certificate is not trusted: check the address."),
    (ssl.SSLError, "It does not speak TLS on that port: check the port and the security."),
    (socket.gaierror, "Its address was not found: check the spelling and the network."),
    (TimeoutError, "It did not answer in time: check that the server is up."),
    (OSError, "The server cannot be reached: check that it is up, and the address and port."),
)


def connection_trouble(error: OSError) -> SourceError:
    return SourceError(explanation(error, CAUSES))


def fetch_trouble(error: FetchError) -> SourceError:
    return SourceError(f"{str(error).rstrip('.')}: check the address and the server.")


def status_trouble(status: int) -> SourceError:
    if status in (401, 403):
        fix = "add the source again with a valid password or link"
    elif status in (404, 410):
        fix = "add the source again with its new address"
    else:
        fix = "it will be tried again"
    return SourceError(f"The server answered with status {status}: {fix}.")


def unreadable(error: Exception) -> SourceError:
    return SourceError(f"The answer cannot be read, as {cause_of(error)}: check the address.")
