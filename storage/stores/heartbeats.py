"""Each user's heartbeat: its schedule, and the log of its decisions."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Index
from sqlmodel import SQLModel, col, delete, func, or_, select, update

from storage.columns import json_list, owner_id, row_id
from storage.stores.users import User
from storage.transaction import Transaction


class Heartbeat(SQLModel, table=True):
    __tablename__ = "heartbeats"

    user_id: int = owner_id(primary_key=True)
    scheduled_from: datetime
    """The next scheduled tick is one interval after this."""

    requested: bool = False
    catching_up_until: datetime | None = None
    tasks_stamp: str = ""
    """HEARTBEAT.md's size and time when its tasks were last taken in."""

    last_task_id: int = 0
    forms_revision: int = 0
    read_tasks_at: datetime | None = None
    """When the model is to be asked about the lines that wait for it."""

    reading_failures: int = 0

    last_tick_at: datetime | None = None
    last_decision: str | None = None
    total_ticks: int = 0
    total_escalations: int = 0

    early_triage_at: datetime | None = None
    failures: int = 0
    failed_at: datetime | None = None
    failed_usd: float = 0
    """What the last failure of triage cost."""

    quiet: str | None = None
    """Quiet hours as the user set them, or "off". None leaves the default."""

    file_quiet: str | None = None
    wake_for_high: bool = False


class Tick(SQLModel, table=True):
    """A tick that had something to decide. Idle ticks are only counted."""

    __tablename__ = "ticks"
    __table_args__ = (Index("ix_ticks_user", "user_id", "id"),)

    id: int = row_id()
    user_id: int = owner_id()
    tick_at: datetime
    decision: str = "noop"
    reason: str = ""
    actions: list[dict[str, Any]] = json_list()
    usd: float = 0
    cited: list[int] = json_list()
    """The items that it acted on. Only their ids, so that what is forgotten is gone here too."""

    passed_over: list[int] = json_list()


def of_user(tx: Transaction, user_id: int) -> Heartbeat:
    return tx.get_one(Heartbeat, user_id)


def start(tx: Transaction, user_id: int) -> None:
    if tx.get(Heartbeat, user_id) is None:
        tx.insert(Heartbeat(user_id=user_id, scheduled_from=tx.now))


def wanted(
    tx: Transaction, scheduled_before: datetime | None, ids: Collection[int]
) -> Sequence[Heartbeat]:
    """Those that were asked for, are due by the schedule, or are among `ids`."""
    reasons = [col(Heartbeat.requested), col(Heartbeat.user_id).in_(ids)]
    due = [col(Heartbeat.scheduled_from) <= scheduled_before] if scheduled_before else []
    return tx.exec(select(Heartbeat).where(or_(*reasons, *due))).all()


def users_with_tasks_to_read(tx: Transaction) -> Sequence[int]:
    return tx.exec(select(Heartbeat.user_id).where(col(Heartbeat.read_tasks_at) <= tx.now)).all()


def count_idle_ticks(tx: Transaction, user_ids: Collection[int], decision: str) -> None:
    idle = update(Heartbeat).where(col(Heartbeat.user_id).in_(user_ids))
    counted = idle.values(
        scheduled_from=tx.now,
        last_tick_at=tx.now,
        last_decision=decision,
        total_ticks=Heartbeat.total_ticks + 1,
    )
    tx.exec(counted, execution_options={"synchronize_session": False})


def stamps(tx: Transaction) -> Sequence[tuple[int, str, str]]:
    """Each user's id, name and tasks stamp."""
    return tx.exec(select(User.id, User.name, Heartbeat.tasks_stamp).join(Heartbeat)).all()


def latest_tick(tx: Transaction, user_id: int) -> Tick | None:
    mine = select(Tick).where(Tick.user_id == user_id)
    return tx.exec(mine.order_by(col(Tick.id).desc()).limit(1)).first()


def recent_ticks(
    tx: Transaction, user_id: int, limit: int, decisions: Collection[str] = (), offset: int = 0
) -> Sequence[Tick]:
    """Without `decisions`, whatever they decided."""
    mine = select(Tick).where(Tick.user_id == user_id).order_by(col(Tick.id).desc())
    if decisions:
        mine = mine.where(col(Tick.decision).in_(decisions))
    return tx.exec(mine.limit(limit).offset(offset)).all()


def count_ticks(tx: Transaction, user_id: int, since_id: int = 0) -> int:
    return tx.exec(select(func.count()).where(Tick.user_id == user_id, Tick.id >= since_id)).one()


def prune(tx: Transaction, before: datetime) -> None:
    tx.exec(delete(Tick).where(col(Tick.tick_at) < before))
