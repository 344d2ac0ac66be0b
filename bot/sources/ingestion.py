"""Storing many items, in small transactions that give way to chat."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from bot.delivery.post import post
from bot.memory.item import Item
from bot.sources import agenda
from bot.sources.news import take_in
from bot.sources.readers.base import Failure, cause_of, one_line
from bot.sources.readers.calendar import CalendarItem
from bot.sources.recurrence import Expansion, expand
from bot.sources.threads import in_thread
from storage.database import Database, Transaction
from storage.users import User

GROUP_ITEMS = 25
GROUP_CHARACTERS = 50_000
FAILURES_SHOWN = 10

Group = list[tuple[Item, Expansion | None]]


class Ingestion:
    """Stores one user's items, and keeps count of what became of them."""

    def __init__(self, db: Database, user: User) -> None:
        self._db = db
        self._user = user
        self.counts: Counter[str] = Counter()
        self.failures: list[Failure] = []

    async def store(
        self,
        reading: Iterable[Item | Failure],
        is_news: Callable[[Item], bool],
        *,
        settles: bool = False,
    ) -> None:
        """`reading` is run off the event loop, so it may be a reader that has yet to parse."""
        remaining = iter(reading)
        with self._db.traffic.giving_way():
            while group := await in_thread(self._next_group, remaining):
                while group:
                    statuses = await self._db.write(self._write, group, is_news, settles)
                    self.counts.update(statuses)
                    del group[: len(statuses)]

    def _next_group(self, remaining: Iterator[Item | Failure]) -> Group:
        group: Group = []
        size = 0
        for found in remaining:
            if isinstance(found, Failure):
                self.failures.append(found)
                continue
            try:
                group.append((found, self._expand(found)))
            except Exception as error:
                self.failures.append(Failure(f"event “{found.title[:60]}”", cause_of(error)))
            size += len(found.text)
            if len(group) == GROUP_ITEMS or (group and size >= GROUP_CHARACTERS):
                break
        return group

    def _expand(self, item: Item) -> Expansion | None:
        if isinstance(item, CalendarItem) and item.rules:
            return expand(item.rules, self._user.zone, self._db.clock())
        return None

    def _write(
        self, tx: Transaction, group: Group, is_news: Callable[[Item], bool], settles: bool
    ) -> list[str]:
        """What became of the first items: of all, unless something more urgent comes up."""
        statuses: list[str] = []
        for item, expansion in self._db.traffic.while_free(group):
            stored = take_in(tx, self._user.id, item, news=is_news(item), settles=settles)
            if expansion:
                agenda.fill(tx, self._user.id, stored.item_id, stored.text, expansion)
            statuses.append(stored.status)
        return statuses


def report_failures(tx: Transaction, user_id: int, place: str, failures: Sequence[Failure]) -> None:
    if not failures:
        return
    # Names and causes quote outside text, which must not turn into links or formatting.
    lines = [f"- `{_inert(one.name)}`: `{_inert(one.cause)}`" for one in failures[:FAILURES_SHOWN]]
    if len(failures) > FAILURES_SHOWN:
        lines.append(f"- and {len(failures) - FAILURES_SHOWN:,} more")
    post(tx, user_id, "\n".join([f"I could not read this in {place}:", "", *lines]))


def _inert(text: str) -> str:
    return one_line(text).replace("`", "'")[:200]
