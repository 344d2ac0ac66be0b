"""A mail that is ready to go, and its bytes. Whatever stands in its fields stays text."""

import hashlib
import mimetypes
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from email.charset import QP, Charset
from email.header import Header
from email.message import Message
from email.mime.multipart import MIMEMultipart
from email.mime.nonmultipart import MIMENonMultipart
from email.policy import compat32
from email.utils import format_datetime, formataddr
from uuid import uuid4

import idna
from pydantic import BaseModel

from bot.sources.readers.base import cleaned, one_line
from bot.sources.writing.connection import NotDone, Outdated
from bot.text.i18n import N_, _

ADDRESS = re.compile(
    r"[\w!#$&'*+/=?^`{|}~-]+(\.[\w!#$&'*+/=?^`{|}~-]+)*@[\w-]+(\.[\w-]+)+", re.ASCII
)
NAMED = re.compile(r"([^@]*|[^<>]*)<([^<>]*)>")
USABLE_ID = re.compile(r"[!-;=?-~]{1,250}")
MOST_REFERENCES = 20
LONGEST_BODY = 20_000


class Person(BaseModel, frozen=True):
    address: str
    name: str = ""

    @classmethod
    def parse(cls, written: str) -> "Person":
        """A domain in other letters becomes its `xn--` form, in which no look-alike can hide."""
        named = NAMED.fullmatch(written.strip())
        name, address = named.groups() if named else ("", written)
        local, _at, domain = address.strip().removeprefix("mailto:").rpartition("@")
        try:
            address = f"{local}@{domain.lower() if domain.isascii() else _in_ascii(domain)}"
        except UnicodeError:
            address = ""
        if not ADDRESS.fullmatch(address) or len(address) > 254 or "=?" in address:
            raise NotDone(N_("A recipient is not one whole mail address, such as ada@example.org."))
        name = one_line(name).strip("\"' ")[:80]
        # A name that looks like an address, or that a mail app would decode, could mislead.
        is_plain = name.isprintable() and not re.search(r"[@<>]|=\?", name)
        return cls(address=address, name=name if is_plain else "")

    def __str__(self) -> str:
        name = f'"{self.name}"' if "," in self.name else self.name
        return f"{name} <{self.address}>" if name else self.address


class Attachment(BaseModel, frozen=True):
    name: str
    size: int
    sha256: str
    """Its bytes are read again at the tap, and must still be these."""

    path: str = ""
    """In the user's folder. Empty for the mail that is being forwarded."""

    holds: list[str] = []
    """The attachments of that mail."""

    @classmethod
    def of(cls, name: str, data: bytes, path: str = "", holds: Sequence[str] = ()) -> "Attachment":
        sha256 = hashlib.sha256(data).hexdigest()
        return cls(name=one_line(name), size=len(data), sha256=sha256, path=path, holds=[*holds])

    def __str__(self) -> str:
        name, size = self.path or self.name, max(1, round(self.size / 1024))
        if self.holds:
            return _(
                "{name} ({size:,} KB, with {files})",
                name=name,
                size=size,
                files=", ".join(self.holds),
            )
        return _("{name} ({size:,} KB)", name=name, size=size)


class Letter(BaseModel, frozen=True):
    message_id: str
    sender: Person
    to: list[Person]
    cc: list[Person] = []
    subject: str
    body: str
    references: list[str] = []
    """The last is the mail that it answers."""

    attachments: list[Attachment] = []

    @property
    def recipients(self) -> list[str]:
        return [person.address for person in (*self.to, *self.cc)]

    def as_bytes(
        self, now: datetime, enclosed: Sequence[Message] = (), subtype: str = "mixed"
    ) -> bytes:
        """With the older API, since the newer one would decode a subject that holds "=?"."""
        message: Message = text_part(self.body)
        if enclosed:
            message = MIMEMultipart(subtype, _subparts=[message, *enclosed])
        for name, people in (("From", [self.sender]), ("To", self.to), ("Cc", self.cc)):
            if people:
                message[name] = ", ".join(formataddr((p.name, p.address)) for p in people)
        is_plain = self.subject.isascii() and "=?" not in self.subject
        message["Subject"] = self.subject if is_plain else Header(self.subject, "utf-8")  # type: ignore[assignment]
        message["Date"], message["Message-ID"] = format_datetime(now), f"<{self.message_id}>"
        if self.references:
            message["In-Reply-To"] = f"<{self.references[-1]}>"
            message["References"] = " ".join(f"<{one}>" for one in self.references)
        # Unfolded, a Message-ID is found by a search. No header of ours nears the limit.
        return message.as_bytes(
            policy=compat32.clone(linesep="\r\n", mangle_from_=False, max_line_length=300)
        )


def as_body(text: str) -> str:
    if len(text) > LONGEST_BODY:
        raise NotDone(f"A mail's text may have {LONGEST_BODY:,} characters: attach a file.")
    return "\n".join(cleaned(text).splitlines()).strip("\n").rstrip()


def new_message_id(sender: Person) -> str:
    return f"{uuid4().hex}@{sender.address.rpartition('@')[2]}"


def references_after(chain: Sequence[str], parent: str) -> list[str]:
    """Of a long chain, the first and the latest."""
    usable = [one for one in (*chain, parent) if USABLE_ID.fullmatch(one)] if parent else []
    return usable[:1] + usable[1:][-MOST_REFERENCES:]


def people(written: Iterable[str], leaving_out: Iterable[str] = ()) -> list[Person]:
    taken, found = {address.lower() for address in leaving_out}, []
    for person in map(Person.parse, written):
        if person.address.lower() not in taken:
            taken.add(person.address.lower())
            found.append(person)
    return found


def mailable(written: Iterable[str]) -> list[str]:
    """Those that are valid mail addresses. A booked room, for one, may have none."""
    found = []
    for one in written:
        with suppress(NotDone):
            Person.parse(one)
            found.append(one)
    return found


def _in_ascii(domain: str) -> str:
    """Python's own codec would make "ss" of "ß", which is another domain."""
    return idna.encode(domain, uts46=True).decode()


def text_part(text: str, subtype: str = "plain", **parameters: str) -> Message:
    charset = Charset("utf-8")
    charset.body_encoding = QP
    part = MIMENonMultipart("text", subtype, **parameters)  # type: ignore[arg-type]
    part.set_payload(text if text.endswith("\n") else f"{text}\n", charset)
    return part


def attached_part(attachment: Attachment, data: bytes) -> Message:
    """In base64, a forwarded mail too if it has bytes that SMTP need not carry."""
    from email import encoders, message_from_bytes

    if hashlib.sha256(data).hexdigest() != attachment.sha256:
        raise Outdated(
            N_("{name} has changed since the preview, so please ask again.", name=attachment.name)
        )
    kind = mimetypes.guess_type(attachment.name)[0] or "application/octet-stream"
    if kind == "message/rfc822" and data.isascii() and not attachment.path:
        part = MIMENonMultipart("message", "rfc822")
        part.set_payload([message_from_bytes(data)])
    else:
        kind = "application/octet-stream" if kind.startswith("message/") else kind
        part = MIMENonMultipart(*kind.split("/", 1))
        part.set_payload(data)
        encoders.encode_base64(part)
    part.add_header("Content-Disposition", "attachment", filename=attachment.name)
    return part
