"""Changing a source's sealed settings while it is in use, as a refreshed token does."""

import asyncio
import shlex
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass

from bot.delivery.audience import speaking_to
from bot.delivery.post import post
from bot.sources.contract import SourceError
from bot.sources.vault import Vault
from bot.text.i18n import N_, _
from bot.text.markdown import escape
from storage.database import Database
from storage.locks import Locks
from storage.stores import sources, users
from storage.stores.sources import Source
from storage.transaction import Transaction


@dataclass(frozen=True)
class StoredSettings:
    db: Database
    locks: Locks
    vault: Vault
    source: Source

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[Mapping[str, str]]:
        # Not the lock of a poll, which a long backlog can hold for hours.
        async with self.locks.hold(f"source-settings-{self.source.id}"):
            current = await self.db.read(self._current)
            yield await asyncio.to_thread(self.vault.open, current.sealed_settings)

    async def save(self, settings: Mapping[str, str], *, ask_to_sign_in: bool = False) -> None:
        sealed = await asyncio.to_thread(self.vault.seal, settings)

        def write(tx: Transaction) -> None:
            source = self._current(tx)
            source.sealed_settings = sealed
            if ask_to_sign_in:
                with speaking_to(tx, source.user_id):
                    post(tx, source.user_id, _how_to_sign_in(tx, source))

        await self.db.write(self.source.user_id, write)

    def _current(self, tx: Transaction) -> Source:
        if source := sources.get(tx, self.source.id):
            return source
        raise SourceError(N_("The source has been removed."))


@dataclass
class DraftSettings:
    """Those of a source that is being tested, before it is stored."""

    settings: Mapping[str, str]

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[Mapping[str, str]]:
        yield self.settings

    async def save(self, settings: Mapping[str, str], *, ask_to_sign_in: bool = False) -> None:
        self.settings = settings


def _how_to_sign_in(tx: Transaction, source: Source) -> str:
    user = users.get(tx, source.user_id)
    words = ["tidings", "sources", "add", source.kind, "--name", source.name]
    command = shlex.join(words if user.is_owner else [*words, "--user", user.name])
    return _(
        "I can no longer read “{name}”: its sign-in has expired or was revoked. To sign in again, "
        "run `{command}`, or open the dashboard and press “Sign in again” under Sources. Nothing "
        "is lost: I will then catch up on what came meanwhile.",
        name=escape(source.name),
        command=command,
    )
