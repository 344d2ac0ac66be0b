"""What the fake Telegram and the fake Slack share, so that one test can drive either."""

import asyncio
from dataclasses import dataclass, field

from aiohttp import web

from tests.fakes.server import LoopbackServer

FAULTS = {
    "rate_limit",
    "server_error",
    "internal_error",
    "hang",
    "drop_after_storing",
    "hang_after_storing",
    "gateway_error_after_storing",
    "bad_formatting",
    "thread_gone",
    "refuse",
}


@dataclass(eq=False)
class Event:
    """Something that a person did, on its way to the bot."""

    payload: dict
    acked: bool = False
    answer: dict | None = None
    """What came with the acknowledgement."""


@dataclass
class Sent:
    """A message from the bot, as the person sees it."""

    id: str
    user_id: str
    text: str
    thread: str | None
    buttons: list[str]
    commands: dict[str, str]
    """By label. It outlives the buttons, as they do on a screen that has not caught up."""

    styled: list[tuple[str, str, str | None]] = field(default_factory=list)
    """(style, text, URL or language), in Telegram's words for the styles."""

    request: dict = field(default_factory=dict, repr=False)
    file: tuple[str, bytes] | None = None
    """Its name and its content."""


@dataclass
class Fault:
    kind: str
    user_id: str | None
    times: int
    retry_after: int


class Rejected(Exception):
    """The service's own words for a request that it will not take."""

    def __init__(self, reason, status=400, **details):
        super().__init__(reason)
        self.status = status
        self.details = details


class FakeService(LoopbackServer):
    def __init__(self):
        self.send_attempts = 0
        self.rejections = []
        self.frames = []
        """Every version of every draft that was shown."""

        self.frame_attempts = 0
        self.downloads = 0
        self._drafts = []
        self._frame_faults = {}
        self._files = {}
        self._events = []
        self._messages = []
        self._faults = []
        self._blocked = set()
        self._typing = set()
        self._news = asyncio.Event()

    def acked(self, event):
        return event.acked

    def sent(self, user_id):
        return [message for message in self._messages if message.user_id == user_id]

    def drafts(self, user_id):
        """Those on the screen now. They are not among `sent`."""
        return [draft for draft in self._drafts if draft.user_id == user_id]

    def fail_frame(self, number, kind, retry_after=1):
        """Make the draft call with this number fail, counting from 1."""
        assert kind in FAULTS, kind
        self._frame_faults[number] = Fault(kind, None, 1, retry_after)

    def lose_files(self):
        self._files.clear()

    def typing_seen(self, user_id):
        return user_id in self._typing

    def block(self, user_id):
        self._blocked.add(user_id)

    def unblock(self, user_id):
        self._blocked.discard(user_id)

    def fail_next_send(self, kind, user_id=None, times=1, retry_after=1):
        assert kind in FAULTS, kind
        self._faults.append(Fault(kind, user_id, times, retry_after))

    def rate_limited(self, seconds):
        raise NotImplementedError

    def rejection_for(self, fault_kind):
        raise NotImplementedError

    def _queue(self, payload):
        event = Event(payload)
        self._events.append(event)
        self._wake()
        return event

    def _wake(self):
        self._news.set()
        self._news = asyncio.Event()

    def _take_fault(self, user_id):
        for fault in self._faults:
            if fault.times > 0 and fault.user_id in (None, user_id):
                fault.times -= 1
                return fault
        return None

    async def _deliver(self, request, message, answer):
        """Show a valid message to its person and give `answer`, unless a fault is planned."""
        fault = self._take_fault(message.user_id)
        return await self._answer(request, fault, lambda: self._show(message), answer)

    async def _deliver_frame(self, request, frame, answer):
        def show():
            self.frames.append(frame)
            self._drafts = [draft for draft in self._drafts if draft.id != frame.id] + [frame]

        self.frame_attempts += 1
        fault = self._frame_faults.get(self.frame_attempts)
        return await self._answer(request, fault, show, answer)

    def _show(self, message):
        self._messages.append(message)

    async def _answer(self, request, fault, show, answer):
        kind = fault.kind if fault else None
        if kind is None or kind.endswith("_after_storing"):
            show()
        match kind:
            case "rate_limit":
                return self.rate_limited(fault.retry_after)
            case "server_error":
                return web.Response(status=503, text="<h1>503 Service Unavailable</h1>")
            case "internal_error":
                return web.Response(status=500, text="<h1>500 Internal Server Error</h1>")
            case "gateway_error_after_storing":
                return web.Response(status=504, text="<h1>504 Gateway Time-out</h1>")
            case "bad_formatting" | "thread_gone" | "refuse":
                raise self.rejection_for(kind)
            case "hang" | "hang_after_storing":
                await asyncio.Event().wait()
            case "drop_after_storing":
                request.transport.abort()
        return answer
