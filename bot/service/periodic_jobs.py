"""What runs on a timer. Every due time lives in a table, so these only ask what is due."""

from datetime import timedelta
from functools import partial

from bot.conversation.indexing import index_conversations
from bot.heartbeat import alerting, conditions, reminding, task_list
from bot.schedule.schedule import after_clock_step
from bot.service.app import App
from bot.service.timers import PeriodicJob
from bot.sources.mail.filing import fill_in_stored
from storage.clock import ClockReading
from storage.database import Database
from storage.snapshot import all_of
from storage.stores import (
    alerts,
    codes,
    deadlines,
    evidence,
    heartbeats,
    inbox,
    judgments,
    outbox,
    reminders,
    users,
)
from storage.stores.reminders import Reminder
from storage.stores.task_states import TaskState
from storage.transaction import Transaction

EMBEDDED_AT_A_TIME = 64
STARTING_SECONDS = 90
KEEP_RECORDS = timedelta(days=90)
KEEP_DONE = timedelta(days=7)
"""Well beyond the day for which a platform may deliver a message again."""


def chat_jobs(app: App) -> list[PeriodicJob]:
    """Safe in any number of processes."""
    return [
        PeriodicJob("clock", 0.5, ClockSteps(app.db).follow, vital=True),
        PeriodicJob("reminders", 0.5, partial(reminding.fire_due, app.db, app.router), vital=True),
        PeriodicJob("held alerts", 1, partial(alerting.release_due, app.db), vital=True),
        PeriodicJob("indexing", 2, partial(index_conversations, app.db)),
        PeriodicJob("shredding", 60, app.db.finish_shredding),
    ]


def service_jobs(app: App) -> list[PeriodicJob]:
    async def embed() -> None:
        with app.db.traffic.giving_way():
            while await app.memory.embed_pending(EMBEDDED_AT_A_TIME):
                pass

    async def watch_health() -> None:
        servers = app.tool_servers
        await servers.ready(STARTING_SECONDS)  # A server that is still starting is not broken.
        await conditions.watch_health(app.db, servers.problems if servers.configured else None)

    notice_edits = partial(task_list.notice_edits, app.db, app.documents, app.settings.users_folder)
    return [
        PeriodicJob("tasks", 2, notice_edits),
        PeriodicJob("health", 5, watch_health),
        PeriodicJob("drops", 1, app.drops.scan, overlaps=True),
        PeriodicJob("sources", 1, app.poller.run_due, vital=True),
        PeriodicJob("heartbeat", 1, app.ticks.beat, vital=True),
        PeriodicJob("embedding", 10, embed),
        PeriodicJob("old mail", 3600, partial(fill_in_stored, app.db)),
        PeriodicJob("pruning", 600, partial(app.db.write_global, prune)),
    ]


def prune(tx: Transaction) -> None:
    codes.prune_expired(tx)
    for store in (inbox, outbox, reminders, evidence, deadlines):
        store.prune(tx, tx.now - KEEP_DONE)
    for store in (alerts, heartbeats, judgments):
        store.prune(tx, tx.now - KEEP_RECORDS)


class ClockSteps:
    """Follows a step of the wall clock, when nothing else is being written."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._followed: ClockReading | None = None

    async def follow(self) -> None:
        """Like any write, this one also moves the stored waits."""
        reading = ClockReading(self._db.clock())
        if reading.stepped_since(self._followed):
            await self._db.write_global(_reschedule)
            self._followed = reading


def _reschedule(tx: Transaction) -> None:
    zones = {user.id: user.zone for user in users.everyone(tx)}
    scheduled: list[Reminder | TaskState] = [*all_of(tx, Reminder), *all_of(tx, TaskState)]
    for row in scheduled:
        if row.schedule and row.due_at:
            row.due_at = after_clock_step(row.schedule, row.due_at, tx.now, zones[row.user_id])
