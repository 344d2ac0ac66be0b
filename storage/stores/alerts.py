"""What the heartbeat has said or is holding back, and what each alert was about."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import ColumnElement, Index, String, bindparam
from sqlmodel import Field, SQLModel, case, col, delete, func, or_, select

from storage.columns import NEVER_REUSE_IDS, json_list, owner_id, row_id
from storage.stores.memory.items import StoredItem
from storage.transaction import Transaction

SETTLED = "settled:"


class Hold(StrEnum):
    NONE = "none"
    QUIET = "quiet"
    PAUSE = "pause"
    DIGEST = "digest"
    SNOOZE = "snooze"
    FLOOD = "flood"
    DAMPED = "damped"
    """The latest change of an item that flips to and fro."""


class Alert(SQLModel, table=True):
    __tablename__ = "alerts"
    __table_args__ = (Index("ix_alerts_user", "user_id", "created_at"), NEVER_REUSE_IDS)

    id: int = row_id()
    user_id: int = owner_id()
    text: str
    """Markdown."""

    origin: str
    task: str
    task_id: int | None = None
    evidence: str
    priority: str
    timely: bool
    """It belongs to a stated time, so only a pause holds it back."""

    stale_at: datetime | None = None
    """If it is still held then, it is not sent: its event has begun, or its task has run again."""

    buttons: list[list[str]] = json_list()
    """In place of the usual ones, each as a label and a command."""

    counted: bool
    """It used up one of the day's alerts."""

    condition: str | None = None
    created_at: datetime
    hold: Hold = Field(default=Hold.NONE, sa_type=String)
    release_at: datetime | None = Field(default=None, index=True)
    """None once it has gone out."""

    message: int | None = None
    """The number on the buttons of the message that carried it: the id of that message's first."""

    feedback: str | None = None
    damps_until: datetime | None = None
    """It said that its item's flips to and fro would give no alert until then."""


class Citation(SQLModel, table=True):
    __tablename__ = "alert_citations"

    alert_id: int = Field(foreign_key="alerts.id", ondelete="CASCADE", primary_key=True)
    item_id: int = Field(primary_key=True, index=True)
    thread: str = Field(index=True)
    """A hash, which the items of one exchange share."""

    digest: str | None = Field(default=None, index=True)
    """A hash of what the item said."""

    is_quote: bool = False
    """The alert is not about the item, and only repeats some of it."""


class Condition(SQLModel, table=True):
    """Something that stays wrong, such as a broken source."""

    __tablename__ = "conditions"

    user_id: int = owner_id(primary_key=True)
    key: str = Field(primary_key=True)
    name: str
    problem: str | None
    """None once it has recovered. The row stays, so that flapping is not news."""

    changed_at: datetime
    raised_at: datetime | None = None
    acknowledged: bool = False


class Announced(SQLModel, table=True):
    """An event or another matter that is not to be raised again."""

    __tablename__ = "announced_events"

    user_id: int = owner_id(primary_key=True)
    key: str = Field(primary_key=True)
    starts_at: datetime


def users_with_due(tx: Transaction) -> Sequence[int]:
    return tx.exec(select(Alert.user_id).where(col(Alert.release_at) <= tx.now).distinct()).all()


def due(tx: Transaction, user_id: int) -> Sequence[Alert]:
    mine = select(Alert).where(Alert.user_id == user_id, col(Alert.release_at) <= tx.now)
    return tx.exec(mine.order_by(col(Alert.id))).all()


def next_release(tx: Transaction, user_id: int, hold: Hold) -> datetime | None:
    waiting = Alert.user_id == user_id, Alert.hold == hold, col(Alert.release_at) > tx.now
    return tx.exec(select(func.min(col(Alert.release_at))).where(*waiting)).one()


def held(tx: Transaction, user_id: int) -> Sequence[Alert]:
    mine = select(Alert).where(Alert.user_id == user_id, col(Alert.release_at).is_not(None))
    return tx.exec(mine.order_by(col(Alert.id))).all()


def unanswered(
    tx: Transaction, user_id: int, *, is_held: bool, limit: int | None = None, offset: int = 0
) -> Sequence[Alert]:
    """High priority first, and then the newest."""
    rank = case({"high": 0, "low": 2}, value=Alert.priority, else_=1)
    still_open = select(Alert).where(*_unanswered(tx, user_id, is_held))
    return tx.exec(
        still_open.order_by(rank, col(Alert.id).desc()).limit(limit).offset(offset)
    ).all()


def count_unanswered(tx: Transaction, user_id: int, *, is_held: bool) -> int:
    return tx.exec(select(func.count()).where(*_unanswered(tx, user_id, is_held))).one()


def _unanswered(tx: Transaction, user_id: int, is_held: bool) -> list[ColumnElement[bool]]:
    """One that belongs to a time, such as a coming event's, needs nobody once it is stale."""
    stale_at, release_at = col(Alert.stale_at), col(Alert.release_at)
    return [
        col(Alert.user_id) == user_id,
        col(Alert.feedback).is_(None),
        or_(~col(Alert.timely), stale_at.is_(None), stale_at > tx.now),
        release_at.is_not(None) if is_held else release_at.is_(None),
    ]


def unanswered_ids(tx: Transaction, user_id: int) -> Sequence[int]:
    """Of those that have gone out."""
    return tx.exec(select(Alert.id).where(*_unanswered(tx, user_id, is_held=False))).all()


def in_message(tx: Transaction, user_id: int, number: int) -> Sequence[Alert]:
    named = or_(Alert.message == number, Alert.id == number)
    mine = select(Alert).where(Alert.user_id == user_id, named)
    return tx.exec(mine.order_by(col(Alert.id))).all()


def last_message(tx: Transaction, user_id: int) -> int | None:
    return tx.exec(select(func.max(Alert.message)).where(Alert.user_id == user_id)).one()


def counted_on(tx: Transaction, user_id: int, midnight: datetime) -> int:
    that_day = col(Alert.created_at).between(midnight, midnight + timedelta(days=1))
    counted = Alert.user_id == user_id, that_day, col(Alert.counted)
    return tx.exec(select(func.count()).where(*counted)).one()


def on_news_since(tx: Transaction, user_id: int, since: datetime, limit: int) -> Sequence[Alert]:
    cites_news = select(Citation).where(
        Citation.alert_id == Alert.id, col(Citation.digest).is_not(None)
    )
    mine = select(Alert).where(
        Alert.user_id == user_id, Alert.created_at >= since, cites_news.exists()
    )
    return tx.exec(mine.order_by(col(Alert.id).desc()).limit(limit)).all()


def last_on_threads(tx: Transaction, user_id: int, threads: Collection[str]) -> dict[str, Alert]:
    cited = select(Citation.thread, Alert).join(Alert)
    mine = cited.where(Alert.user_id == user_id, col(Citation.thread).in_(threads))
    return dict(tx.exec(mine.order_by(col(Alert.id))).all())


def on_item(
    tx: Transaction, user_id: int, item_id: int, since: datetime
) -> Sequence[tuple[Alert, str | None]]:
    """Each with the digest of what the item said then."""
    about = Citation.item_id == item_id, ~col(Citation.is_quote)
    citing = select(Alert, Citation.digest).join(Citation).where(*about)
    return tx.exec(citing.where(Alert.user_id == user_id, Alert.created_at >= since)).all()


def items_of(tx: Transaction, user_id: int, alert_id: int) -> Sequence[StoredItem]:
    cited = select(StoredItem).join(Citation, col(Citation.item_id) == StoredItem.id)
    its = Citation.alert_id == alert_id, ~col(Citation.is_quote), StoredItem.user_id == user_id
    return tx.exec(cited.where(*its)).all()


def news_in(tx: Transaction, alert_id: int) -> Sequence[int]:
    its = Citation.alert_id == alert_id, col(Citation.digest).is_not(None)
    return tx.exec(select(Citation.item_id).where(*its)).all()


def open_citing(
    tx: Transaction, user_id: int, item_ids: Collection[int]
) -> list[tuple[Alert, Sequence[int]]]:
    """Each with all the items that it cites."""
    about = ~col(Citation.is_quote)
    citing = select(Citation.alert_id).where(col(Citation.item_id).in_(item_ids), about)
    return [
        (alert, tx.exec(select(Citation.item_id).where(Citation.alert_id == alert.id, about)).all())
        for alert in tx.exec(select(Alert).where(col(Alert.id).in_(citing))).all()
        if alert.user_id == user_id and alert.feedback is None
    ]


def damped_by(tx: Transaction, alert: Alert) -> Sequence[Alert]:
    waiting = Alert.hold == Hold.DAMPED, col(Alert.release_at).is_not(None)
    its_items = select(Citation.item_id).where(Citation.alert_id == alert.id)
    citing = select(Alert).join(Citation).where(col(Citation.item_id).in_(its_items))
    return tx.exec(citing.where(*waiting)).all()


_ON_SIMILAR_ITEMS = (
    select(Alert, Citation.digest, StoredItem)
    .join(Citation, col(Citation.alert_id) == Alert.id)
    .join(StoredItem, col(StoredItem.id) == Citation.item_id)
    .where(or_(Citation.digest == bindparam("digest"), Citation.thread == bindparam("thread")))
    .where(col(StoredItem.timestamp).between(bindparam("earliest"), bindparam("latest")))
)


def on_similar(
    tx: Transaction, user_id: int, digest: str, thread: str, dated: tuple[datetime, datetime]
) -> list[tuple[Alert, str | None, StoredItem]]:
    """Those on an item of that time which has the same words or the same thread."""
    wanted = {"digest": digest, "thread": thread, "earliest": dated[0], "latest": dated[1]}
    # Filtered here, or SQLite would walk all of the user's alerts instead of the few citations.
    return [row for row in tx.exec(_ON_SIMILAR_ITEMS, params=wanted) if row[0].user_id == user_id]


def sent_since(tx: Transaction, user_id: int, since: datetime) -> list[tuple[str, str]]:
    """The priority and the task of each alert that was raised since then and has gone out."""
    sent = col(Alert.message).is_not(None), col(Alert.release_at).is_(None), ~col(Alert.timely)
    recent = select(Alert.priority, Alert.task).where(Alert.user_id == user_id, *sent)
    return list(tx.exec(recent.where(col(Alert.created_at).between(since, tx.now))))


def about_condition(tx: Transaction, user_id: int, key: str) -> Sequence[Alert]:
    return tx.exec(select(Alert).where(Alert.user_id == user_id, Alert.condition == key)).all()


def open_of_task(tx: Transaction, user_id: int, task_id: int) -> Sequence[Alert]:
    its = Alert.user_id == user_id, Alert.task_id == task_id, col(Alert.feedback).is_(None)
    return tx.exec(select(Alert).where(*its)).all()


def conditions(tx: Transaction, user_id: int) -> Sequence[Condition]:
    return tx.exec(select(Condition).where(Condition.user_id == user_id)).all()


def condition(tx: Transaction, user_id: int, key: str) -> Condition | None:
    return tx.get(Condition, (user_id, key))


def standing_conditions(tx: Transaction) -> Sequence[Condition]:
    return tx.exec(select(Condition).where(col(Condition.problem).is_not(None))).all()


def is_announced(tx: Transaction, user_id: int, key: str) -> bool:
    return tx.get(Announced, (user_id, key)) is not None


def announced(tx: Transaction, user_id: int, keys: Collection[str]) -> set[str]:
    mine = select(Announced.key).where(Announced.user_id == user_id)
    return set(tx.exec(mine.where(col(Announced.key).in_(keys))))


def settle(tx: Transaction, user_id: int, item_id: int) -> None:
    tx.merge(Announced(user_id=user_id, key=settled_key(item_id), starts_at=tx.now))


def settled_key(item_id: int) -> str:
    """Announced under this key, an item has been dealt with, and is no open loop."""
    return f"{SETTLED}{item_id}"


def prune(tx: Transaction, before: datetime) -> None:
    tx.exec(delete(Alert).where(col(Alert.created_at) < before, col(Alert.release_at).is_(None)))
    tx.exec(delete(Announced).where(col(Announced.starts_at) < before))
