"""The lines of a user's documents that were written with outside text in the prompt.

A line is known by a hash of its words, so its mark also returns with an undo or an old version.
"""

from collections.abc import Iterable

from sqlalchemy import bindparam
from sqlmodel import Field, SQLModel, col, delete, select

from storage.columns import owner_id
from storage.transaction import Transaction


class MarkedLine(SQLModel, table=True):
    __tablename__ = "marked_lines"

    user_id: int = owner_id(primary_key=True)
    digest: str = Field(primary_key=True)


_OF_USER = select(MarkedLine.digest).where(MarkedLine.user_id == bindparam("user"))


def of_user(tx: Transaction, user_id: int) -> set[str]:
    return set(tx.run(_OF_USER, user=user_id).scalars())


def add(tx: Transaction, user_id: int, digests: Iterable[str]) -> None:
    if new := set(digests) - of_user(tx, user_id):
        tx.put(*(MarkedLine(user_id=user_id, digest=digest) for digest in new))


def remove(tx: Transaction, user_id: int, digest: str) -> None:
    mine = col(MarkedLine.user_id) == user_id
    tx.exec(delete(MarkedLine).where(mine, col(MarkedLine.digest) == digest))
