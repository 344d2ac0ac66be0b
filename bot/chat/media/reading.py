"""Fetching the files that came with waiting messages, and making them something a model can use."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass

from bot.agent.hooks import Stopped
from bot.agent.work import Work
from bot.chat.media.photos import as_jpeg
from bot.chat.media.speech import Transcriber
from bot.conversation.attachments import Attachment, stored_in
from bot.delivery.post import post
from bot.memory.item import Item
from bot.sources import readers
from bot.sources.digest import digest
from bot.sources.ingestion import Ingestion
from bot.sources.isolation.parser import Parser
from bot.sources.readers.base import Failure, Origin, one_line
from bot.sources.reading import read_bytes
from bot.sources.unreadable import Unreadable
from bot.text.deferred import translated
from bot.text.i18n import N_, _
from bot.text.markdown import escape, excerpt, plural
from bot.text.size import cut
from bot.text.storable import storable
from channels.files import TOO_LARGE
from channels.messages import Chat, File
from channels.protocol import LARGEST_FILE, Files, FileUnavailable, RateLimited, SendError
from storage.database import Database
from storage.errors import DatabaseOutage
from storage.stores import inbox
from storage.stores.history import Kind
from storage.stores.inbox import InboxRow
from storage.stores.users import User
from storage.transaction import Transaction

log = logging.getLogger(__name__)

SOURCE_ID = "attachments"
SHOWN_TOKENS = 6000
ALBUM_SECONDS = 1.0
ENOUGH_TO_SHOW = 20 * SHOWN_TOKENS
"""In characters."""

FAILURES_SHOWN = 3
FETCH_PAUSES = (0.5, 2)
LONGEST_PAUSE = 30
PHOTO = "A photo. It is shown only while it is recent."
REFUSED = "The user sent a file that could not be read, and has been told why."
NAMES = {"photo": N_("that photo"), "voice": N_("that voice note"), "video": N_("that video")}


@dataclass(eq=False)
class Reader:
    db: Database
    files_of: Callable[[str], Files | None]
    transcriber: Transcriber

    async def read(self, work: Work, rows: Sequence[InboxRow]) -> dict[str, bytes]:
        """Leave no file of these rows unread. Gives the photos among them."""
        photos: dict[str, bytes] = {}
        for row in rows:
            enclosures, notices = stored_in(row), list[str]()
            for position, attachment in enumerate(enclosures):
                if file := attachment.unread:
                    reading = self._read(work, row.channel, file, photos)
                    enclosures[position] = await _or_refusal(reading, file, notices)
            if enclosures != stored_in(row):
                await self.db.write(row.user_id, _settle, row, enclosures, notices)
        if any(e.unread and e.unread.in_album for e in stored_in(rows[-1])):
            await asyncio.sleep(ALBUM_SECONDS)  # Nothing says how many are still to come.
        return photos

    async def photo(self, address: str) -> bytes | None:
        channel, _colon, file_id = address.partition(":")
        with suppress(Unreadable):
            data = await self._fetch(channel, File("photo", file_id))
            return await Parser(address).run(as_jpeg, data, size=len(data))
        return None

    async def _read(
        self, work: Work, channel: str, file: File, photos: dict[str, bytes]
    ) -> Attachment:
        self._check(file)
        data = await self._fetch(channel, file)
        if file.kind == "photo":
            address = f"{channel}:{file.id}"
            photos[address] = await Parser(work.user.id).run(as_jpeg, data, size=len(data))
            return Attachment(Kind.FILE, PHOTO, photo=address)
        if file.kind == "document":
            return await self._remember(work.user, file, data)
        words = storable(await self.transcriber.transcribe(work, data, file.filename))
        if file.kind == "voice":
            return Attachment(Kind.USER, f"(voice note) {words}")
        return Attachment(Kind.FORWARD, f"A recording, transcribed:\n{words}")

    def _check(self, file: File) -> None:
        """Refuse what can be refused without fetching it."""
        if file.kind == "video":
            raise Unreadable(N_("videos are not supported"))
        if file.size > LARGEST_FILE:
            raise Unreadable(TOO_LARGE)
        if file.kind == "document":
            readers.check_file(file.filename, file.size)
        elif file.kind != "photo":
            self.transcriber.check()

    async def _fetch(self, channel: str, file: File) -> bytes:
        files = self.files_of(channel)
        if files is None:
            raise Unreadable(N_("{channel} is no longer connected", channel=channel))
        for pause in (*FETCH_PAUSES, 0):
            try:
                return await files.fetch(file)
            except FileUnavailable as error:
                raise Unreadable(str(error)) from None
            except SendError as error:
                log.warning("fetch.failed channel=%s cause=%s", channel, type(error).__name__)
                asked = error.seconds if isinstance(error, RateLimited) else 0
            if not pause or asked > LONGEST_PAUSE:
                break
            await asyncio.sleep(max(pause, asked))
        raise Unreadable(N_("the download failed, so please send it again"))

    async def _remember(self, user: User, file: File, data: bytes) -> Attachment:
        name = one_line(file.filename)
        origin = Origin(name, SOURCE_ID, f"{digest(data)[:8]}/{name}")
        ingestion, texts = Ingestion(self.db, user), list[str]()

        async def noting_the_start() -> AsyncIterator[Item | Failure]:
            characters = 0
            async for one in reading:
                if isinstance(one, Item) and characters < ENOUGH_TO_SHOW:
                    texts.append(one.text if one.title == name else f"{one.title}\n{one.text}")
                    characters += len(texts[-1])
                yield one

        async with aclosing(read_bytes(Parser(user.id), data, origin)) as reading:
            await ingestion.store(noting_the_start(), is_news=lambda _item: False)
        failures = ingestion.failures
        if not ingestion.counts:
            raise Unreadable(failures[0].cause if failures else N_("it holds nothing"))
        text = cut("\n\n".join(texts), SHOWN_TOKENS)
        but = (
            f", but for {plural(len(failures), 'part')} that could not be read" if failures else ""
        )
        but += "".join(f"; {failure}" for failure in failures[:FAILURES_SHOWN])
        return Attachment(Kind.FILE, storable(f"{name} (all of it is now in memory{but}):\n{text}"))


async def _or_refusal(reading: Awaitable[Attachment], file: File, notices: list[str]) -> Attachment:
    name = excerpt(file.filename, 80) or _(NAMES.get(file.kind, N_("that file")))
    try:
        return await reading
    except Stopped as stopped:
        notices.append(
            _("I did not transcribe {name}. {cause}", name=name, cause=translated(stopped))
        )
    except Unreadable as error:
        notices.append(
            _("I cannot read {name}: {cause}.", name=name, cause=escape(translated(error)))
        )
    except DatabaseOutage:
        raise
    except Exception:
        log.exception("media.failed kind=%s", file.kind)
        cause = _("something went wrong on my side, and the log has the details")
        notices.append(_("I cannot read {name}: {cause}.", name=name, cause=cause))
    return Attachment(Kind.NOTE, REFUSED)


def _settle(
    tx: Transaction, found: InboxRow, enclosures: Sequence[Attachment], notices: Sequence[str]
) -> None:
    """Once, so that a turn that is taken again neither reads nor complains twice."""
    row = inbox.get_open(tx, found.id)
    if row is None:
        return
    row.enclosures = [attachment.dump() for attachment in enclosures]
    if notices:
        post(tx, row.user_id, "\n\n".join(notices), Chat(row.channel, row.chat_id, row.thread))
    if not row.text and all(attachment.kind == Kind.NOTE for attachment in enclosures):
        inbox.close(tx, [row])  # Nothing is left to answer.
