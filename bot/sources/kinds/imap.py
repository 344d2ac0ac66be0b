"""A mailbox, with all the folders that mail is delivered to."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from datetime import timedelta
from imaplib import IMAP4
from typing import TypeVar

from bot.memory.item import Item
from bot.net.guard import NOT_PUBLIC, Refused
from bot.sources.contract import Batch, Poll, SourceError
from bot.sources.kinds.form import PASSWORD, USERNAME, Field, Form
from bot.sources.kinds.imap_responses import UNDATED
from bot.sources.kinds.imap_sync import Download, Position, Sync
from bot.sources.kinds.mailbox import Mailbox
from bot.sources.kinds.trouble import connection_trouble
from bot.sources.readers.base import Failure
from bot.sources.readers.mail import read_delivered
from bot.sources.threads import in_thread
from bot.text.i18n import N_

M = TypeVar("M", bound=Mailbox)
SECONDS_AT_ONCE = 5
WITHOUT_IDLE_SECONDS = 60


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
        async with logged_in(poll, Mailbox) as mailbox:
            steps = Sync(mailbox, poll).steps()
            while step := await in_thread(next, steps, None):
                if isinstance(step, Batch):
                    yield step
                    continue
                async with aclosing(_parsed(step, poll)) as batches:
                    async for batch in batches:
                        yield batch

    async def wait(self, poll: Poll) -> None:
        async with logged_in(poll, Mailbox) as mailbox:
            if "IDLE" in mailbox.capabilities:
                position = Position.parse(poll.cursor[mailbox.inbox])
                status, known = await in_thread(mailbox.examine, mailbox.inbox), position.followed
                if known and (status.validity, status.modseq) == (position.validity, known.modseq):
                    await in_thread(mailbox.idle_until_change, position.top)
                return
        await asyncio.sleep(WITHOUT_IDLE_SECONDS)


@asynccontextmanager
async def logged_in(poll: Poll, kind: type[M]) -> AsyncIterator[M]:
    mailbox = kind(poll.settings)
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
            N_(
                "The mail server hung up or refused a request: if this lasts, check the port and "
                "the security setting."
            )
        ) from None
    finally:
        mailbox.hang_up()


async def _parsed(download: Download, poll: Poll) -> AsyncGenerator[Batch, None]:
    news: list[Item] = []
    backlog: list[Item] = []
    failures: list[Failure] = []
    began, envelopes = time.monotonic(), (envelope for envelope, _ in download.mails)
    mails = [(data, envelope.arrived_at) for envelope, data in download.mails]
    size = sum(len(data) for data, _ in mails)
    reading = poll.parser.stream(read_delivered, mails, poll.source_id, size=size)
    async with aclosing(reading):
        async for item in reading:
            envelope = next(envelopes)
            assert envelope.state
            (folder, flags), at = envelope.state, envelope.arrived_at
            if isinstance(item, str):
                name = f"{download.mailbox} mail {envelope.uid} of {at:%Y-%m-%d %H:%M}"
                failures.append(Failure(name, item))
                continue
            facts = replace(item.facts, arrived_at=at, folder=folder, flags=flags)
            item = replace(item, facts=facts, copy=(download.mailbox, envelope.uid))
            since = download.news_from
            is_late = since is not None and (at == UNDATED or at.timestamp() >= since)
            (news if is_late else backlog).append(item)
            if time.monotonic() > began + SECONDS_AT_ONCE:  # Slow mail must not delay the rest.
                yield Batch(news, backlog, failures=failures)
                news, backlog, failures, began = [], [], [], time.monotonic()
    yield Batch(news, backlog, download.cursor, failures)
