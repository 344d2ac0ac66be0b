"""Running one poll of one source, and storing what it yields."""

from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing
from typing import TypeVar

from bot.memory.ingest import lookup, rename
from bot.net.guard import Guard
from bot.sources import agenda, kept, own_addresses
from bot.sources.contract import Batch, ItemKey, Poll, SourceError, SourceKind
from bot.sources.digest import TWIN, digest
from bot.sources.ingestion import GROUP_ITEMS, Ingestion, report_failures
from bot.sources.mail import copies
from bot.sources.readers.base import Failure
from bot.text.i18n import N_
from storage.database import Database
from storage.stores import evidence, mails, sources, users
from storage.stores.mails import EMAIL
from storage.stores.memory import items
from storage.stores.sources import Source
from storage.stores.users import User
from storage.transaction import Transaction

T = TypeVar("T")
BATCH_SECONDS = 300
REPORTED = "\x1freported:"
"""Starts the cursor entries that are ours and not the kind's: a failure that the user knows of."""

GUARDED = "guarded"
"""Marks a source that was added on the web. It is sealed with the address, so they never part."""


class SourceRemoved(Exception):
    pass


def lock_name(source_id: int) -> str:
    """Held while polling, so that two processes never move one cursor."""
    return f"source-{source_id}"


def guard_for(settings: Mapping[str, str], guard: Guard | None) -> Guard | None:
    """A guarded source stays so even for a caller that brings no list of allowed hosts."""
    return (guard or Guard()) if GUARDED in settings else None


async def batches_of(kind: SourceKind, poll: Poll) -> AsyncGenerator[Batch, None]:
    """Whatever goes wrong in the kind, a hang included, comes out as a `SourceError`."""
    try:
        async with aclosing(kind.poll(poll)) as batches:
            while True:
                async with poll.parser.timeout_apart_from_parsing(BATCH_SECONDS):
                    batch = await anext(batches, None)
                if batch is None:
                    return
                yield batch
    except SourceError:
        raise
    except TimeoutError:
        raise SourceError(N_("It took too long to answer: check that it is up.")) from None
    except Exception as error:
        # The message may hold an address or a password, so only the type is told.
        raise SourceError(
            N_("Reading it failed with {error}: check its settings.", error=type(error).__name__)
        ) from None


def cursor_of(tx: Transaction, source_id: int) -> dict[str, str]:
    entries = sources.cursor(tx, source_id).items()
    return {key: value for key, value in entries if not key.startswith(REPORTED)}


async def store_batch(db: Database, source: Source, batch: Batch) -> None:
    if batch == Batch():
        return
    user_id, user = source.user_id, await db.read(_user_of, source)
    ingestion = Ingestion(db, user, lambda tx: _user_of(tx, source), source.id)
    await _write_each(
        db,
        source,
        batch.addresses,
        lambda tx, one: own_addresses.learn(tx, user_id, [one], source.source_id),
    )
    renamed = await db.read(agenda.new_ids, user_id, batch) if batch.withdrawn else {}
    await _write_each(
        db, source, [*renamed], lambda tx, key: _rename(tx, user_id, key, renamed[key])
    )
    brought = [*batch.news, *batch.backlog] if source.generation > 1 else []
    await _write_each(db, source, brought, lambda tx, item: kept.adopt_twins(tx, source, item))
    if batch.news:
        await ingestion.store(batch.news, lambda _: True, settles=batch.settles)
    if batch.backlog:
        await ingestion.store(batch.backlog, lambda _: False)
    for listing in batch.listings:
        await copies.follow(db, source, listing)
    await _write_each(db, source, batch.removed, lambda tx, key: _remove(tx, user_id, key))
    declines = batch.declines_by_deleting
    await _write_each(
        db, source, batch.withdrawn, lambda tx, key: agenda.withdraw(tx, user_id, key, declines)
    )
    if (failures := [*batch.failures, *ingestion.failures]) or batch.cursor:
        await db.write(user_id, _finish, source, batch, failures)


def _user_of(tx: Transaction, source: Source) -> User:
    """Every write starts here, since any process may remove the source between two of them."""
    if sources.get(tx, source.id) is None:
        raise SourceRemoved
    return users.get(tx, source.user_id)


async def _write_each(
    db: Database, source: Source, entries: Sequence[T], change: Callable[[Transaction, T], None]
) -> None:
    def write(tx: Transaction, group: Sequence[T]) -> None:
        _user_of(tx, source)
        for entry in group:
            change(tx, entry)

    for start in range(0, len(entries), GROUP_ITEMS):
        await db.write(source.user_id, write, entries[start : start + GROUP_ITEMS])


def _remove(tx: Transaction, user_id: int, key: ItemKey) -> None:
    """A mail with a fingerprint goes by that, since others may share its id or have its content."""
    if key.source_kind == EMAIL and key.id.startswith(TWIN):
        mail = mails.with_fingerprint(tx, user_id, key.source_id, key.id.removeprefix(TWIN))
        item = items.get(tx, user_id, mail.item_id) if mail else None
    else:
        item = lookup(tx, user_id, *key)
        mail = mails.get(tx, user_id, item.id) if item else None
        item = None if mail and mail.fingerprint else item
    if item:
        if waiting := evidence.unsettled(tx, user_id, item.id):
            tx.delete(waiting)
        items.remove(tx, item)


def _rename(tx: Transaction, user_id: int, key: ItemKey, new_id: str) -> None:
    if item := lookup(tx, user_id, *key):
        rename(item, new_id)


def _finish(tx: Transaction, source: Source, batch: Batch, failures: list[Failure]) -> None:
    _user_of(tx, source)
    marks = {REPORTED + digest(str(failure)): failure for failure in failures}
    known = sources.cursor(tx, source.id) if marks else {}
    untold = [failure for mark, failure in marks.items() if mark not in known]
    report_failures(tx, source.user_id, N_("the source “{name}”", name=source.name), untold)
    sources.move_cursor(tx, source.id, {**batch.cursor, **dict.fromkeys(marks, "")})
