"""What a HEARTBEAT.md comes to."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Literal

from bot.heartbeat.tasks.rule import Rule
from bot.schedule.pause import Pause
from bot.schedule.quiet import QuietHours
from bot.schedule.schedule import Schedule

Priority = Literal["low", "medium", "high"]
Kind = Literal[
    "watch",
    "rule",
    "health",
    "events",
    "scheduled",
    "expectation",
    "lead",
    "clashes",
    "owed",  # Mail that the user has not answered.
    "awaited",  # Mail of theirs that has had no answer.
    "brief",
    "pause",
    "guidance",
]

NOTICE_MINUTES = 15
NOTICE = timedelta(minutes=NOTICE_MINUTES)
"""How early an event is announced without a task. One query finds everyone's."""


@dataclass(frozen=True)
class Task:
    key: str  # Changes with the task's words and its schedule's words, and with nothing else.
    text: str
    kind: Kind
    active: bool = True
    priority: Priority | None = None
    schedule: Schedule | None = None
    """When it runs, or an expectation's deadline. For a watch it only says how often to look."""

    time_words: str = ""
    """What its schedule or its pause was read from."""

    rule: Rule | None = None
    """The items or events that it is about. For guidance, those that filters must pass over."""

    needs: frozenset[str] = frozenset()  # Kinds of source: "email", "calendar", "feed".
    first_line: int = 0  # Counted from 1.
    last_line: int = 0

    length: timedelta | None = None
    """How long before an event, or how long a mail may go unanswered."""

    with_prep: bool = False
    with_outsiders: bool = False
    """It is also about every event that has a guest from another organisation."""

    due_dates: Literal["before", "after"] | None = None
    """A watch about due dates also reads what the user sends. This says when they hear of one."""

    pause: Pause | None = None
    quiet_hours: QuietHours | None = None


@dataclass(frozen=True)
class Question:
    """A line that our parser does not wholly understand."""

    key: str
    """A hash of the text and the heading, under which the model's form is stored."""

    task_key: str
    text: str
    heading: str


@dataclass(frozen=True)
class TaskList:
    tasks: tuple[Task, ...]
    notes: tuple[Task, ...]
    """The lines of guidance."""

    warnings: tuple[str, ...]
    quiet_hours: QuietHours | None
    unread_from: int | None  # The first line past the limit, in a file that is too long.
    questions: tuple[Question, ...] = ()
    unanswered: tuple[Question, ...] = ()

    @property
    def lines(self) -> tuple[Task, ...]:
        """In the order in which /tasks numbers them."""
        return self.tasks + self.notes

    @cached_property
    def has_filters(self) -> bool:
        return any(task.active and task.kind == "rule" for task in self.tasks)

    @property
    def guidance(self) -> tuple[str, ...]:
        return tuple(note.text for note in self.notes)
