"""Everything that is done in a user's name, from its request to its outcome. Rows stay for good."""

import hashlib
import json
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, String
from sqlmodel import Field, SQLModel, col, func, select, update

from storage.columns import NEVER_REUSE_IDS, owner_id, row_id
from storage.transaction import Transaction

TOPIC = "actions"


class State(StrEnum):
    SUGGESTED = "suggested"
    """The heartbeat has written a draft, which waits to be asked for."""

    REQUESTED = "requested"
    PROPOSED = "proposed"
    APPROVED = "approved"
    ATTEMPTED = "attempted"
    """It may have happened. Nothing leads from here back to `APPROVED`."""

    PERFORMED = "performed"
    """It has happened, and only tidying up is left, such as the copy in Sent."""

    DONE = "done"
    FAILED = "failed"
    UNKNOWN = "unknown"
    CANCELLED = "cancelled"
    REPLACED = "replaced"


UNDER_WAY = (State.REQUESTED, State.APPROVED, State.ATTEMPTED, State.PERFORMED)
NOT_BEGUN = (State.SUGGESTED, State.REQUESTED, State.PROPOSED, State.APPROVED)


class Action(SQLModel, table=True):
    __tablename__ = "actions"
    __table_args__ = NEVER_REUSE_IDS

    id: int = row_id()
    user_id: int = owner_id(index=True)
    state: State = Field(sa_type=String, index=True)
    content: dict[str, Any] = Field(sa_type=JSON)
    """The request and, once that is prepared, the plan. A plan is never changed."""

    summary: str = ""
    reaches_others: bool = False
    item_id: int | None = None
    """The mail or event that it is about."""

    channel: str | None = None
    chat_id: str | None = None
    thread: str | None = None
    created_at: datetime
    expires_at: datetime
    """Until when it may be approved, begun or undone, whichever comes next."""

    approved_at: datetime | None = None
    approved_by: str | None = None
    """The account that tapped, such as `telegram:1`, or else `dashboard`."""

    ended_at: datetime | None = None
    outcome: str = ""
    undo: dict[str, Any] = Field(default={}, sa_type=JSON)
    """The plan that takes it back, while there is one."""

    @property
    def seal(self) -> str:
        """A button names this too, since a restored database gives out its ids a second time."""
        return hashlib.sha256(json.dumps(self.content, sort_keys=True).encode()).hexdigest()[:6]

    def command(self, verb: str) -> str:
        return f"/action {verb} {self.id} {self.seal}"


def get(tx: Transaction, user_id: int, action_id: int) -> Action | None:
    action = tx.by_key(Action, action_id)
    return action if action and action.user_id == user_id else None


_UNDER_WAY = select(Action.id, Action.user_id).where(col(Action.state).in_(UNDER_WAY))


def under_way(tx: Transaction) -> dict[int, int]:
    """The user's id by the action's."""
    return dict(tx.exec(_UNDER_WAY).all())


def in_state(tx: Transaction, user_id: int, *states: State) -> Sequence[Action]:
    mine = select(Action).where(Action.user_id == user_id, col(Action.state).in_(states))
    return tx.exec(mine.order_by(col(Action.id))).all()


def suggested_for(tx: Transaction, user_id: int, item_id: int) -> Action | None:
    its = select(Action).where(Action.user_id == user_id, Action.item_id == item_id)
    fresh = its.where(Action.state == State.SUGGESTED, Action.expires_at > tx.now)
    return tx.exec(fresh.order_by(col(Action.id).desc())).first()


def latest_approved(tx: Transaction, user_id: int, limit: int, offset: int = 0) -> Sequence[Action]:
    mine = select(Action).where(Action.user_id == user_id, col(Action.approved_at).is_not(None))
    return tx.exec(mine.order_by(col(Action.id).desc()).limit(limit).offset(offset)).all()


def count_approved(tx: Transaction, user_id: int) -> int:
    return tx.exec(
        select(func.count(col(Action.approved_at))).where(Action.user_id == user_id)
    ).one()


def sends_since(tx: Transaction, user_id: int, since: datetime) -> int:
    """Those that have reached someone, or may have."""
    went = col(Action.state).not_in([State.FAILED, State.CANCELLED])
    sends = Action.user_id == user_id, col(Action.reaches_others), col(Action.approved_at) >= since
    return tx.exec(select(func.count()).where(*sends, went)).one()


def distrust_restored(tx: Transaction) -> None:
    """What a backup shows as open may have been carried out since, so none of it may start."""
    for old, new in ((State.APPROVED, State.ATTEMPTED), (State.PROPOSED, State.CANCELLED)):
        tx.exec(update(Action).where(col(Action.state) == old).values(state=new))
