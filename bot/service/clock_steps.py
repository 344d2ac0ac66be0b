"""Following a step of the wall clock, when nothing else is being written."""

from bot.schedule.schedule import after_clock_step
from storage.clock import ClockReading
from storage.database import Database
from storage.snapshot import all_of
from storage.stores import users
from storage.stores.heartbeats import TaskState
from storage.stores.reminders import Reminder
from storage.transaction import Transaction


class ClockSteps:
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
