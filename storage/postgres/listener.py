"""Hearing which topics other processes announce, through LISTEN and NOTIFY."""

import secrets
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress

import psycopg
from psycopg import sql

from storage.postgres.engines import Parameters

CHANNEL = "tidings"
PING_SECONDS = 2
LOOK_SECONDS = 0.2


class Listener:
    """It runs on a thread, so that a busy event loop does not pass for a stalled process."""

    def __init__(
        self, connect_with: Parameters, wake: Callable[..., None], ping: Callable[[], None]
    ) -> None:
        self._connect_with = connect_with
        self._wake = wake
        self._ping = ping
        self._signature = secrets.token_hex(8)
        self._closing = threading.Event()
        self._started = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="db-listen", daemon=True)

    def start(self) -> None:
        if self._started.acquire(blocking=False):
            self._thread.start()

    def announcing(self, topics: Collection[str]) -> str:
        """The statement that tells every process but this one, which knows already."""
        payload = sql.quote(" ".join([*topics, self._signature]))
        return f"NOTIFY {CHANNEL}, {payload}" if topics else ""

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(PING_SECONDS)

    def _run(self) -> None:
        while not self._closing.is_set():
            with suppress(psycopg.Error):
                self._listen()
            self._ping()  # What ended this connection has probably ended the others.
            self._closing.wait(PING_SECONDS / 4)

    def _listen(self) -> None:
        with psycopg.connect(**self._connect_with, autocommit=True) as connection:
            due = 0.0
            while not self._closing.is_set():
                if time.monotonic() >= due:
                    due = time.monotonic() + PING_SECONDS
                    self._ping()
                    connection.execute(f"LISTEN {CHANNEL}")  # Repeated as this connection's ping.
                for notice in connection.notifies(timeout=LOOK_SECONDS):
                    if not notice.payload.endswith(self._signature):
                        self._wake(*notice.payload.split())
