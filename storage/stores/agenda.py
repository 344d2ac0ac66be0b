"""Refilling the table of events: which series need it, and changing their rows a few at a time."""

from collections.abc import Collection, Sequence
from datetime import timedelta

from sqlalchemy import ColumnElement
from sqlmodel import col, delete, func, or_, select

from storage.stores.events import Event, Series
from storage.stores.users import User
from storage.transaction import Transaction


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
    return or_(Series.filled_at < tx.now - age, Series.zone != func.coalesce(User.timezone, "UTC"))
