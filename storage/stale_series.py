"""The series whose occurrences are old, or are for a time zone that their user has left."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import ColumnElement
from sqlmodel import func, or_, select

from storage.database import Transaction
from storage.events import Series
from storage.users import User


def users_with_any(tx: Transaction, age: timedelta) -> Sequence[int]:
    return tx.exec(select(Series.user_id).join(User).where(_is_stale(tx, age)).distinct()).all()


def of_user(tx: Transaction, user_id: int, age: timedelta, limit: int) -> Sequence[Series]:
    mine = select(Series).join(User).where(Series.user_id == user_id, _is_stale(tx, age))
    return tx.exec(mine.limit(limit)).all()


def _is_stale(tx: Transaction, age: timedelta) -> ColumnElement[bool]:
    return or_(Series.filled_at < tx.now - age, Series.zone != func.coalesce(User.timezone, "UTC"))
