"""A user's tasks: HEARTBEAT.md says what they are, and the database where each one stands."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path

from bot.heartbeat import conditions, task_states
from bot.heartbeat.holds import reconsider_held
from bot.heartbeat.tasks.forms import Form
from bot.heartbeat.tasks.lines import LIMIT
from bot.heartbeat.tasks.parser import Forms, parse
from bot.heartbeat.tasks.rule import searchable
from bot.heartbeat.tasks.sentences import form_of
from bot.heartbeat.tasks.task import Question, Task, TaskList
from bot.memory.documents.store import HEARTBEAT, DocumentStore, is_latest
from bot.schedule.schedule import in_new_zone
from bot.text.addresses import address_of
from bot.text.deferred import translated
from bot.text.i18n import N_
from storage.database import Database
from storage.stores import evidence, heartbeats, sources, users
from storage.stores import task_states as stored
from storage.stores.memory.sources import kinds_of
from storage.stores.task_states import TaskState
from storage.stores.users import User
from storage.stores.versions import Version
from storage.transaction import Transaction

READING = 2
"""Raised when lines can mean something new, so that every file is read again after the upgrade."""

KEEP_UNUSED_FORMS = timedelta(days=30)
"""A line that is paused for a while, or taken out and put back, is not asked about again."""


@dataclass(frozen=True)
class Tasks:
    listed: TaskList
    states: dict[str, TaskState]
    stamp: str = ""
    forms_revision: int = 0

    def active(self, *kinds: str) -> list[Task]:
        return [task for task in self.listed.tasks if task.active and task.kind in kinds]

    def id_of(self, task: Task) -> int:
        return self.states[task.key].id

    def with_id(self, task_id: int) -> Task | None:
        return next((task for task in self.listed.tasks if self.id_of(task) == task_id), None)

    def by_audience(self, kind: str) -> dict[str | None, list[Task]]:
        """The active tasks of a kind that evidence is for, by its `only_task`."""
        found: defaultdict[str | None, list[Task]] = defaultdict(list)
        for task in self.active(kind):
            as_new = [evidence.NEW_TASKS] if self.states[task.key].looks_back else []
            as_sent = [evidence.SENT] if task.due_dates else []
            for only_task in (None, task.key, *as_new, *as_sent):
                found[only_task].append(task)
        return dict(found)

    def mutes(self, shown: str) -> bool:
        """Whether the user has asked to hear no more of something that this text names."""
        muted = [note.rule for note in self.listed.notes if note.rule]
        fields = searchable(text=shown) if muted else {}
        return any(rule.matches(fields) for rule in muted)

    def muted_addresses(self) -> set[str]:
        """Of the lines that name an address and nothing else."""
        forms = filter(None, (form_of(note.text) for note in self.listed.notes if note.rule))
        return {address_of(form.topic) for form in forms if form.kind == "mute"} - {""}

    def is_unread(self, task: Task) -> bool:
        """Whether it is for the model, which has not answered yet."""
        return any(question.task_key == task.key for question in self.listed.unanswered)

    def warnings(self) -> list[str]:
        """Without those about a one-off that is over."""
        moot = {_line_of(task) for task in self.listed.tasks if self._is_finished(task)}
        return [warning for warning in self.listed.warnings if _line_in(warning) not in moot]

    def warnings_about(self, task: Task) -> list[str]:
        """To show beside the task, for someone who may never have opened the file."""
        own = map(translated, self._warnings_by_line.get(_line_of(task), ()))
        return [w[:1].upper() + w[1:] for w in own]

    def warnings_about_no_line(self) -> list[str]:
        lines = set(map(_line_of, self.listed.lines))
        return [translated(w) for w in self.listed.warnings if _line_in(w) not in lines]

    @cached_property
    def _warnings_by_line(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for warning in self.warnings():
            line = _line_in(warning)
            found.setdefault(line, []).append(warning.removeprefix(line))
        return found

    def _is_finished(self, task: Task) -> bool:
        return task.key in self.states and self.states[task.key].finished


class TaskFile:
    """One user's HEARTBEAT.md, read and parsed outside any write, and again only once edited."""

    def __init__(self, db: Database, documents: DocumentStore, user: User) -> None:
        self._db = db
        self._documents = documents
        self._user = user
        self._loading = asyncio.Lock()
        self._tasks: Tasks | None = None

    async def load(self) -> Tasks:
        db, user = self._db, self._user
        async with self._loading:
            if self._tasks and not await db.read(self._is_unchanged, self._tasks):
                self._tasks = None
            while self._tasks is None:
                # The stamp is taken first, so that an edit during the read makes it differ.
                stamp = await asyncio.to_thread(_stamp, self._documents.folder(user))
                version = await self._documents.sync(db, user, HEARTBEAT)
                known = await db.read(forms, user.id)
                listed = await asyncio.to_thread(parse, version.text, db.clock(), user.zone, known)
                self._tasks = await db.write(
                    user.id, self._apply_if_latest, version, known, listed, stamp
                )
            return self._tasks

    def _is_unchanged(self, tx: Transaction, tasks: Tasks) -> bool:
        on_disk = _stamp(self._documents.folder(self._user))
        return tasks.stamp == on_disk and is_current(tx, self._user.id, tasks)

    def _apply_if_latest(
        self, tx: Transaction, version: Version, known: Forms, listed: TaskList, stamp: str
    ) -> Tasks | None:
        user = users.get(tx, self._user.id)  # The time zone may have changed.
        is_whole = is_latest(tx, version) and known == forms(tx, user.id)
        return _apply(tx, user, listed, stamp) if is_whole else None


def forms(tx: Transaction, user_id: int) -> Forms:
    return {row.key: Form(**row.form) if row.form else None for row in stored.forms(tx, user_id)}


def is_current(tx: Transaction, user_id: int, tasks: Tasks) -> bool:
    """Whether no other version of the file has been applied since these tasks were loaded."""
    heartbeat = heartbeats.of_user(tx, user_id)
    return (heartbeat.tasks_stamp, heartbeat.forms_revision) == (tasks.stamp, tasks.forms_revision)


def current(tx: Transaction, documents: DocumentStore, user: User) -> Tasks:
    """`TaskFile.load` for a command or tool, whose change to the file commits with its answer."""
    stamp = _stamp(documents.folder(user))
    listed = parse(documents.read(tx, user, HEARTBEAT), tx.now, user.zone, forms(tx, user.id))
    return _apply(tx, user, listed, stamp)


def follow_timezone(tx: Transaction, documents: DocumentStore, user: User) -> None:
    for state in current(tx, documents, user).states.values():
        if state.schedule and state.due_at:
            state.due_at = in_new_zone(state.schedule, state.due_at, tx.now, user.zone)


def source_kinds(tx: Transaction, user: User) -> set[str]:
    """The kinds of item that reach this user, from a connected source or any other way."""
    return {source.source_kind for source in sources.of_user(tx, user.id)} | kinds_of(tx, user.id)


async def notice_edits(db: Database, documents: DocumentStore, users_folder: Path) -> None:
    def edited(tx: Transaction) -> Sequence[User]:
        return [
            users.get(tx, user_id)
            for user_id, name, stamp in heartbeats.stamps(tx)
            if _stamp(users_folder / name) != stamp
        ]

    with db.traffic.giving_way():
        for user in await db.read(edited):
            await TaskFile(db, documents, user).load()


def _apply(tx: Transaction, user: User, listed: TaskList, stamp: str) -> Tasks:
    """Bring the quiet hours and the tasks' states in line with what the file says."""
    heartbeat = heartbeats.of_user(tx, user.id)
    if not listed.unanswered:
        heartbeat.read_tasks_at, heartbeat.reading_failures = None, 0
    elif heartbeat.read_tasks_at is None or heartbeat.tasks_stamp != stamp:
        heartbeat.read_tasks_at = tx.now
    if heartbeat.tasks_stamp != stamp:
        _drop_unused_forms(tx, user, listed.questions)
    heartbeat.tasks_stamp = stamp
    if listed.unread_from:
        problem = N_(
            "I read none of your tasks from line {count:,} on. {cause}",
            count=listed.unread_from,
            cause=LIMIT,
        )
        conditions.stand(tx, user.id, conditions.TASKS, "tasks", problem)
    else:
        conditions.clear(tx, user.id, conditions.TASKS)
    holds = heartbeat.file_quiet, stored.pauses(tx, user.id)
    heartbeat.file_quiet = str(listed.quiet_hours) if listed.quiet_hours else None
    states = task_states.update(tx, user, listed)
    if holds != (heartbeat.file_quiet, stored.pauses(tx, user.id)):
        reconsider_held(tx, user)
    return Tasks(listed, states, stamp, heartbeat.forms_revision)


def _drop_unused_forms(tx: Transaction, user: User, questions: Sequence[Question]) -> None:
    """An answer that was not valid goes with its line, so that adding it again asks again."""
    used = {question.key for question in questions}
    for row in stored.forms(tx, user.id):
        if row.key in used:
            row.unused_since = None
        elif row.form and row.unused_since is None:
            row.unused_since = tx.now
        elif not row.unused_since or tx.now - row.unused_since > KEEP_UNUSED_FORMS:
            tx.delete(row)


def _line_of(task: Task) -> str:
    return f"Line {task.first_line}: "


def _line_in(warning: str) -> str:
    return "".join(warning.partition(": ")[:2])


def _stamp(user_folder: Path) -> str:
    try:
        status = (user_folder / HEARTBEAT).stat()
    except OSError:
        return "missing"
    return f"{READING}:{status.st_size}:{status.st_mtime_ns}"
