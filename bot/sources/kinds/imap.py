"""A mailbox: INBOX is watched, and Sent is remembered."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass
from datetime import timedelta
from email.utils import parseaddr
from imaplib import IMAP4

from bot.memory.item import Item
from bot.net.guard import NOT_PUBLIC, Refused
from bot.sources.contract import Batch, Poll, SourceError
from bot.sources.kinds.form import PASSWORD, USERNAME, Field, Form
from bot.sources.kinds.mailbox import Envelope, Mailbox
from bot.sources.kinds.trouble import connection_trouble
from bot.sources.readers.base import MB, Failure
from bot.sources.readers.mail import mail_item
from bot.sources.threads import in_thread
from bot.sources.unreadable import Unreadable

INBOX = "INBOX"
BACKLOG = timedelta(days=90)
MAILS_AT_ONCE = 20
BYTES_AT_ONCE = 10 * MB
SECONDS_AT_ONCE = 5
WITHOUT_IDLE_SECONDS = 60
LATE_DELIVERY = timedelta(hours=48)


@dataclass
class Position:
    """How far one folder has been read."""

    validity: str
    top: int
    """New mail has a UID above this."""

    backlog: int
    """The backlog is read from this UID downwards. 0 once it is done."""

    began: float
    """When, by the server's clock, the newest mail of the very first sync had arrived."""

    renumbered: bool = False
    """The server gave out new UIDs, so this backlog may hold news."""


@dataclass(frozen=True)
class Download:
    """Some mails of one folder, and the cursor once they are stored."""

    folder: str
    mails: list[tuple[Envelope, bytes]]
    news_from: float | None
    cursor: dict[str, str]


class Imap:
    name = "imap"
    source_kind = "email"
    every = timedelta(minutes=5)
    form = Form(
        "Mailbox (IMAP)",
        "A mailbox",
        (Field("address", "Its IMAP server, such as imap.gmail.com"), USERNAME, PASSWORD),
        obeys_guard=True,
    )

    async def poll(self, poll: Poll) -> AsyncGenerator[Batch, None]:
        async with _logged_in(poll) as mailbox:
            downloads = Sync(mailbox, poll).downloads()
            while download := await in_thread(next, downloads, None):
                async for batch in _parsed(download, poll):
                    yield batch

    async def wait(self, poll: Poll) -> None:
        position = Position(**json.loads(poll.cursor[INBOX]))
        async with _logged_in(poll) as mailbox:
            if await in_thread(mailbox.offers_idle):
                if await in_thread(mailbox.examine, INBOX) == position.validity:
                    await in_thread(mailbox.idle_until_mail, position.top)
                return
        await asyncio.sleep(WITHOUT_IDLE_SECONDS)


@asynccontextmanager
async def _logged_in(poll: Poll) -> AsyncIterator[Mailbox]:
    mailbox = Mailbox(poll.settings)
    try:
        checked = await poll.guard.check(mailbox.host, mailbox.port) if poll.guard else None
        await in_thread(mailbox.log_in, checked or [mailbox.host])
        yield mailbox
    except Refused:
        raise SourceError(NOT_PUBLIC) from None
    except OSError as error:
        raise connection_trouble(error) from None
    except IMAP4.error:
        raise SourceError(
            "The mail server hung up or refused a request: "
            "if this lasts, check the port and the security setting."
        ) from None
    finally:
        mailbox.hang_up()


class Sync:
    """One poll's way through the folders. It blocks."""

    def __init__(self, mailbox: Mailbox, poll: Poll) -> None:
        self._mailbox = mailbox
        self._poll = poll
        self._positions = {name: Position(**json.loads(it)) for name, it in poll.cursor.items()}

    def downloads(self) -> Iterator[Download]:
        folders = [INBOX, *filter(None, [self._mailbox.sent_folder()])]
        for folder in folders:
            yield from self._new_mail(folder)
        for folder in folders:
            while self._positions[folder].backlog:
                yield self._some_backlog(folder)
                yield from self._new_mail(INBOX)

    def _new_mail(self, folder: str) -> Iterator[Download]:
        validity, position = self._mailbox.examine(folder), self._positions.get(folder)
        if position is None or position.validity != validity:
            last = self._mailbox.last()
            top, began = (last.uid, last.arrived_at.timestamp()) if last else (0, 0)
            began = position.began if position else began
            position = Position(validity, top, top, began, renumbered=position is not None)
            self._positions[folder] = position
            yield self._download(folder, [], None)
        # Old mail that is moved back into the inbox gets a new UID, but is no news.
        news_from = position.began - LATE_DELIVERY.total_seconds()
        uids = self._mailbox.uids_above(position.top)
        while uids:
            envelopes, position.top = self._next_few(uids)
            uids = [uid for uid in uids if uid > position.top]
            yield self._download(folder, envelopes, news_from)

    def _some_backlog(self, folder: str) -> Download:
        position = self._positions[folder]
        if self._mailbox.examine(folder) != position.validity:
            raise SourceError("The mailbox was rebuilt while being read: it will be read again.")
        recent = self._mailbox.uids_since((self._poll.now - BACKLOG).date())
        uids = [uid for uid in reversed(recent) if uid <= position.backlog]
        envelopes, reached = self._next_few(uids) if uids else ([], 1)
        position.backlog = reached - 1
        return self._download(folder, envelopes, position.began if position.renumbered else None)

    def _next_few(self, uids: list[int]) -> tuple[list[Envelope], int]:
        """A batch's worth from the front, and the last UID that this deals with."""
        asked = uids[:MAILS_AT_ONCE]
        envelopes, size = self._mailbox.envelopes(asked), 0
        for count, envelope in enumerate(envelopes, 1):
            size += envelope.size
            if size > BYTES_AT_ONCE:
                return envelopes[:count], envelope.uid
        return envelopes, asked[-1]

    def _download(
        self, folder: str, envelopes: list[Envelope], news_from: float | None
    ) -> Download:
        fetched = ((envelope, self._mailbox.message(envelope)) for envelope in envelopes)
        # One that is missing has been deleted since it was listed.
        mails = [(envelope, data) for envelope, data in fetched if data is not None]
        cursor = {folder: json.dumps(asdict(self._positions[folder]))}
        return Download(folder, mails, news_from, cursor)


async def _parsed(download: Download, poll: Poll) -> AsyncIterator[Batch]:
    folder, news_from = download.folder, download.news_from
    news: list[Item] = []
    backlog: list[Item] = []
    failures: list[Failure] = []
    began = time.monotonic()
    for envelope, data in download.mails:
        if time.monotonic() > began + SECONDS_AT_ONCE:  # Slow mail must not delay what is parsed.
            yield Batch(news, backlog, failures=failures)
            news, backlog, failures, began = [], [], [], time.monotonic()
        arrived_at = envelope.arrived_at
        try:
            item = await poll.parser.run(
                mail_item, data, poll.source_id, arrived_at, size=len(data)
            )
        except Unreadable as error:
            name = f"{folder} mail {envelope.uid} of {arrived_at:%Y-%m-%d %H:%M}"
            failures.append(Failure(name, str(error)))
            continue
        is_late = news_from is not None and arrived_at.timestamp() >= news_from
        if folder == INBOX:
            (news if is_late else backlog).append(item)
        elif not (is_late and _is_to_self(item)):
            backlog.append(item)
    yield Batch(news, backlog, download.cursor, failures)


def _is_to_self(item: Item) -> bool:
    """Its copy in INBOX would be no news if the one in Sent were remembered first."""
    sender = parseaddr(item.author)[1].lower()
    return any(parseaddr(recipient)[1].lower() == sender for recipient in item.recipients)
