"""Where each of a user's tasks stands, and what the model made of the lines that it was asked."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import JSON, bindparam
from sqlmodel import Field, SQLModel, col, or_, select, update

from storage.columns import owner_id
from storage.transaction import Transaction

ABOUT_EVENTS = ("lead", "clashes")


class TaskState(SQLModel, table=True):
    """Only a finished one-off outlives its line, so that it stays finished if that comes back."""

    __tablename__ = "task_states"

    user_id: int = owner_id(primary_key=True)
    key: str = Field(primary_key=True)
    id: int = 0
    """The same when the line is reworded, and never used again for this user."""

    text: str = ""
    kind: str = ""
    plan: str = ""
    """A hash of what it does and when. While that stays, its times are not worked out afresh."""

    active: bool = True
    schedule: str | None = None
    """As first understood, since "every other Friday" depends on the day that it is read."""

    pause: str | None = None
    due_at: datetime | None = Field(default=None, index=True)
    wakes: int = Field(default=0, index=True)
    """Above zero, it is checked at once. A count, so that a change during a check is not lost."""

    since: datetime | None = None
    """For an expectation, from when an item counts."""

    checked_at: datetime | None = None
    outcome: str = ""
    finished: bool = False
    looks_back: bool = False
    """It is among the new tasks that the waiting second looks are for."""

    reads_sent: bool = False


class TaskForm(SQLModel, table=True):
    __tablename__ = "task_forms"

    user_id: int = owner_id(primary_key=True)
    key: str = Field(primary_key=True)
    line: str
    form: dict[str, Any] = Field(sa_type=JSON)
    """Empty if the model's answer was not valid."""

    unused_since: datetime | None = None


def of_user(tx: Transaction, user_id: int) -> dict[str, TaskState]:
    mine = select(TaskState).where(TaskState.user_id == user_id)
    return {state.key: state for state in tx.exec(mine)}


def get(tx: Transaction, user_id: int, key: str) -> TaskState | None:
    return tx.by_key(TaskState, user_id, key)


def users_with_due(tx: Transaction) -> Sequence[int]:
    due = or_(col(TaskState.due_at) <= tx.now, col(TaskState.wakes) > 0)
    return tx.exec(select(TaskState.user_id).where(due)).all()


def pauses(tx: Transaction, user_id: int) -> list[str]:
    mine = select(TaskState.pause).where(TaskState.user_id == user_id, col(TaskState.active))
    return list(filter(None, tx.exec(mine.where(col(TaskState.pause).is_not(None)))))


_WAKE = (
    update(TaskState)
    .where(col(TaskState.user_id) == bindparam("user"), col(TaskState.active))
    .where(col(TaskState.kind).in_(bindparam("kinds", expanding=True)), ~col(TaskState.finished))
    .values(wakes=TaskState.wakes + 1)
)


def wake(tx: Transaction, user_id: int, kinds: Collection[str]) -> None:
    tx.run(_WAKE, user=user_id, kinds=list(kinds))


def reads_sent(tx: Transaction, user_id: int) -> bool:
    wanting = TaskState.user_id == user_id, col(TaskState.active), col(TaskState.reads_sent)
    return tx.exec(select(TaskState.key).where(*wanting)).first() is not None


def forms(tx: Transaction, user_id: int) -> Sequence[TaskForm]:
    return tx.exec(select(TaskForm).where(TaskForm.user_id == user_id)).all()
