"""Adding, testing and removing a user's sources."""

import re
import shlex
from collections.abc import Iterable, Mapping
from contextlib import aclosing, suppress
from itertools import count
from urllib.parse import urlsplit

from bot.memory.ingest import lookup, name_source, remove_source
from bot.net.guard import Guard
from bot.settings.schema import Models
from bot.sources import kept
from bot.sources.batches import (
    GUARDED,
    SourceRemoved,
    batches_of,
    cursor_of,
    guard_for,
    lock_name,
    store_batch,
)
from bot.sources.contract import Batch, ItemKey, Poll, SettingsStore, SourceError, SourceKind
from bot.sources.erasure import erase_copies
from bot.sources.isolation.parser import Parser
from bot.sources.kinds import can_write, item_kinds, kind_of, sends_mail
from bot.sources.kinds.accounts.account import Account
from bot.sources.kinds.folder import Folder, keys_held
from bot.sources.readers.base import one_line
from bot.sources.sealed import DraftSettings, StoredSettings
from bot.sources.vault import Vault
from bot.sources.writing.connection import Connection, allow_command
from bot.sources.writing.mail_account import MailAccount
from bot.sources.writing.smtp import check_server
from storage.database import Database
from storage.locks import Locks
from storage.stores import erasure, events, sources, users
from storage.stores.mails import EMAIL
from storage.stores.memory import items
from storage.stores.sources import Source, filed_under
from storage.transaction import Transaction

NAME = re.compile(r'\w[^#;"`/\\<>]{0,39}')
"""What it leaves out has a meaning in an item's id, an alert's origin, a filter or a path."""


async def _fresh_poll(
    db: Database, store: SettingsStore, source: Source, guard: Guard | None
) -> Poll:
    async with store.locked() as current:
        settings = dict(current)
    guard, parser = guard_for(settings, guard), Parser(source.user_id)
    return Poll(source.source_id, settings, {}, db.clock(), guard, parser, store, db.clock)


async def _first_batch(
    db: Database, kind: SourceKind, store: SettingsStore, source: Source, guard: Guard | None
) -> Batch:
    poll = await _fresh_poll(db, store, source, guard)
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
    may_write: bool = False,
) -> Source:
    """Only if it can be read. Whatever arrives from now on is news, even before the next poll.

    With a guard, the source is held to one for good.
    """
    settings = {**settings, GUARDED: "yes"} if guard else settings
    name = name or await db.read(_free_name, user_id, kind.name)
    await db.read(check_name, user_id, name)
    if may_write:
        check_can_write(kind)
    if sends_mail(kind) and settings.get("smtp"):
        check_server(settings["smtp"])
    yields = item_kinds(kind, settings)
    source = Source(
        user_id=user_id,
        kind=kind.name,
        name=name,
        source_kind=yields[0],
        sealed_settings="",
        created_at=db.clock(),
        due_at=db.clock(),
        may_write=may_write,
    )
    account = kept.account_of(settings)
    source.generation = await db.read(kept.generation_for, source, account)
    draft = DraftSettings(settings)
    first = await _first_batch(db, kind, draft, source, guard)
    source.sealed_settings = vault.seal(draft.settings)
    if first.trouble:
        source.problem, source.failing_since = first.trouble, db.clock()
    await db.write(source.user_id, _insert, source, account, yields)
    async with locks.hold(lock_name(source.id)):
        if not await db.read(sources.cursor, source.id):  # Or the service was quicker.
            with suppress(SourceRemoved):
                await store_batch(db, source, first)
    return source


def added(source: Source) -> str:
    trouble = f" It has a problem. {source.problem}" if source.problem else ""
    return f"Added {source.name}. Whatever arrives from now on is news.{trouble}"


def check_can_write(kind: SourceKind) -> None:
    if not can_write(kind):
        raise SourceError(f"A source of the kind “{kind.name}” can only be read.")


async def allow_writing(
    db: Database, locks: Locks, vault: Vault, kind: SourceKind, source: Source, smtp: str = ""
) -> bool:
    """False, with nothing changed, if an account must first sign in with wider scopes."""
    check_can_write(kind)
    store = StoredSettings(db, locks, vault, source)
    async with store.locked() as settings:
        if smtp and not _has_mailbox(kind, settings):
            raise SourceError("An SMTP server is for a mailbox.")
        if smtp:
            check_server(smtp)
        if isinstance(kind, Account) and not kind.has_write_scopes(settings):
            return False
        if smtp:
            await store.save({**settings, "smtp": smtp})
    await db.write(source.user_id, sources.allow_writing, source.id, True)
    return True


async def sending_warning(
    db: Database,
    locks: Locks,
    vault: Vault,
    kinds: Mapping[str, SourceKind],
    source: Source,
    guard: Guard | None,
) -> str | None:
    """Why a mailbox that may write could not send. It logs in to the SMTP server, and no more."""
    if not source.may_write:
        return None
    try:
        kind = kind_of(source.kind, kinds)
        poll = await _fresh_poll(db, StoredSettings(db, locks, vault, source), source, guard)
        if not _has_mailbox(kind, poll.settings):
            return None
        if (account := MailAccount(Connection(source, kind, poll))).can_send:
            await account.try_smtp_login()
            return None
    except SourceError as error:
        return f"Warning: it cannot send mail now. {error}"
    command = allow_command(await db.read(users.get, source.user_id), source, "--smtp", "HOST:PORT")
    where = " on the dashboard, or" if GUARDED in poll.settings else ""
    return (
        "It can file mail and save drafts, but not send, since no SMTP server is known. "
        f"Name one{where} with: {command}"
    )


def _has_mailbox(kind: SourceKind, settings: Mapping[str, str]) -> bool:
    return sends_mail(kind) and EMAIL in item_kinds(kind, settings)


async def problem_of(
    db: Database,
    locks: Locks,
    vault: Vault,
    kinds: Mapping[str, SourceKind],
    source: Source,
    guard: Guard | None = None,
) -> str | None:
    """Try a source afresh, storing no item. One that has mended need not sit out its back-off."""
    try:
        store = StoredSettings(db, locks, vault, source)
        first = await _first_batch(db, kind_of(source.kind, kinds), store, source, guard)
    except SourceError as error:
        return str(error)
    if first.trouble:
        return first.trouble
    if source.problem:
        await db.write(source.user_id, sources.bring_forward, db.clock(), source.id)
    return None


def note_problem(tx: Transaction, source_id: int, problem: str) -> None:
    """What a test has found shows at once, until the next poll confirms it or not."""
    if source := sources.get(tx, source_id):
        source.problem, source.due_at = one_line(problem)[:300], min(source.due_at, tx.now)
        source.checked_at, source.failing_since = tx.now, source.failing_since or tx.now


def remove(tx: Transaction, source: Source, *, forget: bool = False) -> str:
    """Its events go, since nothing would keep them true. Says what became of its items."""
    user_id, name = source.user_id, source.name
    if forget:
        # A folder's JSON files may file their items under any source.
        held = keys_held(cursor_of(tx, source.id)) if source.kind == Folder.name else ()
        _erase(tx, user_id, source.source_id, [key for key in held if key[1] != source.source_id])
    events.remove_of_source(tx, user_id, source.source_id)
    sources.remove(tx, source.id)
    tx.shred = True
    said = f"Removed {name}. Its items {'are gone from' if forget else 'stay in'} memory."
    if forget and kept.generations(tx, user_id, source.kind, name):
        command = shlex.join(["tidings", "sources", "forget", name])
        said += f" Those of an earlier source of that name stay, and `{command}` erases them."
    return said


def forget_kept(tx: Transaction, user_id: int, name: str, kinds: Iterable[str]) -> bool:
    """Erase what removed sources of this name have left. False if there was nothing."""
    live = sources.named(tx, user_id, name)
    left = {filed_under(k, name, n) for k in kinds for n in kept.generations(tx, user_id, k, name)}
    left -= {live.source_id} if live else set()
    for source_id in left:
        _erase(tx, user_id, source_id)
    return bool(left)


def _erase(tx: Transaction, user_id: int, source_id: str, others: Iterable[ItemKey] = ()) -> None:
    strays = list(filter(None, (lookup(tx, user_id, *key) for key in others)))
    named = [pair for one in strays for pair in items.with_source_names(tx, [one.id]).values()]
    erase_copies(tx, user_id, [*items.of_source(tx, user_id, source_id), *named])
    for stray in strays:
        items.remove(tx, stray)
    remove_source(tx, user_id, source_id)
    erasure.drop_news_of_the_gone(tx, user_id)
    tx.shred = True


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


def check_name(tx: Transaction, user_id: int, name: str) -> None:
    if not (NAME.fullmatch(name) and name.isprintable()):
        raise SourceError(
            "A name starts with a letter or a digit, has up to 40 characters, and has none of "
            '# ; " ` / \\ < >'
        )
    if sources.named(tx, user_id, name):
        raise SourceError(f"There is already a source called “{name}”: pick another, or remove it.")


def _insert(tx: Transaction, source: Source, account: str, yields: list[str]) -> None:
    check_name(tx, source.user_id, source.name)
    tx.insert(source)
    for item_kind in yields:
        name_source(tx, source.user_id, item_kind, source.source_id, source.name).account = account
