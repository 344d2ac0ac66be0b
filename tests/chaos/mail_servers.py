"""The mail and calendar servers of a fault run. They can kill at each step of an action."""

import asyncio
import re
from contextlib import suppress

from aiosmtpd.smtp import MISSING, AuthResult

from tests.servers import Dovecot
from tests.smtp import Smtp

AFTER_TAP = "after the tap and before connecting"
AT_RCPT = "at RCPT"
BEFORE_DATA = "between RCPT and DATA"
AFTER_DATA = "after DATA and before the answer"
AFTER_ANSWER = "within 5 ms of the answer to DATA"
ANSWERING = "answering in the calendar"
WRITES = {
    "filing in Sent": re.compile(rb'\S+ APPEND "?Sent'),
    "saving a draft": re.compile(rb'\S+ APPEND "?Drafts'),
    "archiving": re.compile(rb"\S+ UID MOVE "),
}
RCPT_FAULTS = {"refuses the recipient": 0.04, "stalls": 0.04, "hangs up": 0.04}
DATA_FAULTS = {
    "refuses the mail": 0.05,
    "hangs up before taking it": 0.05,
    "hangs up after taking it": 0.05,
    "stalls after taking it": 0.05,
}


def before(write):
    return f"{write}, before the server has it"


def after(write):
    return f"{write}, before the answer"


class Trap:
    """The server does not go on until the process is dead, so the kill lands at the very step."""

    def __init__(self):
        self.step = None
        self.has_sprung = False

    def set(self, life, step, passes):
        """The step goes by `passes` times first."""
        self._life, self.step, self._passes, self.has_sprung = life, step, passes, False

    async def reach(self, step):
        """Says whether it killed."""
        if step != self.step:
            return False
        self._passes -= 1
        if self._passes >= 0:
            return False
        self.step, self.has_sprung = None, True
        await self._life.kill()
        return True


class UnsteadySmtp(Smtp):
    def __init__(self, weather, trap):
        super().__init__()
        self._weather, self._trap = weather, trap
        self._late_kills = set()

    @property
    def is_idle(self):
        return not any(session.transport for session in self._sessions)

    def _session(self):
        session = super()._session()
        take_data = session.smtp_DATA

        async def smtp_DATA(argument):
            if not await self._trap.reach(BEFORE_DATA):
                await take_data(argument)

        session._smtp_methods["DATA"] = smtp_DATA  # No hook comes between the command and the text.
        return session

    def _check_password(self, server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == Dovecot.password.encode(), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        await self._trap.reach(AT_RCPT)
        match self._weather.fault("SMTP at RCPT", RCPT_FAULTS):
            case "refuses the recipient":
                return "450 4.2.0 Try again later"
            case "stalls":
                await asyncio.sleep(3)
            case "hangs up" if server.transport:
                server.transport.abort()
        return MISSING

    async def handle_DATA(self, server, session, envelope):
        fault = self._weather.fault("SMTP at DATA", DATA_FAULTS)
        if fault == "refuses the mail":
            return "451 4.3.0 Try again later"
        if fault != "hangs up before taking it":
            self.on_mail(envelope)
        await self._trap.reach(AFTER_DATA)
        if fault == "stalls after taking it":
            await asyncio.sleep(3)
        elif fault and server.transport:
            server.transport.abort()
        elif not fault:
            self._late_kills.add(task := asyncio.create_task(self._just_after_the_answer()))
            task.add_done_callback(self._late_kills.discard)
        return "250 OK"

    async def _just_after_the_answer(self):
        await asyncio.sleep(self._weather.random.uniform(0, 0.005))
        await self._trap.reach(AFTER_ANSWER)


class Relay:
    """Stands before a server, and changes nothing."""

    def __init__(self, behind, trap):
        self._behind, self._trap = behind, trap
        self._relays = set()

    @property
    def address(self):
        return f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for relay in self._relays:
            relay.cancel()
        await asyncio.gather(*self._relays, return_exceptions=True)

    def _accept(self, reader, writer):
        self._relays.add(task := asyncio.create_task(self._relay(reader, writer)))
        task.add_done_callback(self._relays.discard)

    async def _relay(self, from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._behind.port)
        kills_at_request, kills_at_answer = self._watchers()
        await asyncio.gather(
            self._pass_on(from_client, to_server, kills_at_request),
            self._pass_on(from_server, to_client, kills_at_answer),
        )

    async def _pass_on(self, reader, writer, kills_at):
        try:
            with suppress(ConnectionError):
                while (piece := await self._next_piece(reader)) and not await kills_at(piece):
                    writer.write(piece)
                    await writer.drain()
        finally:
            writer.close()


class ImapRelay(Relay):
    def _next_piece(self, reader):
        return reader.readline()

    def _watchers(self):
        writes = {}

        async def kills_at_command(line):
            for write, pattern in WRITES.items():
                if pattern.match(line):
                    writes[line.split()[0]] = write
                    return await self._trap.reach(before(write))
            return False

        async def kills_at_answer(line):
            write = writes.pop(line.partition(b" ")[0], None)
            return write and await self._trap.reach(after(write))

        return kills_at_command, kills_at_answer


class CalDavRelay(Relay):
    def _next_piece(self, reader):
        return reader.read(2**16)

    def _watchers(self):
        is_writing = False

        async def kills_at_request(piece):
            nonlocal is_writing
            is_writing |= piece.startswith(b"PUT ")
            return piece.startswith(b"PUT ") and await self._trap.reach(before(ANSWERING))

        async def kills_at_answer(piece):
            nonlocal is_writing
            was_writing, is_writing = is_writing, False
            # The first try has no login, and is refused.
            has_acted = was_writing and re.match(rb"HTTP/\S+ 2", piece)
            return has_acted and await self._trap.reach(after(ANSWERING))

        return kills_at_request, kills_at_answer
