"""What every listener needs: truthful health, and patience with faults."""

import asyncio
import logging

from channels.messages import Inbound, Stored
from channels.protocol import Health, Receiver
from channels.wording import N_

log = logging.getLogger(__name__)


class Backoff:
    FIRST_SECONDS = 0.1
    MOST_SECONDS = 8.0

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._seconds = self.FIRST_SECONDS

    async def wait(self, at_least: float = 0) -> None:
        await asyncio.sleep(max(self._seconds, at_least))
        self._seconds = min(self._seconds * 2, self.MOST_SECONDS)


class Reception:
    """The receiving side of a channel: its health, and the hand-over of each message."""

    def __init__(self, channel: str) -> None:
        self._channel = channel
        self._connection = Health(False, N_("not connected yet"))
        self._storage_fault: Health | None = None

    @property
    def health(self) -> Health:
        return self._storage_fault or self._connection

    def up(self, detail: str) -> None:
        self._report(Health(True, detail), logging.INFO)

    def down(self, detail: str) -> None:
        self._report(Health(False, detail), logging.WARNING)

    def stopped(self) -> None:
        self._connection = Health(False, N_("not listening"))

    async def store(self, receive: Receiver, message: Inbound) -> Stored:
        """Keep trying, so that nothing is acknowledged unstored or overtaken by a later message."""
        backoff = Backoff()
        try:
            while True:
                try:
                    return await receive(message)
                except Exception as error:
                    # Only the type: a database error quotes the text that it was given.
                    detail = f"cannot store messages ({type(error).__name__}): check the database"
                    if self._storage_fault is None:
                        log.warning("%s: %s", self._channel, detail)
                    self._storage_fault = Health(False, detail)
                await backoff.wait()
        finally:
            self._storage_fault = None

    def _report(self, health: Health, level: int) -> None:
        if health != self._connection:
            log.log(level, "%s: %s", self._channel, health.detail)
        self._connection = health
