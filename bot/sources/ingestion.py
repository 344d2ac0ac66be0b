"""Storing many items, in small transactions that give way to chat."""

from collections import Counter
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass, field

from bot.delivery.audience import speaking_to
from bot.delivery.post import post
from bot.memory.ingest import Remembered
from bot.memory.item import Item
from bot.sources import agenda
from bot.sources.isolation.parser import Parser
from bot.sources.mail.filing import MailFiling
from bot.sources.news import take_in
from bot.sources.readers.base import Failure, one_line
from bot.sources.readers.calendar import CalendarItem
from bot.sources.recurrence import Expansion, expand
from bot.sources.unreadable import Unreadable
from bot.text.deferred import translated
from bot.text.i18n import _, ngettext
from storage.database import Database
from storage.stores import own_addresses
from storage.stores.mails import EMAIL
from storage.stores.users import User
from storage.transaction import Transaction

GROUP_ITEMS = 25
GROUP_CHARACTERS = 50_000
FAILURES_SHOWN = 10

Group = list[tuple[Item, Expansion | None]]


@dataclass
class Ingestion:
    """Stores one user's items, and keeps count of what became of them."""

    db: Database
    user: User
    check: Callable[[Transaction], object] = lambda _tx: None
    """Starts each write, and raises if the items are no longer wanted."""

    source_id: int | None = None
    """The source that brings them, if one does."""

    counts: Counter[str] = field(default_factory=Counter)
    failures: list[Failure] = field(default_factory=list)

    async def store(
        self,
        reading: Iterable[Item | Failure] | AsyncIterable[Item | Failure],
        is_news: Callable[[Item], bool],
        *,
        settles: bool = False,
    ) -> None:
        remaining = aiter(reading if isinstance(reading, AsyncIterable) else _each(reading))
        db, user_id, rest = self.db, self.user.id, agenda.ROWS_AT_ONCE
        with db.traffic.giving_way():
            while group := await self._next_group(remaining):
                while group:
                    for stored in await db.write(user_id, self._write, group, is_news, settles):
                        self.counts[stored.status] += 1
                        if expansion := group.pop(0)[1]:
                            await agenda.fill_from(db, user_id, stored.item_id, expansion, rest)

    async def _next_group(self, remaining: AsyncIterator[Item | Failure]) -> Group:
        group: Group = []
        size = occurrences = 0
        async for found in remaining:
            if isinstance(found, Failure):
                self.failures.append(found)
                continue
            expansion = None
            if isinstance(found, CalendarItem) and found.rules:
                expansion = await self._expand(found)
                if expansion is None:
                    continue
                occurrences += len(expansion.occurrences)
            group.append((found, expansion))
            size += len(found.text)
            is_large = size >= GROUP_CHARACTERS or occurrences >= agenda.ROWS_AT_ONCE
            if len(group) == GROUP_ITEMS or is_large:
                break
        return group

    async def _expand(self, item: CalendarItem) -> Expansion | None:
        parser = Parser(self.user.id)
        own = (
            await self.db.read(own_addresses.of_user, self.user.id)
            if "ATTENDEE" in item.rules
            else ()
        )
        try:
            return await parser.run(expand, item.rules, self.user.zone, self.db.clock(), own)
        except Unreadable as error:
            name = ", ".join(filter(None, [item.file_name, f"event “{item.title[:60]}”"]))
            self.failures.append(Failure(name, str(error)))
            return None

    def _write(
        self, tx: Transaction, group: Group, is_news: Callable[[Item], bool], settles: bool
    ) -> list[Remembered]:
        """What became of the first items: of all, unless something more urgent comes up."""
        self.check(tx)
        written, filing = [], MailFiling(tx, self.user.id, self.source_id)
        for item, expansion in self.db.traffic.while_free(group):
            news = is_news(item)
            if news and expansion:
                news = not agenda.differs_only_in_declined(tx, self.user.id, item, expansion)
            if item.source_kind == EMAIL:
                stored = filing.take_in(item, news=news, settles=settles)
            else:
                stored = take_in(tx, self.user.id, item, news=news, settles=settles)
            if expansion:
                agenda.fill(tx, self.user.id, stored.item_id, stored.text, expansion)
            written.append(stored)
        filing.close_answered()
        return written


async def _each(reading: Iterable[Item | Failure]) -> AsyncIterator[Item | Failure]:
    for found in reading:
        yield found


def report_failures(tx: Transaction, user_id: int, place: str, failures: Sequence[Failure]) -> None:
    if not failures:
        return
    # Names and causes quote outside text, which must not turn into links or formatting.
    with speaking_to(tx, user_id):
        lines = [
            f"- `{_inert(one.name)}`: `{_inert(translated(one.cause))}`"
            for one in failures[:FAILURES_SHOWN]
        ]
        if (left := len(failures) - FAILURES_SHOWN) > 0:
            lines.append("- " + ngettext("and {count:,} more", "and {count:,} more", left))
        heading = _("I could not read this in {place}:", place=translated(place))
    post(tx, user_id, "\n".join([heading, "", *lines]))


def _inert(text: str) -> str:
    return one_line(text).replace("`", "'")[:200]
