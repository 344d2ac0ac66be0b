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


def recent_runs(tx: Transaction, user_id: int, task: Task) -> tuple[list[str], bool]:
    """What the task said in the last day, newest first, and whether it reported a failure.

    A reminder or a task with a stated time is meant to repeat itself, so its runs do not count.
    """
    if (task.schedule and task.schedule.has_time_of_day) or REMINDS.search(fold(task.text)):
        return [], False
    texts = [
        action["description"]
        for tick in heartbeats.recent_ticks(tx, user_id, TICKS_READ, ("escalate",))
        if tx.now - tick.tick_at < REMEMBERED_FOR
        for action in tick.actions
        if action["task"] == task.text
    ]
    said = [text for text in texts if not text.startswith(UNDONE)]
    return said[:MESSAGES_SHOWN], len(said) < len(texts)
