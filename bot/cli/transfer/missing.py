"""Working out which part of a bundle a user lacks. It only reads, so a dry run stops here."""

import filecmp
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from bot.cli.transfer import item_records
from bot.cli.transfer.item_records import ItemKey
from bot.cli.transfer.records import Bundle, Item, Record, Reminder
from bot.memory.ingest import lookup
from bot.memory.scrubbing import without_forgotten
from bot.schedule.schedule import load
from bot.skills.folder import is_skill_file
from bot.sources.digest import digest
from bot.sources.disk import printable
from bot.text.markdown import shorten
from bot.text.phrase import ERASED
from storage.snapshot import all_of
from storage.stores import history, reminders, task_states, versions
from storage.stores.actions import Action
from storage.stores.alerts import Alert
from storage.stores.ledger import LedgerRow
from storage.stores.memory import items, tombstones
from storage.stores.users import User
from storage.transaction import Transaction

T = TypeVar("T")
R = TypeVar("R", bound=Record)
Scrub = Callable[[str], str]
ERASED_ACTION = {"content": {}, "summary": ERASED, "outcome": ERASED}


def missing(tx: Transaction, user: User, folder: Path, bundle: Bundle) -> Bundle:
    forgotten = tombstones.of_user(tx, user.id)

    def scrub(text: str) -> str:
        """What lost a phrase to /forget is still the same thing, and must not come back whole."""
        return without_forgotten(text, forgotten)

    def said(row: Any) -> Hashable:
        return row.created_at, scrub(row.text)

    def spent(row: Any) -> Hashable:
        return row.day, row.purpose, row.model, row.background

    new = replace(bundle, skipped=[*bundle.skipped])
    disowned = [one for one in bundle.profile.disowned_addresses if scrub(one) == one]
    new.profile = bundle.profile.model_copy(update={"disowned_addresses": disowned})
    new.history = _lacking(bundle.history, history.rows(tx, user.id), said)
    new.alerts = _lacking(bundle.alerts, all_of(tx, Alert, user.id), said)
    actions = _lacking(bundle.actions, all_of(tx, Action, user.id), lambda one: one.created_at)
    new.actions = [
        one if scrub(str(one)) == str(one) else one.model_copy(update=ERASED_ACTION)
        for one in actions
    ]
    new.spend = _lacking(bundle.spend, all_of(tx, LedgerRow, user.id), spent)
    new.versions = _lacking(bundle.versions, versions.of_user(tx, user.id), _version_key)
    new.reminders = list(_reminders(tx, user, bundle, new.skipped))
    new.memory, keys_here = _items(tx, user, bundle.memory, scrub)
    new.judgments = [_scrubbed(one, scrub, "reason") for one in bundle.judgments]
    new.deadlines = [_scrubbed(one, scrub, "text") for one in bundle.deadlines]
    item_records.keep_lacking(tx, user.id, new, keys_here)
    new.tasks = [_scrubbed(one, scrub, "text", "outcome") for one in bundle.tasks]
    new.skipped += _lapsed_tasks(tx, user, new)
    forms = _lacking(bundle.task_forms, task_states.forms(tx, user.id), lambda one: one.key)
    new.task_forms = [one for one in forms if scrub(str(one)) == str(one)]
    new.files = dict(_files(folder, bundle, new.skipped))
    return new


def _lacking(theirs: Iterable[T], ours: Iterable[Any], key: Callable[[Any], Hashable]) -> list[T]:
    """Counted, since someone may well say the same thing twice."""
    have, lacking = Counter(map(key, ours)), []
    for row in theirs:
        have[known_by := key(row)] -= 1
        if have[known_by] < 0:
            lacking.append(row)
    return lacking


def _scrubbed(record: R, scrub: Scrub, *names: str) -> R:
    return record.model_copy(update={name: scrub(getattr(record, name)) for name in names})


def _version_key(version: Any) -> Hashable:
    return version.name, version.created_at, version.cause


def _reminders(
    tx: Transaction, user: User, bundle: Bundle, skipped: list[str]
) -> Iterator[Reminder]:
    coming = reminders.coming(tx, user.id)
    for reminder in _lacking(bundle.reminders, coming, lambda one: (one.text, one.schedule)):
        if reminder.due_at > tx.now:
            yield reminder
        elif due_at := load(reminder.schedule).next_after(tx.now, user.zone):
            yield reminder.model_copy(update={"due_at": due_at})
        else:
            skipped.append(f"The reminder “{shorten(reminder.text, 60)}”: its time has passed")


def _lapsed_tasks(tx: Transaction, user: User, bundle: Bundle) -> Iterator[str]:
    known = task_states.of_user(tx, user.id)
    for task in bundle.tasks:
        is_waiting = task.due_at and not task.pause and task.key not in known
        if is_waiting and task.schedule and not load(task.schedule).next_after(tx.now, user.zone):
            yield f"The task “{shorten(task.text, 60)}”: its time has passed"


def _items(
    tx: Transaction, user: User, theirs: Iterable[Item], scrub: Scrub
) -> tuple[list[Item], dict[ItemKey, ItemKey]]:
    """Those that are new, and the key that each of theirs has here.

    An item whose id is taken by another text gets an id of its own, so that both are kept.
    """
    chosen: dict[ItemKey, str] = {}
    new, keys_here = [], {}

    def text_at(key: ItemKey) -> str | None:
        stored = lookup(tx, user.id, *key)
        return items.text_of(tx, stored) if stored else chosen.get(key)

    for item in theirs:
        text = scrub(item.text)
        for ref in (item.id, f"{item.id}#{digest(item.text)[:8]}"):
            key = item.source_kind, item.source_id, ref
            if (known := text_at(key)) is None:
                chosen[key] = text
                new.append(item.model_copy(update={"id": ref}))
            if known in (None, text):
                keys_here[item.source_kind, item.source_id, item.id] = key
                break
    return new, keys_here


def _files(folder: Path, bundle: Bundle, skipped: list[str]) -> Iterator[tuple[Path, Path]]:
    clashing = [
        name.parent
        for name, path in bundle.files.items()
        if is_skill_file(name) and _differs(path, folder / name)
    ]
    skipped += [f"{printable(one)}: the user has another skill of that name" for one in clashing]
    for name, path in bundle.files.items():
        place = folder / name
        if any(map(name.is_relative_to, clashing)):
            continue
        if not place.resolve().is_relative_to(folder.resolve()):
            skipped.append(f"{printable(name)}: a link leads from there out of the user's folder")
        elif not place.exists():
            yield name, path
        elif _differs(path, place):
            skipped.append(f"{printable(name)}: the user has another file of that name")


def _differs(path: Path, place: Path) -> bool:
    return place.exists() and not filecmp.cmp(path, place, shallow=False)
