"""Changing a user's tasks, in the same way from a command, a tool or the dashboard."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import reduce

from bot.heartbeat.task_list import Tasks, current
from bot.heartbeat.tasks.editing import (
    add_task,
    has_room,
    line_for,
    remove_task,
    replace_task,
    with_task_paused,
)
from bot.heartbeat.tasks.lines import LIMIT
from bot.heartbeat.tasks.task import Task
from bot.memory.documents import lines, marks
from bot.memory.documents.lines import LineChange
from bot.memory.documents.store import HEARTBEAT, DocumentStore
from bot.text.i18n import N_
from storage.stores.users import User
from storage.transaction import Transaction

LONGEST_TASK = 1000


class NotChanged(Exception):
    """Its message is for the user."""


class TaskEditor:
    """For one write. `change` is what its last edit did to the file."""

    def __init__(self, tx: Transaction, documents: DocumentStore, user: User) -> None:
        self._tx, self._documents, self._user = tx, documents, user
        self.tasks: Tasks = current(tx, documents, user)
        self.change = LineChange([], [])

    def add(self, words: str) -> Task | None:
        """Gives the line as it was understood, or None if the file has it already."""
        self._check(words)
        state = self.tasks.states.get(line_for(words)[1].key)
        is_again = bool(state and state.finished)
        if state and is_again:
            # Asking again is not the same as a line that lingers in the file, or comes back to it.
            state.finished, state.active, state.plan = False, False, ""
        self._edit(lambda file: add_task(file, words), "watch")
        return self._line(words) if self.change or is_again else None

    def replace(self, task: Task, words: str) -> Task:
        """The task keeps its id, however different the new words are."""
        self._check(words)
        state = self.tasks.states.get(task.key)
        if state and not state.finished:
            state.text = line_for(words)[1].text
        self._edit(lambda file: replace_task(file, task, words), "watch")
        return self._line(words)

    def remove(self, *tasks: Task) -> None:
        self._edit(lambda file: reduce(remove_task, tasks, file), "unwatch")

    def remove_finished(self, kind: str) -> None:
        """The lines that /expect and /pause write would otherwise pile up."""
        states = self.tasks.states
        if over := [task for task in self.tasks.active(kind) if states[task.key].finished]:
            self.remove(*over)

    def set_paused(self, task: Task, paused: bool) -> None:
        def edit(file: str) -> str:
            if (edited := with_task_paused(file, task, paused)) is None:
                raise NotChanged(
                    N_("That task's heading or table says whether it runs: edit the file.")
                )
            return edited

        self._edit(edit, "watch")
        if marks.is_marked(self._tx, self._user.id, "\n".join(self.change.removed)):
            marks.mark(self._tx, self._user.id, self.change.added)

    def undo(self, added: Sequence[str], removed: Sequence[str]) -> None:
        def revert(file: str) -> str:
            file = lines.without(file, added)
            return add_task(file, " ".join(map(lines.unbulleted, removed))) if removed else file

        self._edit(revert, "undo")

    def written(self, moment: datetime) -> str:
        """A time for a line, which means the same whenever that is read."""
        return f"{moment.astimezone(self._user.zone):%Y-%m-%d %H:%M:%S}".removesuffix(":00")

    def _check(self, words: str) -> None:
        if len(words) > LONGEST_TASK:
            raise NotChanged(N_("A task can have {most:,} characters at most.", most=LONGEST_TASK))
        if not has_room(self._documents.read(self._tx, self._user, HEARTBEAT), words):
            raise NotChanged(N_("There is no room for another task. {cause}", cause=LIMIT))

    def _edit(self, edit: Callable[[str], str], cause: str) -> None:
        self.change = self._documents.change(self._tx, self._user, HEARTBEAT, edit, cause)
        self.tasks = current(self._tx, self._documents, self._user)

    def _line(self, words: str) -> Task:
        wanted = line_for(words)[1]
        return next((one for one in self.tasks.listed.lines if one.key == wanted.key), wanted)
