"""A small model on this machine that loads when first needed, and that search can do without."""

import asyncio
import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Generic, TypeVar

Given = TypeVar("Given")
Made = TypeVar("Made")

OFF = "off"
RETRY_SECONDS = 600

LOAD_SECONDS = 5
"""How long to wait for a load that another caller began. Any longer, and it is a download."""

log = logging.getLogger(__name__)


class LocalModel(ABC, Generic[Given, Made]):
    def __init__(self, name: str, cache: Path, retry_seconds: float = RETRY_SECONDS) -> None:
        self.name = name
        self.enabled = name.lower() != OFF
        self.problem: str | None = None if self.enabled else "it is turned off"
        """Why it cannot be used, as of the last attempt to load it."""

        self._cache = cache
        self._retry_seconds = retry_seconds
        self._apply: Callable[[Given], Made] | None = None
        self._loading: Future[None] | None = None
        self._began_at = self._retry_at = 0.0
        self._thread = ThreadPoolExecutor(1, "local-model")

    @abstractmethod
    def _open(self) -> Callable[[Given], Made]:
        """Blocks, perhaps for a download. It tries the model too: one that loads may not run."""

    @property
    def is_loaded(self) -> bool:
        return self._apply is not None

    def start_loading(self) -> bool:
        """False if there is no need, or it has failed only a short while ago."""
        is_under_way = self._loading is not None and not self._loading.done()
        if self.is_loaded or not self.enabled or is_under_way or time.monotonic() < self._retry_at:
            return False
        self._began_at, self._loading = time.monotonic(), Future()
        # A daemon, so that a download in progress does not hold up the exit.
        threading.Thread(target=self._load, args=[self._loading], daemon=True).start()
        return True

    async def ready(self) -> bool:
        """Load the model if need be. Only the caller who starts a download waits for its end."""
        began = self.start_loading()
        if self._loading is not None and not self._loading.done():
            patience = None if began else max(self._began_at + LOAD_SECONDS - time.monotonic(), 0)
            await asyncio.wait([asyncio.wrap_future(self._loading)], timeout=patience)
        return self.is_loaded

    async def run(self, inputs: Iterable[Given]) -> list[Made] | None:
        """None when there is no model."""
        if not await self.ready() or self._apply is None:
            return None
        # One by one, so that a query waits behind one text and not behind a whole backlog.
        loop = asyncio.get_running_loop()
        return [await loop.run_in_executor(self._thread, self._apply, one) for one in inputs]

    def _load(self, done: Future[None]) -> None:
        try:
            self._apply, self.problem = self._open(), None
        except Exception as error:  # The hub, the tokenizer and the runtime share no base class.
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            self.problem = f"could not load {self.name}: {cause}"
            self._retry_at = time.monotonic() + self._retry_seconds
            log.warning("Searching less well: %s", self.problem)
        finally:
            done.set_result(None)
