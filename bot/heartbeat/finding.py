"""One thing that a tick decided to do, whether a rule, the clock or a model decided it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

from bot.heartbeat.news_items import NewsItem
from bot.heartbeat.tasks.task import Priority
from channels.messages import Button

ActionType = Literal["notify", "store_memory", "escalate_to_agent"]


class DueDate(NamedTuple):
    ends_at: datetime
    all_day: bool

    @classmethod
    def on(cls, day: date, zone: ZoneInfo) -> "DueDate":
        return cls(datetime.combine(day, time(23, 59), zone), all_day=True)


@dataclass(frozen=True)
class Finding:
    type: ActionType
    description: str
    priority: Priority
    task: str
    news_items: Sequence[NewsItem] = ()
    origin: str = ""
    """What to name as the source, when there are no news items."""

    worked_out: str = ""
    """The escalation model's answer, in Markdown."""

    passage: str = ""
    """Where a filter matched its one item."""

    by_rule: bool = False
    timely: bool = False
    condition: str | None = None
    recheck_at: datetime | None = None
    task_id: int | None = None
    stale_at: datetime | None = None
    gathers: bool = False
    """It shares a digest with others that are found with it."""

    quoted: Sequence[int] = ()
    """The ids of other items that it repeats words of."""

    buttons: Sequence[Button] = ()
    due: DueDate | None = None
    settles: Sequence[int] = ()
    """The ids of the deadlines that its evidence has put an end to."""

    def as_action(self) -> dict[str, Any]:
        return {
            "type": self.type,
            "description": self.description,
            "priority": self.priority,
            "task": self.task,
            "task_id": self.task_id,
            "source_refs": list(dict.fromkeys(news_item.ref for news_item in self.news_items)),
        }
