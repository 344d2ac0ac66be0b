"""One user's data as a folder of Markdown and JSON Lines: writing it, and reading it back."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from bot.cli.transfer import announced, item_records
from bot.cli.transfer.disk import TransferError, files_under, read_text
from bot.cli.transfer.records import (
    FILES,
    FIRST_KINDS,
    FOR_READING,
    FORMAT,
    KINDS,
    MANIFEST,
    Bundle,
    Item,
    Mail,
    Manifest,
    Profile,
    Record,
)
from bot.conversation.rebuild import local_time
from bot.memory.documents.store import LARGEST_BYTES, NAMES, DocumentStore
from bot.memory.indexing import as_item
from bot.memory.item import CONVERSATION, OWN_WORDS, QUOTING
from bot.sources.disk import printable
from bot.text.decode import NotText
from storage.snapshot import all_of
from storage.stores import (
    compactions,
    heartbeats,
    history,
    inbox,
    mails,
    own_addresses,
    reminders,
    sites,
    sources,
    task_states,
    users,
    versions,
)
from storage.stores.actions import Action
from storage.stores.alerts import Alert
from storage.stores.events import Series
from storage.stores.heartbeats import Tick
from storage.stores.history import Conversation, Kind
from storage.stores.ledger import LedgerRow
from storage.stores.mails import EMAIL
from storage.stores.memory import items
from storage.stores.task_states import TaskState
from storage.stores.users import User
from storage.transaction import Transaction

R = TypeVar("R", bound=Record)

SPEAKERS = {Kind.USER: "You", Kind.REPLY: "Tidings"}


def export(
    tx: Transaction, documents: DocumentStore, user: User, target: Path
) -> tuple[Manifest, list[str]]:
    """Also gives what was skipped. The folder gets its name only when it is whole."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise TransferError(f"{target} is in the way: name a new or empty folder.")
    target = target.resolve()
    if target.is_relative_to(documents.folder(user).parent.resolve()):
        raise TransferError("Keep an export out of the users' folders.")
    with tempfile.TemporaryDirectory(prefix=".export-", dir=target.parent) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir(mode=0o700)
        for latest in filter(None, (versions.latest(tx, user.id, name) for name in NAMES)):
            _write_lines(draft / latest.name, [latest.text], end="")
        manifest = _write_rows(tx, user, draft)
        skipped = _copy_files(documents.folder(user), draft / FILES)
        draft.replace(target)
    return manifest, skipped


def read_export(folder: Path) -> Bundle:
    """All of it or nothing: a history with a hole in it could not be mended by a second import."""
    # Someone else may have made it, and a link could hand them any file of this machine.
    if link := next(filter(Path.is_symlink, sorted(folder.iterdir())), None):
        raise TransferError(f"{printable(link)} is a link, which no export has: remove it.")
    manifest = _read_manifest(folder)
    bundle = Bundle(f"the export of {manifest.user}", is_export=True, profile=manifest.profile)
    bundle.documents = {name: _read(folder / name, LARGEST_BYTES) for name in NAMES}
    for kind, record in KINDS.items():
        if manifest.format < FORMAT and kind not in (*FIRST_KINDS, *manifest.counts):
            continue
        path = folder / f"{kind}.jsonl"
        lines = enumerate(_read(path).split("\n"), start=1)
        found = [_parse(record, line, f"Line {n} of {path}") for n, line in lines if line.strip()]
        if len(found) != (expected := manifest.counts.get(kind)):
            raise TransferError(f"{path} has {len(found)} entries, but {MANIFEST} says {expected}.")
        setattr(bundle, kind, found)
    bundle.history.sort(key=lambda message: message.seq)
    bundle.summaries.sort(key=lambda summary: summary.first_seq)
    for path in files_under(folder / FILES, bundle.skipped):
        name = path.relative_to(folder / FILES)
        if name.parts[0] in ("inbox", *NAMES):
            bundle.skipped.append(f"{printable(name)}: what was read from it is imported instead")
        else:
            bundle.files[name] = path
    bundle.skipped += [f"{name}: add this source again" for name in manifest.sources]
    # Like an account or a source, this is access, which a file must not be able to grant.
    bundle.skipped += [
        f"{site}: to allow this site again, use /sites add"
        for site in manifest.profile.allowed_sites
    ]
    return bundle


def _write_rows(tx: Transaction, user: User, folder: Path) -> Manifest:
    rows = history.rows(tx, user.id)
    stored: dict[str, Iterable[object]] = {
        "history": rows,
        "summaries": compactions.summaries(tx, user.id),
        "versions": versions.of_user(tx, user.id),
        "memory": _items(tx, user),
        "reminders": reminders.coming(tx, user.id),
        "alerts": all_of(tx, Alert, user.id),
        "actions": all_of(tx, Action, user.id),
        "spend": all_of(tx, LedgerRow, user.id),
        "tasks": all_of(tx, TaskState, user.id),
        "task_forms": task_states.forms(tx, user.id),
        **item_records.exported(tx, user.id),
        "announced": announced.exported(tx, user.id),
        "ticks": all_of(tx, Tick, user.id),
        # The other kinds are commands, and a waiting /forget names what is to be erased.
        "unanswered": (row for row in inbox.waiting(tx, user.id) if row.kind == inbox.Kind.TEXT),
    }
    counts = {}
    for kind, record in (KINDS | FOR_READING).items():
        lines = (record.model_validate(row).model_dump_json() for row in stored[kind])
        counts[kind] = _write_lines(folder / f"{kind}.jsonl", lines)
    said = (
        f"## {SPEAKERS.get(row.kind, row.kind.title())}, {local_time(row.created_at, user.zone)}"
        f"\n\n{row.text}\n"
        for row in rows
    )
    _write_lines(folder / "conversation.md", said)
    manifest = Manifest(
        format=FORMAT,
        user=user.name,
        exported_at=tx.now,
        accounts=[str(one) for one in users.remote_accounts_of(tx, user.id)],
        sources=[source.source_id for source in sources.of_user(tx, user.id)],
        profile=_profile(tx, user),
        counts=counts,
    )
    _write_lines(folder / MANIFEST, [manifest.model_dump_json(indent=2)])
    return manifest


def _items(tx: Transaction, user: User) -> Iterator[Item]:
    """Without the conversation's, which are made from the history."""
    rules = {series.item_id: series.rules for series in all_of(tx, Series, user.id)}
    for stored, text in items.with_texts(tx, user.id):
        if stored.source_kind != CONVERSATION or stored.source_id not in (OWN_WORDS, QUOTING):
            item = Item.model_validate(as_item(stored, text))
            record = mails.get(tx, user.id, stored.id) if stored.source_kind == EMAIL else None
            mail = Mail.model_validate(record) if record else None
            yield item.model_copy(update={"rules": rules.get(stored.id, ""), "mail": mail})


def _profile(tx: Transaction, user: User) -> Profile:
    conversation = tx.get(Conversation, user.id)
    heartbeat, addresses = heartbeats.of_user(tx, user.id), own_addresses.rows(tx, user.id)
    return Profile(
        timezone=user.timezone,
        language=user.language,
        quiet=heartbeat.quiet,
        wake_for_high=heartbeat.wake_for_high,
        watermark=conversation.watermark if conversation else 0,
        addresses=sorted({one.address for one in addresses if one.is_own}),
        disowned_addresses=sorted({one.address for one in addresses if not one.is_own}),
        allowed_sites=sorted(sites.of_user(tx, user.id)),
    )


def _copy_files(folder: Path, target: Path) -> list[str]:
    skipped: list[str] = []
    for path in files_under(folder, skipped):
        if str(name := path.relative_to(folder)) not in NAMES:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                shutil.copy2(path, target / name)
    return skipped


def _write_lines(path: Path, lines: Iterable[str], end: str = "\n") -> int:
    count = 0
    with path.open("w", encoding="utf-8", newline="") as file:
        for line in lines:
            file.write(line + end)
            count += 1
    return count


def _read_manifest(folder: Path) -> Manifest:
    text = _read(folder / MANIFEST)
    with suppress(ValueError, LookupError, TypeError):
        if json.loads(text)["format"] > FORMAT:
            raise TransferError("The export was made by a newer Tidings: upgrade this one.")
    return _parse(Manifest, text, str(folder / MANIFEST))


def _read(path: Path, most_bytes: int | None = None) -> str:
    try:
        return read_text(path, most_bytes)
    except NotText as error:
        raise TransferError(f"Cannot read {path}: {error}.") from None


def _parse(record: type[R], text: str, place: str) -> R:
    try:
        return record.model_validate_json(text, strict=True)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = ": ".join([*map(str, problem["loc"][:1]), problem["msg"]])
        raise TransferError(f"{place} is not as Tidings wrote it ({cause}).") from None
