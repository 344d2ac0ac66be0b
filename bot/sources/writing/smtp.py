"""Submitting one mail. All that can be refused beforehand is asked before the attempt begins."""

import asyncio
import re
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from ipaddress import IPv6Address
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from bot.net.guard import NOT_PUBLIC, Guard, Refused
from bot.sources.contract import SourceError
from bot.sources.kinds.mailbox import LoginRefused
from bot.sources.kinds.trouble import connection_trouble
from bot.sources.writing.connection import NotDone
from bot.text.i18n import N_
from bot.text.markdown import shorten

if TYPE_CHECKING:
    from aiosmtplib import SMTP, SMTPResponseException

ANSWER_SECONDS, DATA_SECONDS = 30, 180
PORTS = {"tls": 465, "starttls": 587, "plain": 587}
TOO_LARGE = N_("The message is too large for the mail server: leave out an attachment.")
CAUSES = {
    "5.7.139": N_("Your organisation has switched off SMTP: ask its administrator to allow it."),
    "5.3.4": TOO_LARGE,
    "5.2.3": TOO_LARGE,
    "5.2.2": N_("A mailbox is full."),
    "4.2.2": N_("A mailbox is full."),
}

SERVER = re.compile(r"(?:(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?|\[([^\]]+)\]):(\d{1,5})", re.ASCII)

Submit = Callable[[], Awaitable[None]]


def check_server(written: str) -> None:
    if (found := SERVER.fullmatch(written)) and 0 < int(found[2]) < 2**16:
        with suppress(ValueError):
            IPv6Address(found[1] or "::")
            return
    raise SourceError("Give the SMTP server as HOST:PORT, such as smtp.example.org:465.")


@asynccontextmanager
async def session(settings: Mapping[str, str], guard: Guard | None) -> AsyncIterator["SMTP"]:
    """Once the server has taken the login."""
    with closing(await _connect(settings, guard)) as smtp:
        with _asking_about(N_("the connection")):
            await smtp.ehlo()
            if token := settings.get("access_token"):
                await smtp.auth_xoauth2(settings["username"], token)
            elif smtp.supports_extension("auth"):
                await smtp.login(settings["username"], settings.get("password", ""))
        yield smtp


@asynccontextmanager
async def submission(
    settings: Mapping[str, str],
    guard: Guard | None,
    sender: str,
    recipients: Sequence[str],
    data: bytes,
) -> AsyncIterator[Submit]:
    """Gives the last step, once the server has taken the login and every recipient."""
    from aiosmtplib import SMTPDataError

    async def submit() -> None:
        try:
            await smtp.data(data, timeout=DATA_SECONDS)
        except SMTPDataError as refusal:
            if 400 <= refusal.code < 600:
                raise _refused(N_("the message"), refusal) from None
            raise

    async with session(settings, guard) as smtp:
        await _announce(smtp, sender, recipients, len(data))
        yield submit


async def _connect(settings: Mapping[str, str], guard: Guard | None) -> "SMTP":
    from aiosmtplib import SMTP, SMTPException

    security = settings.get("security", "tls")
    address = urlsplit("//" + settings["smtp"].split("://")[-1])
    host, port = address.hostname or "", address.port or PORTS[security]
    # Many providers pair IMAP over TLS with SMTP over STARTTLS, so the usual ports decide.
    upgrades = port in (25, 587) or (port != 465 and security == "starttls")
    is_secure = security != "plain"
    try:
        tls = await asyncio.to_thread(ssl.create_default_context, cadata=settings.get("ca"))
        checked = await guard.check(host, port) if guard else [host]
        smtp = SMTP(
            hostname=host,
            sock=await asyncio.to_thread(_dial, checked, port),
            local_hostname="[127.0.0.1]",  # It goes into the mail's headers, so not our name.
            use_tls=is_secure and not upgrades,
            start_tls=is_secure and upgrades,
            tls_context=tls,
            timeout=ANSWER_SECONDS,
        )
        await smtp.connect()
    except Refused:
        raise NotDone(NOT_PUBLIC) from None
    except OSError as error:
        raise NotDone(
            N_("The SMTP server failed. {cause}", cause=connection_trouble(error))
        ) from None
    except SMTPException:
        raise NotDone(N_("The SMTP server does not offer encryption: check its port.")) from None
    return smtp


def _dial(addresses: Sequence[str], port: int) -> socket.socket:
    *others, last = addresses
    for address in others:
        try:
            return socket.create_connection((address, port), ANSWER_SECONDS)
        except OSError:
            continue
    return socket.create_connection((last, port), ANSWER_SECONDS)


async def _announce(smtp: "SMTP", sender: str, recipients: Sequence[str], size: int) -> None:
    limit = smtp.esmtp_extensions.get("size")
    if limit and limit.isdecimal() and 0 < int(limit) < size:
        raise NotDone(TOO_LARGE)
    with _asking_about(N_("the sender {address}", address=sender)):
        await smtp.mail(sender, options=[] if limit is None else [f"SIZE={size}"])
    for recipient in recipients:
        with _asking_about(N_("the recipient {address}", address=recipient)):
            await smtp.rcpt(recipient)


@contextmanager
def _asking_about(what: str) -> Iterator[None]:
    import aiosmtplib

    try:
        yield
    except aiosmtplib.SMTPAuthenticationError as refusal:
        if "5.7.139" in refusal.message:
            raise _refused(N_("the login"), refusal) from None
        raise LoginRefused(N_("The SMTP server refused the login.")) from None
    except aiosmtplib.SMTPResponseException as refusal:
        raise _refused(what, refusal) from None
    except (aiosmtplib.SMTPException, OSError):
        raise NotDone(N_("The SMTP server hung up, or takes no login that I know.")) from None


def _refused(what: str, refusal: "SMTPResponseException") -> NotDone:
    cause = next((cause for code, cause in CAUSES.items() if code in refusal.message), "")
    answer = N_(
        "It said: “{code} {answer}”", code=refusal.code, answer=shorten(refusal.message, 200)
    )
    return NotDone(
        " ".join(filter(None, [N_("The mail server refused {what}.", what=what), cause, answer]))
    )
