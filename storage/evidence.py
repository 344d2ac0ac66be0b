"""News that the heartbeat has yet to judge.

This is the heartbeat's cursor, kept as a state on each row and not as one position, so that a row
which fails or has not settled holds up none behind it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy
from sqlalchemy import bindparam
from sqlmodel import Field, SQLModel, col, delete, func, select, update

from storage.columns import NEVER_REUSE_IDS, owner_id, row_id
from storage.database import Transaction

TOPIC = "evidence"


class Evidence(SQLModel, table=True):
    __tablename__ = "evidence"
    __table_args__ = NEVER_REUSE_IDS

    id: int = row_id()
    user_id: int = owner_id(index=True)
    item_id: int = Field(index=True)
    text: str
    """A new item's whole text, or what was added to or changed in a known one."""

    baseline: str | None = None
    """The item's text before the change. None for a new item."""

    created_at: datetime
    ready_at: datetime
    """Later than `created_at` while the item may still be changing."""

    ruled: bool = False
    """The rules have had their look, and only the model's is left."""

    only_task: str | None = None
    """Not news, but a second look on behalf of the one task with this key."""

    recheck: str | None = None
    """Not news, but something that the triage model asked to see again, and why."""

    failures: int = 0


class PastNews(SQLModel, table=True):
    """When an item was last news, so that a new task can look back without waking a backlog."""

    __tablename__ = "past_news"

    user_id: int = owner_id(primary_key=True)
    item_id: int = Field(primary_key=True)
    at: datetime


@dataclass(frozen=True)
class Backlog:
    """The ready rows of one user that are at the same stage."""

    user_id: int
    ruled: bool
    failed: bool
    oldest: datetime
    newest: datetime


_NEWS_AGAIN = update(PastNews).where(
    col(PastNews.user_id) == bindparam("user"), col(PastNews.item_id) == bindparam("item")
)


def add(tx: Transaction, row: Evidence) -> None:
    """News, as against a second look at something."""
    tx.put(row)
    if not tx.run(_NEWS_AGAIN, user=row.user_id, item=row.item_id, at=row.created_at).rowcount:
        tx.put(PastNews(user_id=row.user_id, item_id=row.item_id, at=row.created_at))
    tx.announce(TOPIC)


_UNSETTLED = select(Evidence).where(
    Evidence.user_id == bindparam("user"),
    Evidence.item_id == bindparam("item"),
    ~col(Evidence.ruled),
    Evidence.ready_at > bindparam("now"),
)


def unsettled(tx: Transaction, user_id: int, item_id: int) -> Evidence | None:
    """The item's evidence that no tick has seen yet, and that may still be rewritten or dropped."""
    return tx.exec(_UNSETTLED, params={"user": user_id, "item": item_id, "now": tx.now}).first()


def of_user(tx: Transaction, user_id: int) -> Sequence[Evidence]:
    mine = select(Evidence).where(Evidence.user_id == user_id)
    return tx.exec(mine.order_by(col(Evidence.id))).all()


def backlogs(tx: Transaction, only_user: int | None) -> list[Backlog]:
    stage = col(Evidence.user_id), col(Evidence.ruled), col(Evidence.failures)
    ages = func.min(Evidence.ready_at), func.max(Evidence.ready_at)
    grouped = sqlalchemy.select(*stage, *ages).where(col(Evidence.ready_at) <= tx.now)
    if only_user is not None:
        grouped = grouped.where(col(Evidence.user_id) == only_user)
    rows = tx.connection().execute(grouped.group_by(*stage))
    return [Backlog(user, ruled, failures > 0, *times) for user, ruled, failures, *times in rows]


def ready(
    tx: Transaction, user_id: int, by: datetime, *, ruled: bool, limit: int
) -> Sequence[Evidence]:
    """What has failed least comes first, and news before second looks."""
    mine = Evidence.user_id == user_id, Evidence.ruled == ruled, Evidence.ready_at <= by
    order = col(Evidence.failures), col(Evidence.only_task).is_not(None), col(Evidence.id)
    return tx.exec(select(Evidence).where(*mine).order_by(*order).limit(limit)).all()


def with_ids(tx: Transaction, ids: Collection[int]) -> Sequence[Evidence]:
    found = select(Evidence).where(col(Evidence.id).in_(ids))
    return tx.exec(found.order_by(col(Evidence.id))).all()


def about(tx: Transaction, user_id: int, item_id: int) -> Sequence[Evidence]:
    mine = select(Evidence).where(Evidence.user_id == user_id, Evidence.item_id == item_id)
    return tx.exec(mine).all()


def any_failed(tx: Transaction, user_id: int) -> bool:
    failed = select(Evidence.id).where(Evidence.user_id == user_id, Evidence.failures > 0)
    return tx.exec(failed.limit(1)).first() is not None


def mark_ruled(tx: Transaction, ids: Collection[int]) -> None:
    tx.exec(update(Evidence).where(col(Evidence.id).in_(ids)).values(ruled=True))


def remove(tx: Transaction, ids: Collection[int]) -> None:
    tx.exec(delete(Evidence).where(col(Evidence.id).in_(ids)))


def drop_ruled(tx: Transaction, user_id: int) -> None:
    tx.exec(delete(Evidence).where(col(Evidence.user_id) == user_id, col(Evidence.ruled)))


def drop_rechecks(tx: Transaction, user_id: int, item_id: int) -> None:
    its = col(Evidence.user_id) == user_id, col(Evidence.item_id) == item_id
    tx.exec(delete(Evidence).where(*its, col(Evidence.recheck).is_not(None)))


def news_since(tx: Transaction, user_id: int, since: datetime) -> Sequence[PastNews]:
    mine = select(PastNews).where(PastNews.user_id == user_id, PastNews.at >= since)
    return tx.exec(mine.order_by(col(PastNews.at))).all()


def prune(tx: Transaction, before: datetime) -> None:
    tx.exec(delete(PastNews).where(col(PastNews.at) < before))
