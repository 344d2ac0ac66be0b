"""What is left of a forgotten phrase: enough to know it again, but not to read it."""

from collections.abc import Sequence

from sqlalchemy import bindparam
from sqlmodel import SQLModel, col, select

from storage.columns import owner_id, row_id
from storage.transaction import Transaction


class Tombstone(SQLModel, table=True):
    __tablename__ = "memory_tombstones"

    id: int = row_id()
    user_id: int = owner_id(index=True)
    salt: bytes
    digest: bytes
    length: int
    checksum: int
    """A few bits that rule out most places in a text without hashing them."""

    last_item_id: int
    """Items above this one were first stored after the phrase was forgotten."""


_OF_USER = (
    select(Tombstone).where(Tombstone.user_id == bindparam("user")).order_by(col(Tombstone.id))
)


def of_user(tx: Transaction, user_id: int) -> Sequence[Tombstone]:
    return tx.exec(_OF_USER, params={"user": user_id}).all()
