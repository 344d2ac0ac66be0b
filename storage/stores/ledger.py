"""What the models cost, summed by user, day, purpose and model."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from sqlalchemy import bindparam
from sqlmodel import Field, SQLModel, case, col, func, select, update

from storage.transaction import Transaction

TOTAL_LOCK = -1


class LedgerRow(SQLModel, table=True):
    __tablename__ = "ledger"

    user_id: int = Field(primary_key=True)
    """No foreign key: what a removed user spent still counts towards the total budget."""

    day: date = Field(primary_key=True)
    """In the user's time zone."""

    purpose: str = Field(primary_key=True)
    model: str = Field(primary_key=True)
    background: bool = Field(primary_key=True)
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    charged_usd: float = 0
    estimated_usd: float = 0


@dataclass(frozen=True)
class Spent:
    """In USD."""

    day: float = 0
    month: float = 0
    background_day: float = 0
    background_month: float = 0
    everyone_month: float = 0
    charging_models: frozenset[str] = frozenset()
    """Those whose provider has itself charged this month, whatever price they are set to."""


USD = col(LedgerRow.charged_usd) + col(LedgerRow.estimated_usd)


_KEY = "user_id", "day", "purpose", "model", "background"
_SUMS = [name for name in LedgerRow.model_fields if name not in _KEY]
_ADD = (
    update(LedgerRow)
    .where(*(getattr(LedgerRow, name) == bindparam(f"its_{name}") for name in _KEY))
    .values({name: getattr(LedgerRow, name) + bindparam(f"its_{name}") for name in _SUMS})
)


def record(tx: Transaction, call: LedgerRow) -> None:
    if not tx.run(_ADD, **{f"its_{name}": value for name, value in call}).rowcount:
        tx.put(call)


def lock_total(tx: Transaction) -> None:
    """Until the commit, make other users' writes that also read everyone's total wait."""
    if tx.scope is not None:  # Otherwise this is the only write.
        tx.run(select(func.pg_advisory_xact_lock(TOTAL_LOCK)))


_CHARGING = case((col(LedgerRow.charged_usd) > 0, LedgerRow.model))
_SPENT = select(col(LedgerRow.day), col(LedgerRow.background), USD, _CHARGING).where(
    LedgerRow.user_id == bindparam("user"), LedgerRow.day >= bindparam("first")
)
_SPENT_BY_ALL = select(func.sum(USD)).where(LedgerRow.day >= bindparam("first"))


def spent(tx: Transaction, user_id: int, today: date, *, with_everyone: bool) -> Spent:
    first = today.replace(day=1)
    rows = tx.run(_SPENT, user=user_id, first=first).all()
    month = [row[:3] for row in rows]
    return Spent(
        day=sum(usd for day, _, usd in month if day >= today),
        month=sum(usd for _, _, usd in month),
        background_day=sum(usd for day, background, usd in month if background and day >= today),
        background_month=sum(usd for _, background, usd in month if background),
        everyone_month=(tx.run(_SPENT_BY_ALL, first=first).scalar() or 0) if with_everyone else 0,
        charging_models=frozenset(model for *_, model in rows if model),
    )


def since(tx: Transaction, user_id: int, first: date) -> Sequence[LedgerRow]:
    mine = select(LedgerRow).where(LedgerRow.user_id == user_id, LedgerRow.day >= first)
    return tx.exec(mine.order_by(col(LedgerRow.day))).all()
