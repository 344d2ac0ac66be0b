"""A read-only IMAP connection. Every method but `hang_up` blocks."""

import imaplib
import re
import socket
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from bot.sources.contract import CopyState, SourceError
from bot.sources.kinds.imap_client import connect
from bot.sources.kinds.imap_folders import Listed, folders_to_read, gmail_folder
from bot.sources.kinds.imap_responses import Fetched, fetched
from bot.sources.readers.base import MAX_FILE_BYTES, MB
from bot.text.i18n import N_
from storage.stores.mails import INBOX

ANSWER_SECONDS = 30
IDLE_SECONDS = 25 * 60
PORTS = {"tls": 993, "starttls": 143, "plain": 143}
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
OVERSIZE_BYTES_READ = 1 * MB
KEPT_FLAGS = {"answered", "flagged", "seen"}
SEARCHED_AT_ONCE = 50_000
"""imaplib refuses an answer of more than a megabyte."""

MOST_MAILS = 2_000_000


class LoginRefused(SourceError):
    pass


class FolderRefused(imaplib.IMAP4.error):
    pass


class FolderStatus(NamedTuple):
    validity: str
    exists: int
    next_uid: int
    modseq: int
    """Rises with every change. 0 on a server without CONDSTORE."""


@dataclass(frozen=True)
class Envelope:
    uid: int
    size: int
    arrived_at: datetime
    state: CopyState | None
    """None for a draft, and for a mail that is marked as deleted."""

    labels: Sequence[str] = ()


@dataclass(frozen=True)
class _Naming:
    """Stands in for a TLS context, since imaplib would verify the address that it dialled."""

    context: ssl.SSLContext
    host: str

    def wrap_socket(self, sock: socket.socket, server_hostname: str) -> ssl.SSLSocket:
        return self.context.wrap_socket(sock, server_hostname=self.host)


class Mailbox:
    def __init__(self, settings: Mapping[str, str]) -> None:
        self._settings = settings
        self._security = settings.get("security", "tls")
        address = urlsplit("//" + settings["address"].split("://")[-1])
        self.host, self.port = address.hostname or "", address.port or PORTS[self._security]
        self._box: Any = None
        self._hung_up = False
        self._skipped = [one.strip() for one in settings.get("skip_folders", "").split(",")]
        self._examined, self._exists = "", 0
        self.capabilities: list[str] = []
        self.listed: list[Listed] = []
        self.folders: dict[str, str] = {}
        """Those to read: our name for each by the server's."""

        self.inbox = "INBOX"
        """Where new mail shows first. On Gmail it is All Mail, and the only folder."""

    def log_in(self, addresses: Sequence[str]) -> None:
        """At the first of the host's addresses that answers."""
        from imap_tools import MailboxLoginError

        self._box = box = self._connect(addresses)
        if self._hung_up:
            self.hang_up()
            return
        username, password = self._settings["username"], self._settings.get("password", "")
        try:
            if token := self._settings.get("access_token"):
                # A refusal comes as a second challenge, which must get an empty answer.
                answers = iter([f"user={username}\x01auth=Bearer {token}\x01\x01"])
                box.client.authenticate("XOAUTH2", lambda _: next(answers, ""))
            else:
                log_in = box.login if (username + password).isascii() else box.login_utf8
                log_in(username, password, initial_folder=None)
        except imaplib.IMAP4.abort:
            raise
        except (MailboxLoginError, imaplib.IMAP4.error):
            raise LoginRefused(
                N_(
                    "The mail server refused the login: add the source again with the right user "
                    "name and an app password. For Gmail or Outlook, add `google` or `microsoft`."
                )
            ) from None
        self._start_session()

    def hang_up(self) -> None:
        """From any thread. It also ends whatever call is waiting for the server."""
        self._hung_up = True
        if self._box:
            with suppress(OSError):
                # The plain socket's method, which leaves the TLS state to the thread using it.
                socket.socket.shutdown(self._box.client.sock, socket.SHUT_RDWR)
            with suppress(OSError, ValueError):
                self._box.client.shutdown()

    def examine(self, folder: str) -> FolderStatus:
        """Open a folder so that nothing can be marked read."""
        from imap_tools import MailboxFolderSelectError

        def told(name: str) -> int:
            return int(self._box.client.response(name)[1][-1] or 0)

        try:
            self._box.folder.set(folder, readonly=True)
        except MailboxFolderSelectError:
            raise FolderRefused from None
        self._examined, self._exists = folder, told("EXISTS")
        _check_count(self._exists)
        validity = str(told("UIDVALIDITY"))
        return FolderStatus(validity, self._exists, told("UIDNEXT"), told("HIGHESTMODSEQ"))

    def uids_above(self, uid: int) -> list[int]:
        # "n:*" always holds the last message, even if that is below n.
        return [found for found in self._search(f"UID {uid + 1}:*") if found > uid]

    def uids_since(self, day: date) -> list[int]:
        return self._search(f"SINCE {day.day}-{MONTHS[day.month - 1]}-{day.year}")

    def last(self) -> Envelope | None:
        return next(iter(self.envelopes(self._search("UID *")[-1:])), None)

    def envelopes(self, uids: Sequence[int]) -> list[Envelope]:
        """Of those that are still there."""
        found = {
            one.uid: Envelope(one.uid, one.size, one.arrived_at, self._state(one), one.labels)
            for one in self._fetch(uids, f"(RFC822.SIZE INTERNALDATE {self._state_items})")
            if one.size is not None and one.arrived_at
        }
        return [found[uid] for uid in uids if uid in found]

    def messages(self, envelopes: Sequence[Envelope]) -> list[tuple[Envelope, bytes]]:
        """Of an oversize mail, only the start: its text comes before its attachments."""
        whole = [one.uid for one in envelopes if one.size <= MAX_FILE_BYTES]
        oversize = [one.uid for one in envelopes if one.size > MAX_FILE_BYTES]
        found = {
            one.uid: one.literal
            for uids, limit in ((whole, MAX_FILE_BYTES), (oversize, OVERSIZE_BYTES_READ))
            for one in self._fetch(uids, f"(UID BODY.PEEK[]<0.{limit}>)")
            if one.literal is not None
        }
        # One that is missing has been deleted since it was listed.
        return [(one, found[one.uid]) for one in envelopes if one.uid in found]

    def states_changed_since(self, modseq: int) -> dict[int, CopyState | None]:
        asked = f"({self._state_items})", f"(CHANGEDSINCE {modseq})"
        found = fetched(self._uid_command("FETCH", "1:*", *asked))
        return {one.uid: self._state(one) for one in found if one.flags is not None}

    def states_at(self, first: int, last: int) -> dict[int, CopyState | None]:
        """By sequence numbers, which hold until a UID command. Empty unless all are answered."""
        _, pieces = self._box.client.fetch(f"{first}:{last}", f"({self._state_items})")
        asked = (one for one in fetched(pieces) if first <= one.number <= last)
        states = {one.uid: self._state(one) for one in asked if one.flags is not None}
        return states if len(states) == last - first + 1 else {}

    def idle_until_change(self, above: int) -> None:
        """Leaves the connection fit only for hanging up."""
        client = self._box.client
        if self.uids_above(above) or client.response("EXISTS")[1] != [None]:
            return
        # By hand, since imap-tools watches the socket and so misses a line already buffered.
        client.sock.settimeout(IDLE_SECONDS)
        client.send(b"idle IDLE\r\n")
        while not re.match(rb"\* \d+ (EXISTS|EXPUNGE|FETCH)", line := client.readline().upper()):
            if not line or line.startswith((b"IDLE ", b"* BYE")):
                raise ConnectionError

    def _start_session(self) -> None:
        client = self._box.client
        # Asked again, since servers list more once logged in.
        self.capabilities = client.capability()[1][-1].decode().upper().split()
        if "ID" in self.capabilities:  # 163.com and 126.com open no folder for a nameless client.
            client.xatom("ID", '("name" "Tidings")')
        if {"CONDSTORE", "ENABLE"} <= {*self.capabilities}:
            client.xatom("ENABLE", "CONDSTORE")
        others = self._namespaces_of_others()
        self.listed = listed = [
            Listed(one.name, one.delim, frozenset(flag.lower() for flag in one.flags))
            for one in self._box.folder.list()
            if not one.name.startswith(others)
        ]
        everything = [one.name for one in listed if "\\all" in one.flags]
        if everything and "X-GM-EXT-1" in self.capabilities:
            self.inbox, self.folders = everything[0], {everything[0]: "All Mail"}
        else:
            is_exchange = b"Microsoft Exchange" in client.welcome
            self.folders = folders_to_read(listed, self._skipped, is_exchange=is_exchange)

    def _namespaces_of_others(self) -> tuple[str, ...]:
        """How the names of shared and public folders start."""
        if "NAMESPACE" not in self.capabilities:
            return ()
        answer = (self._box.client.namespace()[1][-1] or b"").decode("latin-1")
        return tuple(re.findall(r'\("([^"]+)" ', answer.partition("))")[2]))

    @property
    def _shows_labels(self) -> bool:
        return self._examined == self.inbox != "INBOX"

    @property
    def _state_items(self) -> str:
        return "UID FLAGS X-GM-LABELS" if self._shows_labels else "UID FLAGS"

    def _state(self, answer: Fetched) -> CopyState | None:
        flags, labels = answer.flags or frozenset(), answer.labels
        if flags & {"deleted", "draft"} or {*labels} & {"\\Draft", *self._skipped}:
            return None
        folder = gmail_folder(labels) if self._shows_labels else self.folders.get(self._examined)
        return CopyState(folder or INBOX, " ".join(sorted(flags & KEPT_FLAGS)))

    def _connect(self, addresses: Sequence[str]) -> Any:
        *others, last = addresses
        for address in others:
            with suppress(OSError):
                return self._connect_to(address)
        return self._connect_to(last)

    def _connect_to(self, address: str) -> Any:
        tls = None
        if self._security != "plain":
            # Without a context of ours, imaplib would accept any certificate.
            tls = _Naming(ssl.create_default_context(cadata=self._settings.get("ca")), self.host)
        return connect(address, self.port, self._security, tls, ANSWER_SECONDS)

    def _search(self, criteria: str) -> list[int]:
        if not self._exists:  # Proton Bridge refuses to search an empty folder.
            return []
        parts = [criteria]
        if self._exists > SEARCHED_AT_ONCE:
            # Numbers fall as mail is deleted, so going downwards repeats a mail and skips none.
            starts = range(1, self._exists, SEARCHED_AT_ONCE)
            ends = [*(start - 1 for start in starts[1:]), "*"]
            parts = [f"{a}:{b} {criteria}" for a, b in zip(starts, ends, strict=True)][::-1]
        found: set[int] = set()
        for line in (line for part in parts for line in self._uid_command("SEARCH", part)):
            found.update(map(int, re.findall(rb"\d+", line or b"")))
            _check_count(len(found))
        return sorted(found)

    def _fetch(self, uids: Sequence[int], what: str) -> Iterator[Fetched]:
        return fetched(self._uid_command("FETCH", ",".join(map(str, uids)), what) if uids else ())

    def _uid_command(self, *words: str) -> Any:
        status, lines = self._box.client.uid(*words)
        if status != "OK":
            raise imaplib.IMAP4.error
        return lines


def _check_count(mails: int) -> None:
    if mails > MOST_MAILS:
        raise SourceError(
            N_("A folder has more than {most:,} mails: skip it, or split it.", most=MOST_MAILS)
        )
