"""What runs on a timer. Every due time lives in a table, so these only ask what is due."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from bot.app import App
from bot.conversation.indexing import index_conversations
from bot.dispatch import recover
from bot.heartbeat import alerting, conditions, task_list
from bot.reminders import book
from storage import (
    alerts,
    codes,
    evidence,
    heartbeats,
    inbox,
    outbox,
    questions,
    reminders,
    signins,
)
from storage.database import Database, Transaction

EMBEDDED_AT_A_TIME = 64
STARTING_SECONDS = 90
KEEP_RECORDS = timedelta(days=90)
KEEP_DONE = timedelta(days=7)
"""Well beyond the day for which a platform may deliver a message again."""


@dataclass(frozen=True)
class Chore:
    name: str
    every_seconds: float
    run: Callable[[], Awaitable[object]]
    overlaps: bool = False
    """It is started again even while it is still running."""


def chat_chores(app: App) -> list[Chore]:
    """Safe in any number of processes."""
    return [
        Chore("reminders", 0.5, partial(book.fire_due, app.db, app.router)),
        Chore("held alerts", 1, partial(alerting.release_due, app.db)),
        Chore("indexing", 2, partial(index_conversations, app.db)),
        Chore("shredding", 60, app.db.finish_shredding),
    ]


def service_chores(app: App) -> list[Chore]:
    async def embed() -> None:
        with app.db.traffic.giving_way():
            while await app.memory.embed_pending(EMBEDDED_AT_A_TIME):
                pass

    async def watch_health() -> None:
        servers = app.tool_servers
        await servers.ready(STARTING_SECONDS)  # A server that is still starting is not broken.
        await conditions.watch_health(app.db, servers.problems if servers.configured else None)

    return [
        Chore("heartbeat", 1, app.ticks.beat),
        Chore(
            "tasks",
            2,
            partial(task_list.notice_edits, app.db, app.shelf, app.settings.users_folder),
        ),
        Chore("health", 5, watch_health),
        Chore("drops", 1, app.drops.scan, overlaps=True),
        Chore("sources", 1, app.poller.run_due),
        Chore("embedding", 10, embed),
        Chore("pruning", 600, partial(app.db.write, prune)),
    ]


async def run_chores(db: Database, chores: Sequence[Chore]) -> None:
    """Until cancelled."""
    running: dict[asyncio.Task[None], Chore] = {}

    async def start(chore: Chore) -> None:
        if chore.overlaps or chore not in running.values():
            task = asyncio.create_task(_attempt(db, chore))
            running[task] = chore
            task.add_done_callback(running.pop)

    scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
    for chore in chores:
        first = datetime.now(UTC) + timedelta(seconds=min(chore.every_seconds, 10))
        scheduler.add_job(
            start, "interval", [chore], seconds=chore.every_seconds, next_run_time=first
        )
    scheduler.start()
    try:
        await asyncio.Event().wait()
    finally:
        scheduler.shutdown(wait=False)
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)


async def _attempt(db: Database, chore: Chore) -> None:
    try:
        await chore.run()
    except Exception as error:
        await recover(db, error, f"chore.failed name={chore.name}")


def prune(tx: Transaction) -> None:
    questions.prune(tx)
    codes.prune(tx)
    signins.prune(tx)
    for store in (inbox, outbox, reminders, evidence):
        store.prune(tx, tx.now - KEEP_DONE)
    for store in (alerts, heartbeats):
        store.prune(tx, tx.now - KEEP_RECORDS)
