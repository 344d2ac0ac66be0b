"""News that the heartbeat has yet to judge.

This is the heartbeat's cursor, kept as a state on each row and not as one position, so that a row
which fails or has not settled holds up none behind it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy
from sqlalchemy import bindparam, literal, true
from sqlmodel import Field, SQLModel, case, col, delete, func, insert, select, update

from storage.columns import NEVER_REUSE_IDS, owner_id, row_id
from storage.stores.alerts import Alert, Citation
from storage.stores.memory.chunks import StoredChunk
from storage.stores.memory.items import StoredItem
from storage.stores.memory.mentions import Mention
from storage.transaction import Transaction

TOPIC = "evidence"
NEW_TASKS = "new tasks"
"""As `only_task`, it stands for every task whose state says `looks_back`."""

SENT = "sent"
"""As `only_task`, it marks a mail of the user's own, for the tasks about due dates."""


class Evidence(SQLModel, table=True):
    __tablename__ = "evidence"
    __table_args__ = NEVER_REUSE_IDS

    id: int = row_id()
    user_id: int = owner_id(index=True)
    item_id: int = Field(index=True)
    text: str
    """A new item's whole text, or what was added to or changed in a known one.

    Empty for a second look, which reads the item itself.
    """

    baseline: str | None = None
    """The item's text before the change. None for a new item."""

    change: str = ""
    """For a reader: where the item changed, and from what to what. Filters read only `text`."""

    created_at: datetime
    ready_at: datetime
    """Later than `created_at` while the item may still be changing."""

    ruled: bool = False
    """The rules have had their look, and only the model's is left."""

    only_task: str | None = None
    """Not news, but a second look on behalf of `NEW_TASKS`, or of the task with this key."""

    recheck: str | None = None
    """Not news, but something that the triage model asked to see again, and why."""

    failures: int = 0
    """How often triage has failed on it alone."""

    bulk: bool = False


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
    oldest: datetime
    newest: datetime


class Waiting(NamedTuple):
    """What it takes to choose among rows without reading their texts."""

    id: int
    item_id: int
    created_at: datetime
    ready_at: datetime
    only_task: str | None
    failures: int
    bulk: bool
    author: str
    characters: int


_NEWS_AGAIN = update(PastNews).where(
    col(PastNews.user_id) == bindparam("user"), col(PastNews.item_id) == bindparam("item")
)


def add(tx: Transaction, row: Evidence) -> None:
    """News, as against a second look at something."""
    tx.put(row)
    if not tx.run(_NEWS_AGAIN, user=row.user_id, item=row.item_id, at=row.created_at).rowcount:
        tx.put(PastNews(user_id=row.user_id, item_id=row.item_id, at=row.created_at))
    tx.announce(TOPIC)


def add_sent(tx: Transaction, user_id: int, item_id: int) -> None:
    tx.put(
        Evidence(
            user_id=user_id,
            item_id=item_id,
            text="",
            created_at=tx.now,
            ready_at=tx.now,
            ruled=True,
            only_task=SENT,
        )
    )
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


def backlogs(tx: Transaction, only_user: int | None) -> list[Backlog]:
    stage = col(Evidence.user_id), col(Evidence.ruled)
    ages = func.min(Evidence.ready_at), func.max(Evidence.ready_at)
    grouped = sqlalchemy.select(*stage, *ages).where(col(Evidence.ready_at) <= tx.now)
    if only_user is not None:
        grouped = grouped.where(col(Evidence.user_id) == only_user)
    return [Backlog(*row) for row in tx.run(grouped.group_by(*stage))]


def waiting(
    tx: Transaction, user_id: int, by: datetime, *, ruled: bool, limit: int | None = None
) -> list[Waiting]:
    """The rows that are ready by then: news before second looks, and each in order of arrival."""
    item_length = select(func.coalesce(func.sum(func.length(StoredChunk.content)), 0)).where(
        StoredChunk.item_id == Evidence.item_id
    )
    characters = case(
        (col(Evidence.text) == "", item_length.scalar_subquery()), else_=func.length(Evidence.text)
    )
    own = (getattr(Evidence, name) for name in Waiting._fields[:-2])
    rows = (
        sqlalchemy.select(*own, col(StoredItem.author), characters)
        .join(StoredItem, col(StoredItem.id) == Evidence.item_id)
        .where(col(Evidence.user_id) == user_id, col(Evidence.ruled) == ruled)
        .where(col(Evidence.ready_at) <= by)
        .order_by(col(Evidence.only_task).is_not(None), col(Evidence.id))
    )
    return [Waiting(*row) for row in tx.run(rows.limit(limit))]


def unread_items(tx: Transaction, user_id: int) -> int:
    ready = Evidence.user_id == user_id, Evidence.ready_at <= tx.now
    return tx.exec(select(func.count(col(Evidence.item_id).distinct())).where(*ready)).one()


def named_elsewhere(tx: Transaction, user_id: int, entity_ids: Collection[str]) -> set[str]:
    """Those of the entities that are named in an item which is not waiting."""
    still_waiting = select(Evidence.item_id).where(Evidence.user_id == user_id)
    named = select(Mention.entity_id).where(
        Mention.user_id == user_id,
        col(Mention.entity_id).in_(entity_ids),
        col(Mention.item_id).not_in(still_waiting),
    )
    return set(tx.exec(named.distinct()))


def look_back(tx: Transaction, user_id: int, since: datetime) -> None:
    """Queue one second look at each item that was news since then and gave no alert.

    A look that has begun starts again, in a new row, which no verdict under way can settle.
    """
    mine = col(Evidence.user_id) == user_id
    begun = mine & col(Evidence.ruled) & (col(Evidence.only_task) == NEW_TASKS)
    # Every new task will see these anyway.
    unseen = (
        mine & ~col(Evidence.ruled) & (func.coalesce(Evidence.only_task, NEW_TASKS) == NEW_TASKS)
    )
    about = Citation.item_id == PastNews.item_id, ~col(Citation.is_quote)
    alerted = select(Citation).join(Alert).where(*about)
    columns: dict[str, Any] = {
        "user_id": PastNews.user_id,
        "item_id": PastNews.item_id,
        "created_at": PastNews.at,
    }
    same = {"text": "", "change": "", "ready_at": tx.now, "only_task": NEW_TASKS, "failures": 0}
    for name, value in (same | {"ruled": False, "bulk": False}).items():
        columns[name] = literal(value, getattr(Evidence, name).type)
    rows = sqlalchemy.select(*columns.values()).where(
        col(PastNews.user_id) == user_id,
        (col(PastNews.at) >= since)
        | col(PastNews.item_id).in_(select(Evidence.item_id).where(begun)),
        col(PastNews.item_id).not_in(select(Evidence.item_id).where(unseen)),
        ~alerted.where(Alert.created_at >= PastNews.at).exists(),
    )
    tx.run(insert(Evidence).from_select([*columns], rows.order_by(col(PastNews.at))))
    tx.exec(delete(Evidence).where(begun))


def is_looking_back(tx: Transaction, user_id: int) -> bool:
    looks = select(Evidence.id).where(Evidence.user_id == user_id, Evidence.only_task == NEW_TASKS)
    return tx.exec(looks.limit(1)).first() is not None


def still_there(tx: Transaction, ids: Collection[int]) -> set[int]:
    return set(tx.exec(select(Evidence.id).where(col(Evidence.id).in_(ids))))


def with_ids(tx: Transaction, ids: Collection[int]) -> Sequence[Evidence]:
    found = select(Evidence).where(col(Evidence.id).in_(ids))
    return tx.exec(found.order_by(col(Evidence.id))).all()


def about(tx: Transaction, user_id: int, item_id: int) -> Sequence[Evidence]:
    mine = select(Evidence).where(Evidence.user_id == user_id, Evidence.item_id == item_id)
    return tx.exec(mine).all()


def mark_ruled(tx: Transaction, ids: Collection[int]) -> None:
    tx.exec(update(Evidence).where(col(Evidence.id).in_(ids)).values(ruled=True))


def count_failure(tx: Transaction, ids: Collection[int]) -> None:
    failed = update(Evidence).where(col(Evidence.id).in_(ids))
    tx.exec(failed.values(failures=Evidence.failures + 1))


def remove(tx: Transaction, ids: Collection[int]) -> None:
    tx.exec(delete(Evidence).where(col(Evidence.id).in_(ids)))


def drop_unwanted(tx: Transaction, user_id: int, watched: Collection[str]) -> None:
    """Drop the rows whose item has gone, and the ruled ones that no watch waits for.

    `watched` holds each `only_task` that stands for a watch, and is empty if there is no watch.
    """
    gone = ~select(StoredItem).where(StoredItem.id == Evidence.item_id).exists()
    unwatched = col(Evidence.only_task).not_in(watched) if watched else true()
    unwanted = gone | (col(Evidence.ruled) & unwatched)
    tx.run(delete(Evidence).where(col(Evidence.user_id) == user_id, unwanted))


def drop_about(tx: Transaction, user_id: int, item_ids: Collection[int]) -> None:
    """Nor will a new task look back at them."""
    for table in (Evidence, PastNews):
        tx.run(delete(table).where(col(table.user_id) == user_id, col(table.item_id).in_(item_ids)))


def drop_rechecks(tx: Transaction, user_id: int, item_id: int) -> None:
    its = col(Evidence.user_id) == user_id, col(Evidence.item_id) == item_id
    tx.exec(delete(Evidence).where(*its, col(Evidence.recheck).is_not(None)))


def news_since(tx: Transaction, user_id: int, since: datetime) -> set[int]:
    mine = PastNews.user_id == user_id, PastNews.at >= since
    return set(tx.exec(select(PastNews.item_id).where(*mine)))


def count_news(tx: Transaction, user_id: int, since: datetime) -> int:
    mine = PastNews.user_id == user_id, PastNews.at >= since
    return tx.exec(select(func.count()).where(*mine)).one()


def prune(tx: Transaction, before: datetime) -> None:
    tx.exec(delete(PastNews).where(col(PastNews.at) < before))
