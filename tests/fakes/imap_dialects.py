"""Proxies that make a real Dovecot behave as a provider's server is documented to."""

import asyncio
import re
from contextlib import suppress


class Dialect:
    """Use as `async with Dialect(dovecot) as server`. Subclasses rewrite or refuse lines."""

    def __init__(self, dovecot):
        self._dovecot = dovecot
        self._tasks = set()
        self.commands = []

    @property
    def settings(self):
        port = self._server.sockets[0].getsockname()[1]
        return self._dovecot.settings | {"address": f"127.0.0.1:{port}"}

    def request(self, line, session):
        """Gives the line to pass on, or raises `Refusal`."""
        return line

    def response(self, line, session):
        return line

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await asyncio.gather(*self._tasks)

    async def _serve(self, from_client, to_client):
        self._tasks.add(asyncio.current_task())
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._dovecot.port)
        session = {}

        async def requests():
            async for line in from_client:
                self.commands.append(line.decode().partition(" ")[2].strip())
                try:
                    to_server.write(self.request(line, session))
                except Refusal as refusal:
                    to_client.write(line.split()[0] + f" NO {refusal}\r\n".encode())

        async def responses():
            async for line in from_server:
                to_client.write(self.response(line, session))

        async def pump(lines, writer):
            with suppress(ConnectionError):
                await lines
            writer.close()

        await asyncio.gather(pump(requests(), to_server), pump(responses(), to_client))


class Refusal(Exception):
    pass


class NetEase(Dialect):
    def request(self, line, session):
        session["named"] = session.get("named") or b' ID ("name"' in line
        if b" EXAMINE " in line and not session["named"]:
            raise Refusal("EXAMINE Unsafe Login.")
        return line


class ProtonBridge(Dialect):
    def request(self, line, session):
        if b" UID SEARCH " in line and session["is_empty"]:
            raise Refusal("no such message")
        return line

    def response(self, line, session):
        if line.endswith(b" EXISTS\r\n"):
            session["is_empty"] = line.startswith(b"* 0 ")
        return line


class WrongDates(Dialect):
    def response(self, line, session):
        return re.sub(rb'INTERNALDATE "\d+-\w+', b'INTERNALDATE "31-Feb', line)


class Gmail(Dialect):
    """Keywords stand for labels: `$Inbox` for `\\Inbox`, and `Work` for itself."""

    ALL = "All Mail"

    def request(self, line, session):
        if stored := re.search(rb"([+-])X-GM-LABELS \((.*)\)", line):
            keywords = stored[2].replace(b'"', b"").replace(b"\\\\", b"$")
            return line.replace(stored[0], b"%sFLAGS (%s)" % (stored[1], keywords))
        session["labels"] = b" X-GM-LABELS" in line
        return line.replace(b" X-GM-LABELS", b"")

    def response(self, line, session):
        if line.startswith(b"* CAPABILITY "):
            return line.replace(b"\r\n", b" X-GM-EXT-1\r\n")
        if line.startswith(b"* LIST") and self.ALL.encode() in line:
            return line.replace(b"(", b"(\\All ", 1)
        flags = re.match(rb"\* \d+ FETCH .*?(FLAGS \(([^)]*)\))", line)
        if not (flags and session["labels"]):
            return line
        words = flags[2].split()
        system = b" ".join(word for word in words if word.startswith(b"\\"))
        labels = b" ".join(b'"%s"' % w.replace(b"$", b"\\\\") for w in words if w[:1] != b"\\")
        return line.replace(flags[1], b"X-GM-LABELS (%s) FLAGS (%s)" % (labels, system))
