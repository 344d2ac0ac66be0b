"""Adding a bundle to what a user has. Nothing of it is news, and nothing is sent."""

import shutil
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from bot.cli.transfer import announced, item_records
from bot.cli.transfer.disk import TransferError, read_text
from bot.cli.transfer.export import read_export
from bot.cli.transfer.merging import with_new_lines, with_new_tasks
from bot.cli.transfer.missing import missing
from bot.cli.transfer.peers import read_peer
from bot.cli.transfer.records import KINDS, MANIFEST, Bundle, Item, Profile
from bot.conversation import summaries
from bot.conversation.indexing import index_conversations
from bot.heartbeat import task_list, time_zone
from bot.memory.documents import lines, marks
from bot.memory.documents.store import HEARTBEAT, LARGEST_BYTES, SOUL, DocumentStore
from bot.service.app import App
from bot.skills.folder import is_skill_file
from bot.sources import own_addresses
from bot.sources.ingestion import Ingestion
from bot.sources.readers.calendar import CalendarItem
from bot.sources.readers.mail_facts import MailFacts, MailItem
from bot.text.decode import NotText
from storage.stores import compactions, heartbeats, history, task_states, users, versions
from storage.stores.actions import Action
from storage.stores.alerts import Alert
from storage.stores.compactions import Compaction, Summary
from storage.stores.history import HistoryRow
from storage.stores.ledger import LedgerRow
from storage.stores.own_addresses import of_user as own_addresses_of
from storage.stores.reminders import Reminder
from storage.stores.task_states import TaskForm, TaskState
from storage.stores.users import User
from storage.stores.versions import Version
from storage.transaction import Transaction

UNCOUNTED = ("summaries", "tasks", "task_forms", "announced")
"""These only accompany the messages, alerts and lines of HEARTBEAT.md, which are counted."""


@dataclass
class Outcome:
    origin: str
    added: dict[str, int]
    """How many of each kind of record."""

    skipped: list[str]
    failures: list[str]
    documents: dict[str, int] = field(default_factory=dict)
    """How many lines each gained."""


def read(path: Path, zone: ZoneInfo) -> Bundle:
    if not path.exists():
        raise TransferError(f"There is no file or folder {path}.")
    if path.suffix.lower() == ".zip":
        raise TransferError("Unpack it first or, if it is a backup, use `tidings restore`.")
    return read_export(path) if (path / MANIFEST).exists() else read_peer(path, zone)


def preview_for_newcomer(bundle: Bundle) -> Outcome:
    outcome = _outcome(bundle)
    outcome.documents = {name: len(lines.filled(text)) for name, text in bundle.documents.items()}
    return outcome


def preview(tx: Transaction, documents: DocumentStore, user: User, bundle: Bundle) -> Outcome:
    outcome = _outcome(missing(tx, user, documents.folder(user), bundle))
    for name in bundle.documents:
        try:
            ours = read_text(documents.folder(user) / name, LARGEST_BYTES)
        except NotText:
            ours = latest.text if (latest := versions.latest(tx, user.id, name)) else ""
        _merged(tx, user, name, ours, bundle, outcome)
    return outcome


async def take_in(app: App, user: User, bundle: Bundle) -> Outcome:
    """If it is cut short, importing again adds the rest."""
    folder = app.documents.folder(user)
    # The turn lock keeps out a turn, and a second import that would add the same rows.
    async with app.locks.hold(f"turn-{user.id}"):
        new = await app.db.read(missing, user, folder, bundle)
        outcome = _outcome(new)
        user = await app.db.write(user.id, _add_rows, app.documents, user.id, new, outcome)
    for name, path in new.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / name)  # With its mode, since a skill has scripts.
    ingestion = Ingestion(app.db, user)
    async with app.locks.hold(f"tick-{user.id}"):  # A tick must not find items that seem untold.
        await ingestion.store(map(_as_read, new.memory), lambda _: False)
        await app.db.write(user.id, item_records.add, user.id, new)
        await app.db.write(user.id, announced.add, user.id, new.announced)
    outcome.failures += map(str, ingestion.failures)
    await index_conversations(app.db)
    return outcome


def _as_read(item: Item) -> CalendarItem | MailItem:
    fields = item.model_dump(exclude={"rules", "mail"})
    if item.mail:
        return MailItem(**fields, facts=MailFacts(**dict(item.mail)))
    return CalendarItem(**fields, rules=item.rules)


def _outcome(new: Bundle) -> Outcome:
    added = {kind: len(getattr(new, kind)) for kind in (*KINDS, "files") if kind not in UNCOUNTED}
    if skills := sum(map(is_skill_file, new.files)):
        added["skills"] = skills
    return Outcome(new.origin, added, [*new.skipped], [*new.failures])


def _add_rows(
    tx: Transaction, documents: DocumentStore, user_id: int, new: Bundle, outcome: Outcome
) -> User:
    user = users.get(tx, user_id)
    _add_profile(tx, documents, user, new.profile)
    _add_history(tx, user, new)
    _add_task_states(tx, user, new)
    tx.add_all(Reminder(user_id=user.id, **dict(one)) for one in new.reminders)
    tx.add_all(Alert(user_id=user.id, timely=False, counted=False, **dict(a)) for a in new.alerts)
    tx.add_all(Action(user_id=user.id, expires_at=tx.now, **dict(one)) for one in new.actions)
    for spend in new.spend:
        tx.merge(LedgerRow(user_id=user.id, **dict(spend)))
    tx.flush()  # Whatever can fail does so before a working copy is written.
    for name in new.documents:
        _add_document(tx, documents, user, name, new, outcome)
    task_list.current(tx, documents, user)
    return user


def _add_profile(tx: Transaction, documents: DocumentStore, user: User, profile: Profile) -> None:
    """What the user has chosen here wins."""
    heartbeat = heartbeats.of_user(tx, user.id)
    if heartbeat.quiet is None:
        heartbeat.quiet = profile.quiet
        heartbeat.wake_for_high |= profile.wake_for_high
    user.language = user.language or profile.language
    if profile.timezone and not user.timezone:
        time_zone.change(tx, documents, user, profile.timezone)
    own_addresses.learn(tx, user.id, profile.addresses, None)
    for address in set(profile.disowned_addresses) - own_addresses_of(tx, user.id):
        own_addresses.declare(tx, user.id, address, is_own=False)


def _add_task_states(tx: Transaction, user: User, new: Bundle) -> None:
    """As if paused until now, so that what fell due since the export is not made up."""
    theirs: dict[str, Any] = {key: {"finished": True} for key in new.profile.finished_tasks}
    theirs |= {task.key: task.model_dump(exclude={"key"}) for task in new.tasks}
    for key in theirs.keys() - task_states.of_user(tx, user.id).keys():
        state = TaskState(user_id=user.id, key=key, active=False, **theirs[key])
        if state.due_at and state.due_at <= tx.now:
            state.due_at = None
        tx.add(state)
    for form in new.task_forms:
        tx.merge(TaskForm(user_id=user.id, **dict(form)))
        heartbeats.of_user(tx, user.id).forms_revision += 1


def _add_history(tx: Transaction, user: User, new: Bundle) -> None:
    """A seq is never reused, so the messages follow those that the user has here."""
    state = history.conversation(tx, user.id)
    in_prompt = history.rows(tx, user.id, after=state.watermark)
    rows: dict[int, HistoryRow] = {}
    for _, turn in groupby(new.history, lambda message: message.turn):
        made = {message.seq: HistoryRow(user_id=user.id, **dict(message)) for message in turn}
        history.append_turn(tx, list(made.values()))
        rows |= made
    set_aside = [seq for seq in rows if seq <= new.profile.watermark]
    if set_aside and in_prompt:
        summaries.set_aside(tx, in_prompt)
    starts = [summary.first_seq for summary in new.summaries]
    for place, seqs in groupby(set_aside, lambda seq: bisect_right(starts, seq)):
        stretch = [rows[seq] for seq in seqs]
        first, state.watermark = stretch[0].seq, stretch[-1].seq
        if place and not (summary := new.summaries[place - 1]).stand_in:
            done = Compaction(
                user_id=user.id,
                first_seq=first,
                last_seq=state.watermark,
                ready_at=tx.now,
                finished_at=tx.now,
            )
            moved = summary.model_copy(update={"first_seq": first})
            compactions.add(tx, done, Summary(user_id=user.id, **dict(moved)))
        else:
            summaries.queue_compaction(tx, stretch)


def _add_document(
    tx: Transaction, documents: DocumentStore, user: User, name: str, new: Bundle, outcome: Outcome
) -> None:
    ours = documents.read(tx, user, name)
    before = versions.latest(tx, user.id, name)
    merged = _merged(tx, user, name, ours, new, outcome)
    earlier = [Version(user_id=user.id, **dict(one)) for one in new.versions if one.name == name]
    if before and (earlier or merged != ours):
        # Nobody knows what was in the prompt when these lines were written.
        brought = {text for version in earlier for text in lines.filled(version.text)}
        marks.mark(tx, user.id, {*brought, *lines.filled(merged)} - {*lines.filled(ours)})
        for version in earlier:
            tx.insert(version)
        # Last, to be the latest. One /undo takes the whole import back out of the document.
        latest = Version(user_id=user.id, name=name, text=merged, cause="import", created_at=tx.now)
        latest.undoes_to = before.id
        tx.insert(latest)
        documents.write_copy(user, name, merged)


def _merged(
    tx: Transaction, user: User, name: str, ours: str, new: Bundle, outcome: Outcome
) -> str:
    theirs, latest = new.documents[name], versions.latest(tx, user.id, name)
    untouched = latest is not None and latest.cause == "start" and latest.text == ours
    if untouched and (new.is_export or name == SOUL):
        merged: str | None = theirs
    else:
        merged = (with_new_tasks if name == HEARTBEAT else with_new_lines)(ours, theirs)
    if merged is None:
        outcome.failures.append(f"{name}: joined to yours it would read differently: merge by hand")
    elif len(merged.encode()) > LARGEST_BYTES:
        outcome.failures.append(f"{name}: joined to yours it would be larger than 1 MB")
    else:
        outcome.documents[name] = len(lines.diff(ours, merged).added)
        return merged
    return ours
