"""The demo's mail provider on loopback: as much of IMAP and SMTP as Tidings uses.

It is written here because the demo must run with nothing else installed. It takes any login, holds
only invented mail, and delivers nothing.
"""

import asyncio
import re
import shlex
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import dataclass
from datetime import datetime
from email import message_from_bytes
from email.utils import format_datetime
from itertools import count

from storage.transaction import Clock

FOLDERS = ("INBOX", "Sent", "Archive", "Drafts", "Trash")
Session = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


@dataclass
class Stored:
    data: bytes
    arrived_at: datetime
    flags: set[str]


Folder = dict[int, Stored]
"""By UID, in rising order."""


class MailServer:
    def __init__(self, clock: Clock, on_submitted: Callable[[bytes], None]) -> None:
        self._clock, self._on_submitted = clock, on_submitted
        self._folders: dict[str, Folder] = {name: {} for name in FOLDERS}
        self._uids = count(1)
        self._listening = AsyncExitStack()

    async def __aenter__(self) -> "MailServer":
        self.imap_address = await self._listen(self._imap)
        self.smtp_address = await self._listen(self._smtp)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._listening.aclose()

    def deliver(
        self, data: bytes, folder: str = "INBOX", flags: str = "", at: datetime | None = None
    ) -> None:
        self._folders[folder][next(self._uids)] = Stored(
            data, at or self._clock(), {*flags.split()}
        )

    async def _listen(self, session: Session) -> str:
        async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with closing(writer), suppress(ConnectionError, EOFError, asyncio.CancelledError):
                await session(reader, writer)

        server = await asyncio.start_server(serve, "127.0.0.1", 0)
        self._listening.callback(server.close)
        return f"127.0.0.1:{server.sockets[0].getsockname()[1]}"

    async def _smtp(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.write(b"220 Demo\r\n")
        async for line in reader:
            if line.strip().upper() == b"DATA":
                writer.write(b"354 Go ahead\r\n")
                data = b""
                while (line := await reader.readuntil()) != b".\r\n":
                    data += line.removeprefix(b".")
                self._on_submitted(data)
            writer.write(b"250 OK\r\n")

    async def _imap(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.write(b"* OK Demo\r\n")
        folder: Folder = {}
        async for line in reader:
            tag, _, command = line.decode().strip().partition(" ")
            try:
                match shlex.split(command.replace("\\", "\\\\")):
                    case ["SELECT" | "EXAMINE", name]:
                        folder = self._folders[name]
                        answers = [b"%d EXISTS" % len(folder), b"OK [UIDVALIDITY 1]"]
                    case ["APPEND", name, *flags, size]:
                        writer.write(b"+ Go ahead\r\n")
                        data = await reader.readexactly(int(size.strip("{}")) + len("\r\n"))
                        self.deliver(data[:-2], name, " ".join(flags).strip("()"))
                        answers = []
                    case words:
                        answers = self._answer(folder, words)
                status = "OK Done"
            except (LookupError, ValueError):
                answers, status = [], "NO The demo cannot do that"
            writer.writelines(b"* %s\r\n" % answer for answer in answers)
            writer.write(f"{tag} {status}\r\n".encode())

    def _answer(self, folder: Folder, words: list[str]) -> list[bytes]:
        match words:
            case ["CAPABILITY"]:
                return [b"CAPABILITY IMAP4rev1 MOVE"]
            case ["LIST", *_]:
                return [f'LIST () "/" "{name}"'.encode() for name in FOLDERS]
            case ["UID", "SEARCH", *criteria]:
                return [" ".join(["SEARCH", *map(str, _search(folder, criteria))]).encode()]
            case ["UID", "FETCH", uids, *items]:
                asked, with_body = uids.split(","), "BODY" in "".join(items)
                return [_fetched(folder, uid, with_body) for uid in folder if str(uid) in asked]
            case ["FETCH", span, *_]:
                first, last = map(int, span.split(":"))
                return [_fetched(folder, uid, False) for uid in [*folder][first - 1 : last]]
            case ["UID", "STORE", uid, change, flag]:
                flags = folder[int(uid)].flags
                (flags.add if change.startswith("+") else flags.discard)(flag.strip("()"))
            case ["UID", "MOVE", uid, name]:
                self._folders[name][next(self._uids)] = folder.pop(int(uid))
            case [verb, *_] if verb not in ("LOGIN", "LOGOUT", "NOOP"):
                raise ValueError(verb)
        return []


def _search(folder: Folder, criteria: list[str]) -> list[int]:
    """Tidings itself picks the UIDs that it wants, and all the demo's mail is recent."""
    if "Message-ID" not in criteria:
        return list(folder)
    ids = {uid: message_from_bytes(one.data)["Message-ID"] for uid, one in folder.items()}
    return [uid for uid in folder if criteria[-1] in ids[uid]]


def _fetched(folder: Folder, uid: int, with_body: bool) -> bytes:
    mail, number = folder[uid], [*folder].index(uid) + 1
    date = re.sub(r"\w+, (\d+) (\w+) ", r"\1-\2-", format_datetime(mail.arrived_at))
    facts = f'FLAGS ({" ".join(mail.flags)}) RFC822.SIZE {len(mail.data)} INTERNALDATE "{date}"'
    body = b" BODY[] {%d}\r\n%s" % (len(mail.data), mail.data) if with_body else b""
    return b"%d FETCH (UID %d %s%s)" % (number, uid, facts.encode(), body)
