"""Running periodic jobs at their intervals, whatever the wall clock does."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.interval import IntervalTrigger

from bot.delivery.dispatcher import recover
from channels.background import cancel
from channels.protocol import Health
from storage.database import Database

LATEST_FIRST_RUN = timedelta(seconds=10)
CLOCK_CHECK_SECONDS = 0.5
STOPPED_AFTER_SECONDS = 20


@dataclass(frozen=True)
class PeriodicJob:
    name: str
    every_seconds: float
    run: Callable[[], Awaitable[object]]
    overlaps: bool = False
    """It is started again even while it is still running."""

    vital: bool = False
    """It is always brief, and the process is unhealthy while it does not succeed."""


class Timers:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._succeeded_at: dict[PeriodicJob, float] = {}

    def fault(self) -> Health | None:
        long_ago = time.monotonic() - STOPPED_AFTER_SECONDS
        stopped = [periodic.name for periodic, at in self._succeeded_at.items() if at < long_ago]
        return Health(False, f"stopped: {', '.join(stopped)}. See the log") if stopped else None

    async def run(self, jobs: Sequence[PeriodicJob]) -> None:
        """Until cancelled."""
        running: dict[asyncio.Task[None], PeriodicJob] = {}

        async def start(periodic: PeriodicJob) -> None:
            if periodic.overlaps or periodic not in running.values():
                task = asyncio.create_task(self._attempt(periodic))
                running[task] = periodic
                task.add_done_callback(running.pop)

        scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
        for periodic in jobs:
            trigger = _FromNow(seconds=periodic.every_seconds, timezone=UTC)
            first = datetime.now(UTC) + min(trigger.interval, LATEST_FIRST_RUN)
            scheduler.add_job(start, trigger, [periodic], next_run_time=first)
        self._succeeded_at = {periodic: time.monotonic() for periodic in jobs if periodic.vital}
        scheduler.start()
        try:
            while True:
                await asyncio.sleep(CLOCK_CHECK_SECONDS)
                _start_stranded(scheduler)
        finally:
            # Shutting down cancels the starts that are queued, and logs each as an error.
            scheduler.pause()
            await asyncio.sleep(0)
            scheduler.shutdown(wait=False)
            self._succeeded_at = {}
            await cancel(running)

    async def _attempt(self, periodic: PeriodicJob) -> None:
        try:
            await periodic.run()
        except Exception as error:
            await recover(self._db, error, f"timer.failed name={periodic.name}")
        else:
            if periodic in self._succeeded_at:
                self._succeeded_at[periodic] = time.monotonic()


class _FromNow(IntervalTrigger):  # type: ignore[misc]
    """After a step forward, the usual trigger lists every run that was missed: a million a week."""

    def get_next_fire_time(self, _previous: datetime | None, now: datetime) -> datetime:
        interval: timedelta = self.interval
        return now + interval


def _start_stranded(scheduler: AsyncIOScheduler) -> None:
    """A run that is more than its interval away was planned before the clock was set back."""
    now = datetime.now(UTC)
    for job in scheduler.get_jobs():
        if job.next_run_time > now + job.trigger.interval:
            job.modify(next_run_time=now)
