"""What a check is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from bot.heartbeat import news_items
from bot.heartbeat.finding import Finding
from bot.heartbeat.task_list import Tasks
from bot.heartbeat.tasks.task import Task
from bot.sources.digest import digest
from bot.text.i18n import _
from storage.stores.sources import Source
from storage.stores.task_states import TaskState
from storage.stores.users import User
from storage.transaction import Transaction


@dataclass(frozen=True)
class Matter:
    key: str
    """A task raises one alert for a key."""

    finding: Finding
    explains: Sequence[int] = ()
    """The items whose news this alert tells, so that triage need not."""


@dataclass(frozen=True)
class Result:
    next_at: datetime | None
    matters: Sequence[Matter] = ()
    """Also those that have been raised before."""

    outcome: str = ""
    since: datetime | None = None
    finished: bool = False


@dataclass(frozen=True)
class Check:
    user: User
    task: Task
    state: TaskState
    sources: Sequence[Source]
    """Those that the answer depends on."""

    began_at: datetime
    tasks: Tasks

    def is_due(self, now: datetime) -> bool:
        return self.state.due_at is not None and self.state.due_at <= now

    def unchecked(self) -> list[Source]:
        """The sources that have not been read since it fell due."""
        due_at = self.state.due_at
        return [
            source
            for source in self.sources
            if source.problem or not source.checked_at or (due_at and source.checked_at < due_at)
        ]

    def matter(
        self, tx: Transaction, name: str, text: str, about: Sequence[int] = (), **more: Any
    ) -> Matter:
        # Two tasks with the same lead time must not both announce one event.
        task, scope = self.task, self.task.length if self.task.kind == "lead" else self.state.id
        key = f"task:{scope}:{digest(name)}"
        finding = Finding(
            "notify",
            text,
            task.priority or "medium",
            task.text,
            news_items.of_items(tx, about),
            origin=_("your task"),
            by_rule=True,
            task_id=self.state.id,
            condition=key,
        )
        return Matter(key, replace(finding, **more))
