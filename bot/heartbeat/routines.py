"""Keeping a task that comes round every so often from saying the same thing each time."""

from datetime import timedelta

from bot.heartbeat.judges import UNDONE
from bot.heartbeat.tasks.task import Task
from bot.heartbeat.tasks.wording import REMINDS
from bot.schedule.vocabulary import fold
from storage.stores import heartbeats
from storage.transaction import Transaction

REMEMBERED_FOR = timedelta(hours=24)
TICKS_READ = 500
MESSAGES_SHOWN = 3


def said_lately(tx: Transaction, user_id: int, task: Task) -> list[str]:
    """Newest first."""
    messages = [text for text in _lately(tx, user_id, task) if not text.startswith(UNDONE)]
    return messages[:MESSAGES_SHOWN]


def failure_is_known(tx: Transaction, user_id: int, task: Task) -> bool:
    return any(text.startswith(UNDONE) for text in _lately(tx, user_id, task))


def _lately(tx: Transaction, user_id: int, task: Task) -> list[str]:
    """Nothing for a reminder or a task with a stated time, which is meant to repeat itself."""
    if (task.schedule and task.schedule.has_time_of_day) or REMINDS.search(fold(task.text)):
        return []
    return [
        action["description"]
        for tick in heartbeats.recent_ticks(tx, user_id, TICKS_READ, ("escalate",))
        if tx.now - tick.tick_at < REMEMBERED_FOR
        for action in tick.actions
        if action["task"] == task.text
    ]
