"""Noticing that the wall clock was set back, also while no process was running.

The database keeps the time of its latest write. A write that finds that time in the future first
moves every stored wait back by the difference, so no wait outlasts its own length.
"""

import logging
import time
from datetime import datetime, timedelta

from sqlalchemy import bindparam
from sqlmodel import Field, SQLModel, col, select, update

from storage import waits
from storage.transaction import Transaction

log = logging.getLogger(__name__)

PRECISION = timedelta(seconds=1)


class LatestWrite(SQLModel, table=True):
    __tablename__ = "latest_write"

    id: int = Field(default=1, primary_key=True)
    at: datetime


# A write that finds the row locked skips it, so that it does not wait for another user's write.
_BEHIND = select(LatestWrite.id).where(col(LatestWrite.at) < bindparam("now"))
_ADVANCE = update(LatestWrite).where(
    col(LatestWrite.id).in_(_BEHIND.with_for_update(skip_locked=True))
)


class ClockReading:
    """The wall clock, set beside the monotonic one, which nobody can set."""

    def __init__(self, now: datetime) -> None:
        self.now = now
        self._offset = now.timestamp() - time.monotonic()

    def stepped_since(self, earlier: "ClockReading | None") -> bool:
        """With no earlier reading, it may have."""
        return earlier is None or abs(self._offset - earlier._offset) > PRECISION.total_seconds()


def record_write(tx: Transaction, recorded: ClockReading | None) -> ClockReading | None:
    """Store the time about once a second. `recorded` is what this process stored last."""
    reading = ClockReading(tx.now)
    # Only after a step of our own clock. Otherwise, of two machines whose clocks differ, the slower
    # would move the waits again after each write of the faster.
    if recorded is None or reading.stepped_since(recorded):
        if tx.scope is not None:
            return None  # The step came after this write began, so the next one follows it.
        _follow_step(tx)
    elif tx.now - recorded.now < PRECISION:
        return None
    tx.run(_ADVANCE, now=tx.now, at=tx.now)
    return reading


def _follow_step(tx: Transaction) -> None:
    latest = tx.by_key(LatestWrite, 1) or tx.insert(LatestWrite(at=tx.now))
    if (step := latest.at - tx.now) > PRECISION:
        log.warning("clock.set_back seconds=%d", step.total_seconds())
        waits.move_back(tx, step)
        latest.at = tx.now
