"""Keeping to a platform's rate limits."""

import asyncio
from collections import deque

from channels.protocol import SendLimits


class Pacer:
    def __init__(self, limits: SendLimits, send_rate: float | None) -> None:
        """`send_rate` replaces the platform's overall rate, and zero turns all pacing off."""
        overall = limits.per_second if send_rate is None else send_rate
        per_chat = 0 if send_rate == 0 else limits.per_chat_per_second
        self._gap = 1 / overall if overall else 0
        self._chat_gap = 1 / per_chat if per_chat else 0
        self._per_group = 0 if send_rate == 0 else limits.per_group_per_minute
        self._group_sends: dict[str, deque[float]] = {}
        self._free_at = 0.0
        self._chat_free_at: dict[str, float] = {}

    async def wait(self, chat_id: str) -> None:
        """The chat's turn first, so that a busy chat never holds a slot that another could use."""
        now = asyncio.get_running_loop().time
        await asyncio.sleep(self._chat_free_at.get(chat_id, 0) - now())
        slot = max(self._free_at, now())
        self._free_at = slot + self._gap
        await asyncio.sleep(slot - now())

    def sent(self, chat_id: str, *, is_group: bool = False) -> None:
        now = asyncio.get_running_loop().time()
        if self._chat_gap:
            self._chat_free_at[chat_id] = now + self._chat_gap
        if is_group and self._per_group:
            latest = self._group_sends.setdefault(chat_id, deque(maxlen=self._per_group))
            latest.append(now)
            if len(latest) == self._per_group:
                self._chat_free_at[chat_id] = max(now + self._chat_gap, latest[0] + 60)
