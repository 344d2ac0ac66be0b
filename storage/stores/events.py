"""The occurrences of calendar items, and the rules that they are worked out from."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Index
from sqlmodel import Field, SQLModel, col, delete, func, or_, select, update

from storage.columns import NEVER_REUSE_IDS, owner_id, row_id
from storage.stores.memory.items import StoredItem
from storage.stores.users import User
from storage.transaction import Transaction

DECLINED = "declined"
DUE = ""
"""As a series' zone, it has the series filled again at once."""


class Event(SQLModel, table=True):
    __tablename__ = "events"
    __table_args__ = (Index("ix_events_ending", "user_id", "ends_at"), NEVER_REUSE_IDS)

    id: int = row_id()
    user_id: int = owner_id(index=True)
    item_id: int = Field(foreign_key="memory_items.id", ondelete="CASCADE", index=True)
    key: str
    """The same until the occurrence moves, and the same in every calendar that holds it."""

    title: str
    location: str
    starts_at: datetime = Field(index=True)
    ends_at: datetime
    all_day: bool
    """Then it starts and ends at the user's midnight."""

    answer: str = ""
    """The user's own: "accepted", "declined", "tentative" or "needs-action". Empty if not asked."""

    busy: bool | None = None
    """Whether it is shown as busy. None if its calendar does not say."""

    @property
    def blocks_time(self) -> bool:
        """Birthdays and holidays rarely say that they are free, so a whole day must say busy."""
        busy = not self.all_day if self.busy is None else self.busy
        return busy and self.answer != DECLINED and self.ends_at > self.starts_at


class Series(SQLModel, table=True):
    """When a calendar item occurs."""

    __tablename__ = "event_series"

    item_id: int = Field(foreign_key="memory_items.id", ondelete="CASCADE", primary_key=True)
    user_id: int = owner_id(index=True)
    rules: str
    """iCalendar with times only. The words stay in the item, the one place to erase them from."""

    zone: str
    filled_at: datetime
    repeats: bool = True
    """It follows a rule, so only the occurrences around `filled_at` have rows."""


def of_item(tx: Transaction, item_id: int) -> Sequence[Event]:
    its = select(Event).where(Event.item_id == item_id)
    return tx.exec(its.order_by(col(Event.starts_at))).all()


def between(tx: Transaction, user_id: int, start: datetime, end: datetime) -> Sequence[Event]:
    """The user's events that overlap the span, earliest first."""
    near = Event.user_id == user_id, Event.starts_at < end, Event.ends_at >= start
    return _once_each(tx, *near, or_(Event.ends_at > start, Event.starts_at >= start))


def starting(tx: Transaction, start: datetime, end: datetime) -> Sequence[Event]:
    """Everyone's events that begin from `start` to `end`, both included, earliest first."""
    return _once_each(tx, Event.starts_at >= start, Event.starts_at <= end)


def copies_of(tx: Transaction, user_id: int, key: str) -> Sequence[Event]:
    return tx.exec(select(Event).where(Event.user_id == user_id, Event.key == key)).all()


def series(tx: Transaction, item_id: int) -> Series | None:
    return tx.get(Series, item_id)


def repeating(tx: Transaction, user_id: int) -> Sequence[Series]:
    return tx.exec(select(Series).where(Series.user_id == user_id, col(Series.repeats))).all()


def has_any(tx: Transaction, user_id: int) -> bool:
    return (
        tx.exec(select(Series.item_id).where(Series.user_id == user_id).limit(1)).first()
        is not None
    )


def refill_those_with_attendees(tx: Transaction, user_id: int) -> None:
    asked = col(Series.user_id) == user_id, col(Series.rules).contains("ATTENDEE")
    tx.exec(update(Series).where(*asked).values(zone=DUE))


def end_series(tx: Transaction, item_id: int) -> None:
    if row := series(tx, item_id):
        tx.delete(row)


def remove_of_source(tx: Transaction, user_id: int, source_id: str) -> None:
    filed = StoredItem.user_id == user_id, StoredItem.source_id == source_id
    item_ids = select(StoredItem.id).where(*filed)
    tx.exec(delete(Event).where(col(Event.item_id).in_(item_ids)))
    tx.exec(delete(Series).where(col(Series.item_id).in_(item_ids)))


def upsert(tx: Transaction, item_id: int, events: Sequence[Event]) -> None:
    """An occurrence that was there before keeps its id."""
    same = Event.item_id == item_id, col(Event.key).in_([event.key for event in events])
    known = {event.key: event for event in tx.exec(select(Event).where(*same))}
    for event in events:
        if old := known.get(event.key):
            old.sqlmodel_update(event.model_dump(exclude={"id"}))
        else:
            tx.add(event)


def keep_only(tx: Transaction, item_id: int, keys: Collection[str]) -> None:
    rows = tx.exec(select(Event.id, Event.key).where(Event.item_id == item_id))
    if gone := [row_id for row_id, key in rows if key not in keys]:
        tx.exec(delete(Event).where(col(Event.id).in_(gone)))


def users_with_stale(tx: Transaction, age: timedelta) -> Sequence[int]:
    return tx.exec(select(Series.user_id).join(User).where(_is_stale(tx, age)).distinct()).all()


def stale_of(tx: Transaction, user_id: int, age: timedelta, limit: int) -> Sequence[Series]:
    mine = select(Series).join(User).where(Series.user_id == user_id, _is_stale(tx, age))
    return tx.exec(mine.limit(limit)).all()


def _is_stale(tx: Transaction, age: timedelta) -> ColumnElement[bool]:
    """Filled long ago, or for a time zone that its user has since left."""
    has_moved_on = col(Series.repeats) & (col(Series.filled_at) < tx.now - age)
    return or_(has_moved_on, Series.zone != func.coalesce(User.timezone, "UTC"))


def _once_each(tx: Transaction, *conditions: ColumnElement[bool] | bool) -> list[Event]:
    found = select(Event).where(*conditions).order_by(col(Event.starts_at), col(Event.id))
    return once_each(tx.exec(found))


def once_each(found: Iterable[Event]) -> list[Event]:
    """Of an occurrence in several calendars, the copy that says most about the user's answer."""
    best: dict[tuple[int, str], Event] = {}
    for event in found:
        other = best.setdefault((event.user_id, event.key), event)
        if other.answer in ("", "needs-action") and event.answer:
            best[event.user_id, event.key] = event
    return list(best.values())
