"""Adding, testing and removing a user's sources."""

import re
from collections.abc import Mapping
from contextlib import aclosing
from itertools import count
from urllib.parse import urlsplit

from bot.memory.ingest import name_source, remove_source
from bot.net.guard import Guard
from bot.settings.schema import Models
from bot.sources.batches import GUARDED, batches_of, guard_for, lock_name, store_batch
from bot.sources.contract import Batch, Poll, SourceError, SourceKind
from bot.sources.isolation.parser import Parser
from bot.sources.kinds import kind_of
from bot.sources.vault import Vault
from storage import events, evidence, sources
from storage.database import Database, Transaction
from storage.locks import Locks
from storage.memory import items
from storage.sources import Source

NAME = re.compile(r"\w[\w .-]{0,39}")


async def _first_batch(
    db: Database, kind: SourceKind, settings: Mapping[str, str], source: Source, guard: Guard | None
) -> Batch:
    guard, parser = guard_for(settings, guard), Parser(source.user_id)
    poll = Poll(source.source_id, settings, {}, db.clock(), guard, parser)
    async with aclosing(batches_of(kind, poll)) as batches:
        return await anext(batches, Batch())


async def add(
    db: Database,
    locks: Locks,
    vault: Vault,
    user_id: int,
    kind: SourceKind,
    name: str,
    settings: Mapping[str, str],
    *,
    guard: Guard | None = None,
) -> Source:
    """Only if it can be read. Whatever arrives from now on is news, even before the next poll.

    With a guard, the source is held to one for good.
    """
    settings = {**settings, GUARDED: "yes"} if guard else settings
    name = name or await db.read(_free_name, user_id, kind.name)
    if not NAME.fullmatch(name):
        raise SourceError("A name is up to 40 letters, digits, spaces, dots and dashes.")
    await db.read(_check_free, user_id, name)
    source = Source(
        user_id=user_id,
        kind=kind.name,
        name=name,
        source_kind=kind.source_kind,
        sealed_settings=vault.seal(settings),
        created_at=db.clock(),
        due_at=db.clock(),
    )
    first = await _first_batch(db, kind, settings, source, guard)
    await db.write(_insert, source)
    async with locks.hold(lock_name(source.id)):
        if not await db.read(sources.cursor, source.id):  # Or the service was quicker.
            await store_batch(db, source, first)
    return source


async def problem_of(
    db: Database,
    vault: Vault,
    kinds: Mapping[str, SourceKind],
    source: Source,
    guard: Guard | None = None,
) -> str | None:
    """Try a source afresh, storing nothing. One that has mended need not sit out its back-off."""
    try:
        settings = vault.open(source.sealed_settings)
        await _first_batch(db, kind_of(source.kind, kinds), settings, source, guard)
    except SourceError as error:
        return str(error)
    if source.problem:
        await db.write(sources.bring_forward, db.clock(), source.id)
    return None


def remove(tx: Transaction, source: Source, *, forget: bool = False) -> None:
    """Its events go, since nothing would keep them true. Its items stay unless `forget`."""
    events.remove_of_source(tx, source.user_id, source.source_id)
    if forget:
        # A folder also yields mail, events and feed entries.
        for kind in {source.source_kind, "email", "calendar", "feed"}:
            remove_source(tx, source.user_id, kind, source.source_id)
        for row in evidence.of_user(tx, source.user_id):
            if items.get(tx, source.user_id, row.item_id) is None:
                tx.delete(row)
    sources.remove(tx, source.id)
    tx.shred = True


def holds_password(address: str) -> bool:
    return ":" in address.split("://")[-1].split("/")[0].rpartition("@")[0]


def seen_by(models: Models) -> list[str]:
    """The models that a source's text may be sent to."""
    specs = filter(None, vars(models).values())
    return sorted({f"{it} at {urlsplit(it.url).hostname}" if it.url else str(it) for it in specs})


def disclosure(models: list[str]) -> str:
    if models:
        return f"Its text may be sent to: {', '.join(models)}."
    return "No model is set, so no provider sees its text until one is."


def _free_name(tx: Transaction, user_id: int, stem: str) -> str:
    names = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
    return next(name for name in names if not sources.named(tx, user_id, name))


def _check_free(tx: Transaction, user_id: int, name: str) -> None:
    if sources.named(tx, user_id, name):
        raise SourceError(f"There is already a source called “{name}”: pick another, or remove it.")


def _insert(tx: Transaction, source: Source) -> None:
    _check_free(tx, source.user_id, source.name)
    tx.insert(source)
    name_source(tx, source.user_id, source.source_kind, source.source_id, source.name)
