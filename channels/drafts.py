"""Showing an answer while it is written. Best effort: the answer itself goes by `send`."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from typing import Protocol

from channels.background import BackgroundTasks, is_set_within
from channels.markup.spans import Span, Spans, merged
from channels.markup.split import split
from channels.protocol import RateLimited, SendLimits

log = logging.getLogger(__name__)


class Draft(Protocol):
    async def show(self, spans: Spans) -> None:
        """Replace what it shows, or raise a `SendError`."""

    async def remove(self) -> None:
        """Never raises."""


class Drafts:
    """Paces all of one platform's drafts."""

    FIRST_SECONDS = 1.0
    """An answer that is ready sooner costs no call."""

    LOOK_SECONDS = 0.2
    RENEW_SECONDS = 20
    """Telegram drops a draft after 30."""

    LANDING_SECONDS = 1

    def __init__(
        self, limits: SendLimits, fits: Callable[[Spans], bool], background: BackgroundTasks
    ) -> None:
        self._limits = limits
        self._fits = fits
        self._background = background
        self._free_at = 0.0
        self._limited_until = 0.0

    @contextlib.asynccontextmanager
    async def showing(self, draft: Draft, current: Callable[[], str]) -> AsyncIterator[None]:
        ended, calling = asyncio.Event(), asyncio.Lock()
        # The task outlives the caller, so that it can remove a draft that is still being posted.
        self._background.start(self._show_until(ended, calling, draft, current))
        try:
            yield
        finally:
            ended.set()
            # A draft that arrived after the answer would stay on the screen beside it.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self.LANDING_SECONDS), calling:
                    pass

    async def _show_until(
        self, ended: asyncio.Event, calling: asyncio.Lock, draft: Draft, current: Callable[[], str]
    ) -> None:
        shown, shown_at, pause = "", 0.0, self.FIRST_SECONDS
        try:
            while not await is_set_within(ended, pause):
                pause, now = self.LOOK_SECONDS, time.monotonic()
                due = current() != shown or now > shown_at + self.RENEW_SECONDS
                if not (due and current()) or await is_set_within(ended, self._next_slot()):
                    continue
                if time.monotonic() >= self._limited_until and (text := current()):
                    async with calling:
                        # A long answer that is dense with markup takes tenths of a second.
                        parts = await asyncio.to_thread(split, text, self._fits)
                        await draft.show(_unlinked(parts[-1]))
                    shown, shown_at = text, time.monotonic()
                    pause = 1 / self._limits.per_chat_per_second
        except Exception as error:
            log.info("draft.failed cause=%s", type(error).__name__)
            if isinstance(error, RateLimited):
                self._limited_until = time.monotonic() + error.seconds
            await ended.wait()
        await draft.remove()

    def _next_slot(self) -> float:
        """Seconds until this draft's turn."""
        now = time.monotonic()
        if now < self._limited_until:
            return self._limited_until - now
        slot = max(self._free_at, now)
        self._free_at = slot + 1 / self._limits.per_second
        return slot - now


def _unlinked(spans: Spans) -> Spans:
    """A draft has no switch for link previews, and a preview fetches the URL."""
    return merged(Span(span.text, replace(span.style, url=None)) for span in spans)
