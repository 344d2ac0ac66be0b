"""A user's tasks: HEARTBEAT.md says what they are, and the database where each one stands."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from bot.heartbeat import conditions
from bot.heartbeat.alerting import rethink_quiet
from bot.heartbeat.tasks.editing import add_task, has_room, remove_task
from bot.heartbeat.tasks.lines import LIMIT
from bot.heartbeat.tasks.parser import parse
from bot.heartbeat.tasks.task import Task, TaskList
from bot.memory.documents import lines
from bot.memory.documents.lines import LineChange
from bot.memory.documents.store import HEARTBEAT, DocumentStore, is_latest
from bot.schedule.schedule import Cron, Once, Several, dump, in_new_zone, load
from storage.database import Database
from storage.stores import evidence, heartbeats, sources, users
from storage.stores.heartbeats import TaskState
from storage.stores.memory.sources import kinds_of
from storage.stores.users import User
from storage.stores.versions import Version
from storage.transaction import Transaction

WATCHING = ("watch", "rule")
LOOK_BACK = timedelta(days=1)


class ListFull(Exception):
    def __init__(self) -> None:
        super().__init__(f"There is no room for another task. {LIMIT}")


@dataclass(frozen=True)
class Tasks:
    listed: TaskList
    states: dict[str, TaskState]
    stamp: str = ""

    def active(self, *kinds: str) -> list[Task]:
        return [task for task in self.listed.tasks if task.active and task.kind in kinds]

    def by_audience(self, kind: str) -> dict[str | None, list[Task]]:
        """The active tasks of a kind that evidence is for, by its `only_task`."""
        found: defaultdict[str | None, list[Task]] = defaultdict(list)
        for task in self.active(kind):
            as_new = [evidence.NEW_TASKS] if self.states[task.key].looks_back else []
            for only_task in (None, task.key, *as_new):
                found[only_task].append(task)
        return dict(found)

    def warnings(self) -> list[str]:
        """Without those that say a one-off's time has passed, when it has duly run."""
        moot = {_line_of(task) for task in self.listed.tasks if self._is_finished(task)}
        return [warning for warning in self.listed.warnings if _line_in(warning) not in moot]

    def warnings_about(self, task: Task) -> list[str]:
        """To show beside the task, for someone who may never have opened the file."""
        line = _line_of(task)
        own = (w.removeprefix(line) for w in self.listed.warnings if w.startswith(line))
        return [] if self._is_finished(task) else [w[:1].upper() + w[1:] for w in own]

    def warnings_about_no_task(self) -> list[str]:
        lines_of_tasks = set(map(_line_of, self.listed.tasks))
        return [w for w in self.listed.warnings if _line_in(w) not in lines_of_tasks]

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
                listed = await asyncio.to_thread(parse, version.text, db.clock(), user.zone)
                self._tasks = await db.write(user.id, self._apply_if_latest, version, listed, stamp)
            return self._tasks

    def _is_unchanged(self, tx: Transaction, tasks: Tasks) -> bool:
        on_disk = _stamp(self._documents.folder(self._user))
        return tasks.stamp == on_disk and is_current(tx, self._user.id, tasks)

    def _apply_if_latest(
        self, tx: Transaction, version: Version, listed: TaskList, stamp: str
    ) -> Tasks | None:
        user = users.get(tx, self._user.id)  # The time zone may have changed.
        return _apply(tx, user, listed, stamp) if is_latest(tx, version) else None


def is_current(tx: Transaction, user_id: int, tasks: Tasks) -> bool:
    """Whether no other version of the file has been applied since these tasks were loaded."""
    return heartbeats.of_user(tx, user_id).tasks_stamp == tasks.stamp


def current(tx: Transaction, documents: DocumentStore, user: User) -> Tasks:
    """`TaskFile.load` for a command or tool, whose change to the file commits with its answer."""
    stamp = _stamp(documents.folder(user))
    return _apply(tx, user, parse(documents.read(tx, user, HEARTBEAT), tx.now, user.zone), stamp)


def add(
    tx: Transaction, documents: DocumentStore, user: User, text: str
) -> tuple[Task | None, LineChange]:
    """Gives the task as it was understood, or None if the list has it already.

    Raises `ListFull`.
    """
    before = current(tx, documents, user)
    file = documents.read(tx, user, HEARTBEAT)
    if not has_room(file, text):
        raise ListFull
    known = {task.key for task in before.listed.tasks if task.active}
    edited = add_task(file, text)
    tasks = parse(edited, tx.now, user.zone).tasks
    task = next((task for task in tasks if task.active and task.key not in known), None)
    if task is None:
        return None, LineChange([], [])
    if state := before.states.get(task.key):
        state.finished = False  # Asking again is not the same as a line that lingers in a file.
    change = documents.change(
        tx, user, HEARTBEAT, lambda now: edited if now == file else add_task(now, text), "watch"
    )
    current(tx, documents, user)
    return task, change


def remove(tx: Transaction, documents: DocumentStore, user: User, task: Task) -> LineChange:
    change = documents.change(tx, user, HEARTBEAT, lambda file: remove_task(file, task), "unwatch")
    current(tx, documents, user)
    return change


def undo(
    tx: Transaction,
    documents: DocumentStore,
    user: User,
    added: Sequence[str],
    removed: Sequence[str],
) -> None:
    def revert(file: str) -> str:
        file = lines.without(file, added)
        return add_task(file, " ".join(map(lines.unbulleted, removed))) if removed else file

    documents.change(tx, user, HEARTBEAT, revert, "undo")
    current(tx, documents, user)


def mark_done(tx: Transaction, user: User, task: Task) -> bool:
    """Move a scheduled task on, and say if it is still wanted. Missed runs are not made up."""
    state = heartbeats.task_state(tx, user.id, task.key)
    if state is None:
        return False
    schedule = load(state.schedule) if state.schedule else None
    state.finished = isinstance(schedule, Once)
    state.due_at = schedule.next_after(tx.now, user.zone) if schedule and state.active else None
    return state.active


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
    heartbeat.tasks_stamp = stamp
    if (quiet := str(listed.quiet_hours) if listed.quiet_hours else None) != heartbeat.file_quiet:
        heartbeat.file_quiet = quiet
        rethink_quiet(tx, user)
    if listed.unread_from:
        problem = f"I read none of your tasks from line {listed.unread_from:,} on. {LIMIT}"
        conditions.stand(tx, user.id, conditions.TASKS, "tasks", problem)
    else:
        conditions.clear(tx, user.id, conditions.TASKS)
    return Tasks(listed, _update_states(tx, user, listed), stamp)


def _update_states(tx: Transaction, user: User, listed: TaskList) -> dict[str, TaskState]:
    states = heartbeats.task_states(tx, user.id)
    active = {task.key: task for task in listed.tasks if task.active}
    for key in states.keys() - active.keys():
        if states[key].finished:
            states[key].active, states[key].due_at = False, None
        else:
            tx.delete(states.pop(key))
    fresh = [
        task for task in active.values() if not (task.key in states and states[task.key].active)
    ]
    reread = [t for t in active.values() if t.key in states and _is_outdated(states[t.key], t)]
    for task in (*fresh, *reread):
        state = states.setdefault(task.key, TaskState(user_id=user.id, key=task.key))
        state.active = True
        if task.kind != "scheduled":
            state.schedule, state.due_at = None, None
        elif task.schedule and not state.finished:
            state.schedule = dump(task.schedule)
            state.due_at = task.schedule.next_after(tx.now, user.zone)
        tx.add(state)
    if new := {task.key for task in fresh if task.kind in WATCHING}:
        _look_back(tx, user, states.values(), new)
    return states


def _look_back(tx: Transaction, user: User, states: Iterable[TaskState], new: set[str]) -> None:
    """Have new tasks checked once against the last day's news. They join a look that is waiting."""
    joining = evidence.is_looking_back(tx, user.id)
    for state in states:
        if state.looks_back != (wanted := state.key in new or (joining and state.looks_back)):
            state.looks_back = wanted
    evidence.look_back(tx, user.id, tx.now - LOOK_BACK)


def _is_outdated(state: TaskState, task: Task) -> bool:
    """Whether the stored schedule comes from another reading of the same words."""
    if task.kind != "scheduled" or task.schedule is None:
        return state.due_at is not None
    parts = task.schedule.parts if isinstance(task.schedule, Several) else (task.schedule,)
    # The other kinds count from the moment when they were first read, which must be kept.
    if all(isinstance(part, Cron) for part in parts):
        return state.schedule != dump(task.schedule)
    return state.schedule is None


def _line_of(task: Task) -> str:
    return f"Line {task.first_line}: "


def _line_in(warning: str) -> str:
    return "".join(warning.partition(": ")[:2])


def _stamp(user_folder: Path) -> str:
    try:
        status = (user_folder / HEARTBEAT).stat()
    except OSError:
        return "missing"
    return f"{status.st_size}:{status.st_mtime_ns}"
