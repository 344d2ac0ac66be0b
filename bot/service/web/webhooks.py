"""The routes at which chat services hand in messages. Every `tidings run` serves them."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Protocol, runtime_checkable

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from bot.service.web.requests import read_body
from channels.background import cancel
from channels.messages import Inbound, Stored
from channels.protocol import Receiver

log = logging.getLogger(__name__)

LARGEST_BODY = 2 * 2**20
PATIENCE_SECONDS = 5
_ID = re.compile(r"[!-~]{1,100}")

Answer = Mapping[str, str] | None


@runtime_checkable
class Webhook(Protocol):
    """A channel that is called, and so takes messages whether or not it is listening."""

    name: str
    path: str

    def is_authentic(self, headers: Mapping[str, str], body: bytes) -> bool: ...

    def taker(self, receive: Receiver) -> Callable[[bytes], Awaitable[Answer]]:
        """It returns once a body is stored, however long that takes. It raises for a bad one."""


class WebhookRoute:
    """Lets one channel's requests in, one at a time, so that they are stored in order."""

    def __init__(self, webhook: Webhook, receive: Receiver) -> None:
        self.path = webhook.path
        self._webhook = webhook
        self._receive = receive
        self._take = webhook.taker(self._store)
        self._turn = asyncio.Lock()
        self._taking: asyncio.Task[Answer] | None = None
        self._has_refused = False

    async def answer(self, request: Request) -> Response:
        try:
            body = await read_body(request, LARGEST_BODY)
        except ClientDisconnect:
            raise HTTPException(400, "The body broke off.") from None
        if not self._webhook.is_authentic(request.headers, body):
            self._note_refusal()
            raise HTTPException(401, "The secret, the signature or its timestamp is wrong.")
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await self._turn.acquire()
                # It outlives a 503, so that health shows the fault for as long as that lasts.
                self._taking = asyncio.create_task(self._take_in_turn(body))
                answer = await asyncio.shield(self._taking)
        except TimeoutError:
            raise HTTPException(503, "It is not stored yet: send it again.") from None
        return JSONResponse(answer) if answer else Response()

    async def close(self) -> None:
        if self._taking:
            await cancel([self._taking])

    async def _take_in_turn(self, body: bytes) -> Answer:
        try:
            return await self._take(body)
        except Exception as error:
            # Answered with a 200, because sending it again would not make it readable.
            name, cause = self._webhook.name, type(error).__name__
            log.warning("%s: skipped an unreadable payload (%s)", name, cause)
            return None
        finally:
            self._turn.release()

    async def _store(self, message: Inbound) -> Stored:
        """An id that the database cannot hold would pass for an outage, and one without end."""
        ids = message.key, message.chat.id, message.sender.id, message.chat.thread or "none"
        if all(isinstance(one, str) and _ID.fullmatch(one) for one in ids):
            return await self._receive(message)
        log.warning("%s: skipped a payload with malformed ids", self._webhook.name)
        return Stored()

    def _note_refusal(self) -> None:
        """Only the first, and not in health: anyone can cause one."""
        if not self._has_refused:
            self._has_refused = True
            advice = "if messages go missing, check the secret and the clock"
            log.warning("%s: refused a request to the webhook: %s", self._webhook.name, advice)
