"""What a HEARTBEAT.md comes to."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from bot.heartbeat.tasks.rule import Rule
from bot.schedule.quiet import QuietHours
from bot.schedule.schedule import Schedule

Priority = Literal["low", "medium", "high"]
Kind = Literal["watch", "rule", "health", "events", "scheduled"]

NOTICE_MINUTES = 15
NOTICE = timedelta(minutes=NOTICE_MINUTES)
"""How early an event is announced. One query finds everyone's, so it is the same for all."""


@dataclass(frozen=True)
class Task:
    key: str  # Changes with the task's words and its schedule's words, and with nothing else.
    text: str
    active: bool
    priority: Priority | None
    schedule: Schedule | None  # Unless the kind is "scheduled", it only says how often to look.
    rule: Rule | None
    kind: Kind
    needs: frozenset[str]  # Kinds of source: "email", "calendar", "feed".
    first_line: int  # Counted from 1.
    last_line: int


@dataclass(frozen=True)
class TaskList:
    tasks: tuple[Task, ...]
    guidance: tuple[str, ...]
    warnings: tuple[str, ...]
    quiet_hours: QuietHours | None
    unread_from: int | None  # The first line past the limit, in a file that is too long.
