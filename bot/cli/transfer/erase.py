"""Removing a person, and everything of theirs."""

import shutil
from contextlib import AsyncExitStack
from pathlib import Path

from bot.cli.transfer.disk import TransferError
from bot.service.app import App
from storage.stores import outbox, users
from storage.stores.codes import Guesses, Stranger
from storage.stores.users import User
from storage.transaction import Transaction


def check_erasable(user: User) -> None:
    if user.is_owner:
        raise TransferError("The owner cannot be removed. To erase all, delete the data folder.")


async def erase(app: App, user: User) -> list[str]:
    """Gives the accounts that a setting still lets in, and that could so start afresh."""
    check_erasable(user)
    folder = app.documents.folder(user)

    def remove(tx: Transaction) -> list[str]:
        accounts = users.accounts_of(tx, user.id)
        allowed = [str(one) for one in accounts if app.admission.allows(one.channel, one.sender_id)]
        for account in accounts:
            key = account.channel, account.sender_id
            outbox.unroute(tx, *key)
            for trace in filter(None, [tx.get(Stranger, key), tx.get(Guesses, str(account))]):
                tx.delete(trace)
        # The folder goes first: left behind, it would pass to the next person of that name.
        _remove_folder(folder)
        app.documents.notes.drop_all(user.id)
        tx.delete(users.get(tx, user.id))
        tx.shred = True
        return allowed

    async with AsyncExitStack() as held:
        for work in ("turn", "tick", "compaction"):
            await held.enter_async_context(app.locks.hold(f"{work}-{user.id}"))
        return await app.db.write_global(remove)


def _remove_folder(folder: Path) -> None:
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        shutil.rmtree(folder)
