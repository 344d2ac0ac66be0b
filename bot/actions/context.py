"""What an action has to work with."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from bot.net.guard import Guard
from bot.sources.writing.connection import Connection, NotDone, allow_command
from bot.text.i18n import N_
from bot.text.markdown import shorten
from storage.database import Database
from storage.stores import sources
from storage.stores.memory import items
from storage.stores.sources import Source
from storage.stores.users import User
from storage.transaction import Transaction


@dataclass(frozen=True)
class ActionContext:
    db: Database
    user: User
    folder: Path
    guard: Guard
    open: Callable[[Source], Awaitable[Connection]]
    write_reply: Callable[[int], Awaitable[str]]
    """Has a model answer the mail with this id."""

    async def connect(self, source_id: int) -> Connection:
        return await self.open(await self.db.read(writable, self.user, source_id))


def writable(tx: Transaction, user: User, source_id: int) -> Source:
    source = sources.get(tx, source_id)
    if source is None or source.user_id != user.id:
        raise NotDone(N_("Its source has been removed."))
    if not source.may_write:
        raise NotDone(
            N_(
                "I may only read “{name}”. To let me act on it, allow writing on the dashboard, "
                "or run: {command}",
                name=shorten(source.name, 40),
                command=allow_command(user, source),
            )
        )
    return source


def source_of(tx: Transaction, user_id: int, item_id: int) -> Source | None:
    item = items.get(tx, user_id, item_id)
    own = sources.of_user(tx, user_id) if item else ()
    return next((one for one in own if item and one.source_id == item.source_id), None)


def writable_source_of(tx: Transaction, user: User, item_id: int) -> Source:
    source = source_of(tx, user.id, item_id)
    if source is None or source.kind in ("ics", "folder"):
        raise NotDone(N_("It did not come from a connected account, so I cannot act on it."))
    return writable(tx, user, source.id)
