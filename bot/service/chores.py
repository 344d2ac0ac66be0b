"""What runs on a timer. Every due time lives in a table, so these only ask what is due."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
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
    gives_way: bool = False
    """It may have much to write, and must not hold up a reply."""


def chat_chores(app: App) -> list[Chore]:
    """Safe in any number of processes."""
    return [
        Chore("reminders", 0.5, partial(book.fire_due, app.db, app.router)),
        Chore("held alerts", 1, partial(alerting.release_due, app.db)),
        Chore("indexing", 2, partial(index_conversations, app.db)),
    ]


def service_chores(app: App) -> list[Chore]:
    async def embed() -> None:
        while await app.memory.embed_pending(EMBEDDED_AT_A_TIME):
            pass

    async def watch_health() -> None:
        servers = app.tool_servers
        await servers.ready(STARTING_SECONDS)  # A server that is still starting is not broken.
        await conditions.watch_health(app.db, servers.problems if servers.configured else None)

    return [
        Chore("heartbeat", 1, app.ticks.beat, gives_way=True),
        Chore(
            "tasks",
            2,
            partial(task_list.notice_edits, app.db, app.shelf, app.settings.users_folder),
        ),
        Chore("health", 5, watch_health),
        Chore("drops", 1, app.drops.scan),
        Chore("sources", 1, app.poller.run_due, gives_way=True),
        Chore("embedding", 10, embed, gives_way=True),
        Chore("pruning", 600, partial(app.db.write, prune)),
    ]


async def run_chores(db: Database, chores: Sequence[Chore]) -> None:
    """Until cancelled. A chore that is still running when it is next due just goes on."""
    running: dict[str, asyncio.Task[None]] = {}

    async def start(chore: Chore) -> None:
        if chore.name not in running or running[chore.name].done():
            running[chore.name] = asyncio.create_task(_attempt(db, chore))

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
        for task in running.values():
            task.cancel()
        await asyncio.gather(*running.values(), return_exceptions=True)


async def _attempt(db: Database, chore: Chore) -> None:
    try:
        with db.traffic.giving_way() if chore.gives_way else nullcontext():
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
