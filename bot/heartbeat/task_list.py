"""A user's tasks: HEARTBEAT.md says what they are, and the database where each one stands."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bot.documents import lines
from bot.documents.lines import LineChange
from bot.documents.shelf import HEARTBEAT, Shelf
from bot.heartbeat.alerting import rethink_quiet
from bot.heartbeat.sightings import queue_second_looks
from bot.heartbeat.tasks.editing import add_task, remove_task
from bot.heartbeat.tasks.parser import parse
from bot.heartbeat.tasks.task import Task, TaskList
from bot.schedule.schedule import Cron, Once, Several, dump, in_new_zone, load
from storage import heartbeats, sources, users
from storage.database import Database, Transaction
from storage.heartbeats import TaskState
from storage.memory.sources import kinds_of
from storage.users import User

WATCHING = ("watch", "rule")


@dataclass(frozen=True)
class Tasks:
    listed: TaskList
    states: dict[str, TaskState]

    def active(self, *kinds: str) -> list[Task]:
        unique = {task.key: task for task in self.listed.tasks if task.active}
        return [task for task in unique.values() if task.kind in kinds]

    def warnings(self) -> list[str]:
        """Without those that say a one-off's time has passed, when it has duly run."""
        done = (
            t for t in self.listed.tasks if t.key in self.states and self.states[t.key].finished
        )
        moot = tuple(map(_line_of, done))
        return [w for w in self.listed.warnings if not w.startswith(moot)]

    def warnings_about(self, task: Task) -> list[str]:
        """To show beside the task, for someone who may never have opened the file."""
        line = _line_of(task)
        own = (w.removeprefix(line) for w in self.warnings() if w.startswith(line))
        return [warning[:1].upper() + warning[1:] for warning in own]

    def warnings_about_no_task(self) -> list[str]:
        starts = tuple(map(_line_of, self.listed.tasks))
        return [w for w in self.listed.warnings if not w.startswith(starts)]


def current(tx: Transaction, shelf: Shelf, user: User) -> Tasks:
    """Read the file, and bring the tasks' states in line with it."""
    heartbeat = heartbeats.of_user(tx, user.id)
    # Taken first: if the file changes while we read it, we must come back.
    heartbeat.tasks_stamp = _stamp(shelf.folder(user) / HEARTBEAT)
    listed = parse(shelf.read(tx, user, HEARTBEAT), tx.now, user.zone)
    if (quiet := str(listed.quiet_hours) if listed.quiet_hours else None) != heartbeat.file_quiet:
        heartbeat.file_quiet = quiet
        rethink_quiet(tx, user)
    states = heartbeats.task_states(tx, user.id)
    active = {task.key: task for task in listed.tasks if task.active}
    for state in states.values():
        if state.key not in active:
            state.active, state.due_at = False, None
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
    queue_second_looks(tx, user.id, [task for task in fresh if task.kind in WATCHING])
    return Tasks(listed, states)


def add(tx: Transaction, shelf: Shelf, user: User, text: str) -> tuple[Task | None, LineChange]:
    """Gives the task as it was understood, or None if the list has it already."""
    before = current(tx, shelf, user)
    known = {task.key for task in before.listed.tasks if task.active}
    edited = parse(add_task(shelf.read(tx, user, HEARTBEAT), text), tx.now, user.zone)
    task = next((task for task in edited.tasks if task.active and task.key not in known), None)
    if task is None:
        return None, LineChange([], [])
    if state := before.states.get(task.key):
        state.finished = False  # Asking again is not the same as a line that lingers in a file.
    change = shelf.change(tx, user, HEARTBEAT, lambda file: add_task(file, text), "watch")
    current(tx, shelf, user)
    return task, change


def remove(tx: Transaction, shelf: Shelf, user: User, task: Task) -> LineChange:
    change = shelf.change(tx, user, HEARTBEAT, lambda file: remove_task(file, task), "unwatch")
    current(tx, shelf, user)
    return change


def undo(
    tx: Transaction, shelf: Shelf, user: User, added: Sequence[str], removed: Sequence[str]
) -> None:
    def revert(file: str) -> str:
        file = lines.without(file, added)
        return add_task(file, " ".join(map(lines.unbulleted, removed))) if removed else file

    shelf.change(tx, user, HEARTBEAT, revert, "undo")
    current(tx, shelf, user)


def mark_done(tx: Transaction, user: User, task: Task) -> None:
    """Move a scheduled task on. Runs that were missed are not made up."""
    state = heartbeats.task_states(tx, user.id)[task.key]
    schedule = load(state.schedule) if state.schedule else None
    state.finished = isinstance(schedule, Once)
    state.due_at = schedule.next_after(tx.now, user.zone) if schedule and state.active else None


def follow_timezone(tx: Transaction, shelf: Shelf, user: User) -> None:
    for state in current(tx, shelf, user).states.values():
        if state.schedule and state.due_at:
            state.due_at = in_new_zone(state.schedule, state.due_at, tx.now, user.zone)


def source_kinds(tx: Transaction, user: User) -> set[str]:
    """The kinds of item that reach this user, from a connected source or any other way."""
    return {source.source_kind for source in sources.of_user(tx, user.id)} | kinds_of(tx, user.id)


async def notice_edits(db: Database, shelf: Shelf, users_folder: Path) -> None:
    def edited(tx: Transaction) -> Sequence[int]:
        return [
            user_id
            for user_id, name, stamp in heartbeats.stamps(tx)
            if _stamp(users_folder / name / HEARTBEAT) != stamp
        ]

    def take_in(tx: Transaction, user_id: int) -> None:
        current(tx, shelf, users.get(tx, user_id))

    for user_id in await db.read(edited):
        await db.write(take_in, user_id)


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


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return "missing"
    return f"{status.st_size}:{status.st_mtime_ns}"
