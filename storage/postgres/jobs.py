"""Procrastinate's queue, which spreads work over processes.

A job only points at rows that say what is due. So losing or doubling one is harmless, and one whose
worker has gone is not retried but dropped, to be found again.

Calls are shielded because before Python 3.12 the driver's `wait_for` can swallow a cancellation.
"""

import asyncio
import logging
from asyncio import shield
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from hashlib import sha256
from typing import Any

import procrastinate
import psycopg
from procrastinate.exceptions import ConnectorException
from procrastinate.manager import JobManager
from procrastinate.schema import SchemaManager
from sqlalchemy import text

from storage.errors import DatabaseOutage, outage
from storage.locks import Locks
from storage.postgres.engines import LEASE, parameters
from storage.postgres.listener import CHANNEL
from storage.transaction import Transaction

log = logging.getLogger(__name__)

Perform = Callable[[str, int, Any], Awaitable[None]]
WriteGlobal = Callable[[Callable[[Transaction], None]], Awaitable[None]]

TASK = "perform"
SCHEMA = "tidings_jobs"
SWEEP_SECONDS = 2
ANNOUNCE_ENDS = f"""
    CREATE FUNCTION announce_end() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        PERFORM pg_notify('{CHANNEL}', OLD.queue_name);
        RETURN NULL;
    END $$;
    CREATE TRIGGER announce_end AFTER DELETE ON procrastinate_jobs
    FOR EACH ROW EXECUTE FUNCTION announce_end();
"""


class Jobs:
    """Each job has a topic, which is announced when it ends, and a key within that."""

    def __init__(self, write: WriteGlobal, locks: Locks, queue: procrastinate.App) -> None:
        self._write = write
        self._locks = locks
        self._queue = queue
        self._manager = queue.job_manager

    async def offer(self, found: Mapping[str, Mapping[int, Any]]) -> None:
        """Queue those whose key has no job yet, waiting or running."""
        taken = {job.lock for job in await shield(self._manager.list_jobs_async())}
        new = [
            self._queue.configure_task(TASK, queue=topic, lock=lock).make_new_job(key=key, job=job)
            for topic, jobs in found.items()
            for key, job in jobs.items()
            if (lock := f"{topic}-{key}") not in taken
        ]
        if new:
            await shield(self._manager.batch_defer_jobs_async(new))

    async def drop_orphans(self) -> None:
        """Until cancelled. A lock shows a death at once, and unlike a heartbeat shows each job."""
        suspects: set[int] = set()
        while True:
            running = await shield(self._manager.list_jobs_async(status="doing"))
            unheld = await asyncio.to_thread(self._unheld, [job.id for job in running if job.id])
            # One that is seen only once may be just starting, or just ending.
            if orphans := suspects & unheld:
                await self._write(partial(_drop, ids=orphans))
                log.info("jobs.orphaned count=%d", len(orphans))
            suspects = unheld
            await asyncio.sleep(SWEEP_SECONDS)

    def perform_with(self, perform: Perform) -> None:
        @self._queue.task(name=TASK, pass_context=True)
        async def run(context: procrastinate.JobContext, key: int, job: Any) -> None:
            with suppress(DatabaseOutage):
                async with self._locks.hold(f"job-{context.job.id}"):
                    await perform(context.job.queue, key, job)

    async def work(self, topics: Collection[str], slots: int, grace_seconds: float) -> None:
        """Until cancelled, when the running jobs get their grace."""
        worker = self._queue.run_worker_async(
            queues=topics,
            concurrency=slots,
            shutdown_graceful_timeout=grace_seconds,
            fetch_job_polling_interval=2,
            delete_jobs="always",
            install_signal_handlers=False,
        )
        working = asyncio.create_task(worker)
        try:
            await shield(working)
        finally:
            while working.cancel():  # The first asks it to stop, and any more insist.
                await asyncio.wait([working], timeout=grace_seconds + 2)
        raise outage("the job queue stopped")

    def _unheld(self, ids: Collection[int]) -> set[int]:
        locks = {f"job-{job_id}": job_id for job_id in ids}
        held = self._locks.held_among(locks) if locks else set()
        return {job_id for name, job_id in locks.items() if name not in held}


class ForgivingManager(JobManager):
    async def finish_job(self, *args: Any, **kwargs: Any) -> None:
        with suppress(ConnectorException):  # It has been dropped as an orphan, or will be.
            await super().finish_job(*args, **kwargs)


@asynccontextmanager
async def open_jobs(url: str, write: WriteGlobal, locks: Locks) -> AsyncIterator[Jobs]:
    await write(_install)
    connect_with = parameters(
        url, search_path=SCHEMA, synchronous_commit="off", idle_in_transaction_session_timeout=LEASE
    )
    connector = procrastinate.PsycopgConnector(
        kwargs=connect_with, min_size=1, max_size=1, timeout=5, configure=_autocommit
    )
    queue = procrastinate.App(connector=connector)
    queue.job_manager = ForgivingManager(connector)
    try:
        await shield(connector.open_async())
        yield Jobs(write, locks, queue)
    except* ConnectorException:
        raise outage("the job queue cannot be reached") from None
    finally:
        await connector.close_async()


async def _autocommit(connection: psycopg.AsyncConnection) -> None:
    """Each of the queue's steps is one statement, so BEGIN and COMMIT would only add waits."""
    await connection.set_autocommit(True)


def _install(tx: Transaction) -> None:
    """Nothing in the queue needs keeping, so another version's tables are simply replaced."""
    tables = SchemaManager.get_schema() + ANNOUNCE_ENDS
    version = sha256(tables.encode()).hexdigest()
    installed = text(f"SELECT obj_description(to_regnamespace('{SCHEMA}'), 'pg_namespace')")
    if tx.connection().scalar(installed) != version:
        script = f"""
            DROP SCHEMA IF EXISTS {SCHEMA} CASCADE;
            CREATE SCHEMA {SCHEMA};
            COMMENT ON SCHEMA {SCHEMA} IS '{version}';
            SET LOCAL search_path = {SCHEMA};
            {tables}
        """
        tx.connection().exec_driver_sql(script, execution_options={"no_parameters": True})


def _drop(tx: Transaction, ids: Collection[int]) -> None:
    connection = tx.connection()
    connection.execute(text(f"SET LOCAL search_path = {SCHEMA}"))
    connection.execute(text("DELETE FROM procrastinate_jobs WHERE id = ANY(:ids)"), {"ids": [*ids]})
