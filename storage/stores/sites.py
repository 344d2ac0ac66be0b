"""The sites that a user lets the model read without asking."""

from sqlalchemy import bindparam
from sqlmodel import Field, SQLModel, select

from storage.columns import owner_id
from storage.transaction import Transaction


class AllowedSite(SQLModel, table=True):
    __tablename__ = "allowed_sites"

    user_id: int = owner_id(primary_key=True)
    site: str = Field(primary_key=True)


_OF_USER = select(AllowedSite.site).where(AllowedSite.user_id == bindparam("user"))


def of_user(tx: Transaction, user_id: int) -> frozenset[str]:
    return frozenset(tx.run(_OF_USER, user=user_id).scalars())


def allow(tx: Transaction, user_id: int, site: str) -> None:
    tx.merge(AllowedSite(user_id=user_id, site=site))


def disallow(tx: Transaction, user_id: int, site: str) -> bool:
    """Says whether it was allowed."""
    if allowed := tx.get(AllowedSite, (user_id, site)):
        tx.delete(allowed)
    return allowed is not None
