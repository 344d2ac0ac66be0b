"""Keeping the stored state of each task in line with the file: its id, its times and its pause."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from difflib import SequenceMatcher

from bot.conversation.restating import REQUEST_WORDS, telling_words
from bot.heartbeat.tasks.task import Task, TaskList
from bot.schedule.pause import Stretch
from bot.schedule.schedule import Cron, Once, Schedule, Several, dump, load
from bot.sources.digest import digest
from bot.text.i18n import ENGLISH, speaking
from storage.stores import alerts, deadlines, evidence, heartbeats, mails, task_states
from storage.stores.task_states import TaskState
from storage.stores.users import User
from storage.transaction import Transaction

UNREAD = "unread"
WATCHING = ("watch", "rule")
SCHEDULED = ("scheduled", "brief", "expectation")
CHECKED_AT_ONCE = ("expectation", "lead", "clashes", "owed", "awaited")
LOOK_BACK = timedelta(days=1)
SENT_LOOK_BACK, MOST_SENT_SCANNED, MOST_SENT = timedelta(days=45), 2500, 30
LEAST_LIKENESS = 0.6
MOST_COMPARED = 2500
"""Pairs of a line that went and one that came. More than this is a new file, not a rewording."""


def update(tx: Transaction, user: User, listed: TaskList) -> dict[str, TaskState]:
    states = task_states.of_user(tx, user.id)
    has_reader = heartbeats.of_user(tx, user.id).forms_revision > 0
    unread = {question.task_key for question in listed.unanswered if has_reader}
    tasks = {task.key: task for task in listed.tasks}
    tasks |= {note.key: note for note in listed.notes if note.key in unread}
    gone = [states.pop(key) for key in [*states] if key not in tasks and not states[key].finished]
    added = [task for task in tasks.values() if task.key not in states]
    for old, task in _reworded(gone, added):
        states[task.key] = TaskState(
            **old.model_dump(exclude={"key", "active"}), key=task.key, active=False
        )
    for old in gone:
        tx.delete(old)
    if removed := {old.id for old in gone} - {state.id for state in states.values()}:
        deadlines.drop_of_tasks(tx, user.id, removed)
    fresh = []
    for task in tasks.values():
        if (state := states.get(task.key)) is None:
            state = states[task.key] = TaskState(user_id=user.id, key=task.key, active=False)
        if task.key in unread and (state.schedule or state.pause) and state.plan:
            # Reworded, and the model has yet to say whether its times are still the same.
            state.text, state.active, state.due_at, state.wakes = task.text, True, None, 0
            state.kind = UNREAD
        else:
            if task.active and not (state.active and state.kind in ("", task.kind)):
                fresh.append(task)
            if task.active and task.due_dates and not state.reads_sent:
                _look_at_sent(tx, user, task)
            _follow(tx, user, state, task)
        tx.add(state)
    for key in states.keys() - tasks.keys():
        states[key].active, states[key].due_at, states[key].text = False, None, ""
    if new := {task.key for task in fresh if task.kind in WATCHING}:
        _look_back(tx, user, states.values(), new)
    return states


def mark_done(tx: Transaction, user: User, task: Task) -> bool:
    """Move a scheduled task on, and say if it is still wanted. Missed runs are not made up."""
    state = task_states.get(tx, user.id, task.key)
    if state is None or not state.active:
        return False
    schedule = load(state.schedule) if state.schedule else None
    state.finished = isinstance(schedule, Once)
    state.due_at = schedule.next_after(tx.now, user.zone) if schedule else None
    return True


def _reworded(gone: Sequence[TaskState], added: Sequence[Task]) -> list[tuple[TaskState, Task]]:
    """Lines that are much alike, or a single one that does the same at the same time."""
    if len(gone) * len(added) > MOST_COMPARED:
        return []
    likeness = {
        (old, new): SequenceMatcher(None, state.text[:300].lower(), task.text[:300].lower()).ratio()
        for old, state in enumerate(gone)
        for new, task in enumerate(added)
    }
    pairs: dict[int, int] = {}
    for old, new in sorted(likeness, key=likeness.__getitem__, reverse=True):
        is_free = old not in pairs and new not in pairs.values()
        is_lone = (
            len(likeness) == 1 and added[new].time_words and gone[old].plan == _plan(added[new])
        )
        if is_free and (likeness[old, new] >= LEAST_LIKENESS or is_lone):
            pairs[old] = new
    return [(gone[old], added[new]) for old, new in pairs.items()]


def _follow(tx: Transaction, user: User, state: TaskState, task: Task) -> None:
    if not state.id:
        heartbeat = heartbeats.of_user(tx, user.id)
        state.id = heartbeat.last_task_id = heartbeat.last_task_id + 1
    was_active, plan = state.active and state.kind != UNREAD, _plan(task)
    # A state from before there were plans has only its schedule to show what it was for.
    has_changed = state.plan != plan if state.plan else not was_active
    reads_sent = task.due_dates is not None and (task.active or state.reads_sent)
    _set(
        state, text=task.text, kind=task.kind, plan=plan, active=task.active, reads_sent=reads_sent
    )
    if begins := not state.finished and (has_changed or _is_outdated(state, task)):
        _begin(tx, user, state, task)
    if state.finished or not task.active:
        state.due_at, state.wakes = None, 0
    elif not was_active or begins:
        _resume(tx, user, state, task)


def _set(state: TaskState, **values: object) -> None:
    """Only what differs. Every tick comes here for every task, and assigning to a row is slow."""
    for name, value in values.items():
        if getattr(state, name) != value:
            setattr(state, name, value)


def _begin(tx: Transaction, user: User, state: TaskState, task: Task) -> None:
    schedule = task.schedule if task.kind in SCHEDULED else None
    state.pause = str(task.pause) if task.pause else None
    if isinstance(task.pause, Stretch):
        schedule = Once(task.pause.end)
    state.schedule = dump(schedule) if schedule else None
    state.due_at = schedule.next_after(tx.now, user.zone) if schedule else None
    state.since, state.checked_at, state.outcome, state.wakes = tx.now, None, "", 0
    if task.kind == "expectation" and schedule:
        state.since = _start_of_round(schedule, user, tx.now)


def _resume(tx: Transaction, user: User, state: TaskState, task: Task) -> None:
    """For a task that is new, reworded or no longer paused."""
    if state.schedule and state.due_at is None:
        schedule = load(state.schedule)
        state.due_at = schedule.next_after(tx.now, user.zone)
        state.finished = state.due_at is None and state.since != tx.now
        if task.kind == "expectation" and not isinstance(schedule, Once):
            state.since, state.outcome = _start_of_round(schedule, user, tx.now), ""
    has_time = state.due_at is not None or state.schedule is None
    state.wakes = int(task.kind in CHECKED_AT_ONCE and has_time)


def _start_of_round(schedule: Schedule, user: User, now: datetime) -> datetime:
    """Tonight's backup counts for a daily expectation that is set at six in the morning."""
    first = schedule.next_after(now, user.zone)
    second = first and schedule.next_after(first, user.zone)
    return min(now, first - (second - first)) if first and second else now


@speaking(ENGLISH)  # It is stored and compared, so it must not change with the language.
def _plan(task: Task) -> str:
    return digest(task.kind, task.time_words, task.rule.describe() if task.rule else "")


def _is_outdated(state: TaskState, task: Task) -> bool:
    """Whether the stored schedule comes from another reading of the same words."""
    if task.kind == "pause" or task.kind in CHECKED_AT_ONCE:
        return state.since is None
    if task.kind not in SCHEDULED or task.schedule is None:
        return state.due_at is not None
    parts = task.schedule.parts if isinstance(task.schedule, Several) else (task.schedule,)
    # The other kinds count from the moment when they were first read, which must be kept.
    if all(isinstance(part, Cron) for part in parts):
        return state.schedule != dump(task.schedule)
    return state.schedule is None


def _look_back(tx: Transaction, user: User, states: Iterable[TaskState], new: set[str]) -> None:
    """Have new tasks checked once against the last day's news. They join a look that is waiting."""
    joining = evidence.is_looking_back(tx, user.id)
    for state in states:
        if state.looks_back != (wanted := state.key in new or (joining and state.looks_back)):
            state.looks_back = wanted
    evidence.look_back(tx, user.id, tx.now - LOOK_BACK)


def _look_at_sent(tx: Transaction, user: User, task: Task) -> None:
    """The invoices that went out before the task was written, known by a word of their subject."""
    words = telling_words(task.text) - REQUEST_WORDS
    known = {deadline.item_id for deadline in deadlines.of_user(tx, user.id)}
    sent = mails.sent_since(tx, user.id, tx.now - SENT_LOOK_BACK, MOST_SENT_SCANNED)
    alike = [item for _, item in sent if item.id not in known and words & telling_words(item.title)]
    for item in alike[:MOST_SENT]:
        is_settled = alerts.is_announced(tx, user.id, alerts.settled_key(item.id))
        if not (is_settled or evidence.about(tx, user.id, item.id)):
            evidence.add_sent(tx, user.id, item.id)
