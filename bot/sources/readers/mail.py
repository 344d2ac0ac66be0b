"""Mail as clean text: what its sender wrote, then what they attached."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from email import message_from_bytes
from email.message import Message
from pathlib import PurePosixPath

from bot.sources.digest import digest
from bot.sources.isolation import parts
from bot.sources.readers import mail_facts
from bot.sources.readers.base import MAX_FILE_BYTES, MAX_ITEM_CHARACTERS, MB, Origin, Reading, tidy
from bot.sources.readers.calendar import CalendarItem, read_calendar
from bot.sources.readers.documents import EXTRACTORS
from bot.sources.readers.mail_facts import (
    FORWARD,
    REPLY,
    Bulk,
    Invitation,
    MailFacts,
    MailItem,
    message_ids,
)
from bot.sources.readers.mime import Part, addresses, content, file_name, header, part_text, sent_at
from bot.sources.readers.quotes import html_without_quotes, without_quotes
from bot.sources.unreadable import TooHeavy, Unreadable, cause_of
from bot.text.decode import decode
from bot.text.html import plain_text
from bot.text.i18n import N_

MAX_ATTACHMENT_CHARACTERS = 50_000
MAX_ATTACHMENTS_READ = 20
QUOTED_CHARACTERS = 20_000
SHORT_CHARACTERS = 1000
FIRST_WORDS = 20
WORD = re.compile(r"\w{3,}")

ANSWER = re.compile(r"^ATTENDEE.{0,500}PARTSTAT=([\w-]+).{0,500}:mailto:(.+)", re.I | re.M)
MBOX_SEPARATOR = re.compile(rb"^From \S+ +\w{3},? .*\d:\d\d.*\n", re.MULTILINE)
HEADER_LINE = re.compile(rb"([!-9;-~]+)[ \t]*:")


@dataclass
class Body:
    text: str = ""
    quoted: str = ""
    """What a reply's text has lost."""

    events: list[CalendarItem] = field(default_factory=list)


def read_eml(data: bytes, origin: Origin) -> Reading:
    data, recoded = _as_ascii_compatible(data)
    yield mail_item(data, origin.source_id, origin.modified_at, recoded=recoded)


def read_mbox(data: bytes, origin: Origin) -> Reading:
    data, recoded = _as_ascii_compatible(data)
    messages = (raw for raw in MBOX_SEPARATOR.split(data) if raw.strip())
    for number, raw in enumerate(messages, 1):
        try:
            with parts.limited(len(raw)):
                unescaped = re.sub(rb"(?m)^>(>*From )", rb"\1", raw)
                item = mail_item(unescaped, origin.source_id, origin.modified_at, recoded=recoded)
            yield item
        except Exception as error:
            yield origin.failure(f"message {number}", cause_of(error))


def read_delivered(
    mails: Sequence[tuple[bytes, datetime]], source_id: str
) -> Iterator[MailItem | str]:
    """For each mail and its time of arrival, its item or else why it was not read."""
    for data, arrived_at in mails:
        try:
            with parts.limited(len(data)):
                item = mail_item(data, source_id, arrived_at)
            yield item
        except Exception as error:
            yield cause_of(error)


def mail_item(
    data: bytes, source_id: str, received_at: datetime | None = None, *, recoded: bool = False
) -> MailItem:
    """`recoded` says that the bytes are UTF-8, whatever charset their labels name."""
    if len(data) > MAX_FILE_BYTES:
        raise Unreadable(N_("it is larger than {most} MB", most=MAX_FILE_BYTES // MB))
    message = parse_message(data)
    if not any(name in message for name in ("from", "to", "subject", "date", "content-type")):
        raise Unreadable(N_("it has no mail headers"))
    if recoded:
        _relabel(message)
    subject, author = header(message, "subject"), ", ".join(addresses(message, "from")[:1])
    body = _read_body(message)
    text = tidy(body.text)[:MAX_ITEM_CHARACTERS] or subject or "(no text)"
    own_id = next(iter(message_ids(message, "message-id")), None)
    item_id = own_id or digest(author, header(message, "date"), subject, text)
    ancestors = message_ids(message, "references") + message_ids(message, "in-reply-to")
    bulk = mail_facts.bulk_of(message, author)
    invitations = (Invitation(*one.first) for one in body.events if one.first)
    facts = MailFacts(
        message=digest(item_id),
        parent=mail_facts.parent_of(message),
        fingerprint=mail_facts.fingerprint(message),
        to_count=len(addresses(message, "to")),
        bulk=bulk.value,
        offer=mail_facts.offer_of(message).value,
        quoted=tidy(body.quoted[:QUOTED_CHARACTERS]),
        invitation=str(next(invitations, "")),
    )
    return MailItem(
        id=item_id,
        source_kind="email",
        source_id=source_id,
        text=text,
        timestamp=sent_at(message) or received_at,
        title=subject,
        author=author,
        recipients=tuple(addresses(message, "to", "cc")),
        thread=next(iter(ancestors), item_id),
        bulk=bulk in (Bulk.MAILING, Bulk.LIST),
        facts=facts,
        is_relayed=any(name in message for name in mail_facts.RELAYED),
        has_bcc=bool(addresses(message, "bcc")),
    )


def parse_message(data: bytes) -> Message:
    return message_from_bytes(_mend_headers(data), Part)


def _as_ascii_compatible(data: bytes) -> tuple[bytes, bool]:
    """No header name holds a NUL, unless a Windows tool saved it as UTF-16. True if recoded."""
    return (decode(data).encode(), True) if b"\0" in data[:4] else (data, False)


def _relabel(message: Message) -> None:
    """A part in base64 or the like is plain ASCII, so recoding left its own charset alone."""
    for part in message.walk():
        encoding = header(part, "content-transfer-encoding").lower()
        charset = part.get_content_charset("")
        if not charset or "base64" in encoding or "quoted" in encoding:
            continue
        if charset.startswith(("utf-16", "utf-32")) or not content(part).isascii():
            part.set_param("charset", "utf-8")


def _mend_headers(data: bytes) -> bytes:
    """Python takes the first odd line for the start of the body, and loses the headers after it."""
    data = data.removeprefix(b"\xef\xbb\xbf").lstrip()
    end = re.search(rb"\n\r?\n|\Z", data)
    assert end
    head, mended = data[: end.start()], []
    lines = head.split(b"\n")
    last = max((n for n, line in enumerate(lines) if HEADER_LINE.match(line)), default=0)
    for n, line in enumerate(lines):
        if named := HEADER_LINE.match(line):
            mended.append(named[1] + b":" + line[named.end() :])
        elif mended or n >= last:
            mended.append(b" " + line if n < last else line)
    return b"\n".join(mended) + data[end.start() :]


def _read_body(message: Message) -> Body:
    subject = header(message, "subject")
    answers = REPLY.match(subject) or header(message, "in-reply-to")
    is_reply = bool(answers) and not FORWARD.match(subject)
    body = Body()
    written: list[str] = []
    attached: list[str] = []
    for part in _parts(message):
        kind, name = part.get_content_type(), file_name(part)
        if kind == "message/rfc822" and part.is_multipart():
            attached += map(_attached_mail, _children(part))
        elif kind == "message/delivery-status":
            written += map(_delivery_status, _children(part))
        elif kind == "text/calendar":
            attached.append(_invitation(part, body.events))
        elif name and len(attached) < MAX_ATTACHMENTS_READ:
            attached.append(f"Attachment: {name}\n{_attachment_text(part, name)}")
        elif name:
            attached.append(f"Attachment: {name}")
        elif _is_body(part):
            text, quoted = _written(part, is_reply)
            written.append(text)
            body.quoted += quoted
    body.text = "\n\n".join([*written, *dict.fromkeys(attached)])
    return body


def _parts(part: Message) -> Iterator[Message]:
    """The leaves, with only the best of those that are alternatives to each other."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
    elif part.get_content_subtype() != "alternative":
        for child in _children(part):
            yield from _parts(child)
    else:
        leaves = [leaf for child in _children(part) for leaf in _parts(child)]
        bodies = [leaf for leaf in leaves if _is_body(leaf) and not file_name(leaf)]
        plain = [leaf for leaf in bodies if leaf.get_content_type() == "text/plain"]
        rich = [leaf for leaf in bodies if leaf.get_content_type() == "text/html"]
        yield from rich if rich and _is_stub(plain, rich) else plain or bodies[:1]
        yield from (leaf for leaf in leaves if leaf not in bodies)


def _children(part: Message) -> list[Message]:
    return [child for child in part.get_payload() if isinstance(child, Message)]


def _is_body(part: Message) -> bool:
    # A multipart leaf is one whose boundary never came, so all of it is text.
    textual = part.get_content_maintype() in ("text", "multipart")
    return textual and part.get_content_subtype() not in ("calendar", "rfc822-headers")


def _is_stub(plain: list[Message], rich: list[Message]) -> bool:
    """Mailers fill the plain version with nothing, "view this in your browser" or only a footer.

    So a short one counts only if it has most of the words that the other version starts with.
    """
    text = "\n".join(map(part_text, plain)).strip().casefold()
    if len(text) > SHORT_CHARACTERS or not text:
        return not text
    shown = WORD.findall(_written(rich[0], is_reply=False)[0].casefold())[:FIRST_WORDS]
    return 2 * sum(word in text for word in shown) < len(shown)


def _written(part: Message, is_reply: bool) -> tuple[str, str]:
    """Its text, and what it quotes."""
    try:
        with parts.limited(len(content(part))):
            return _without_quotes(part) if is_reply else (_as_text(part, part_text(part)), "")
    except TooHeavy as error:
        return f"(the text was not read: {error})", ""


def _without_quotes(part: Message) -> tuple[str, str]:
    source = part_text(part)
    whole = text = tidy(_as_text(part, source))
    if _is_html(part, source):
        text = tidy(plain_text(html_without_quotes(source)))
    text = without_quotes(text)
    kept = set(text.split("\n"))
    return text, "\n".join(line.lstrip("> ") for line in whole.split("\n") if line not in kept)


def _as_text(part: Message, source: str) -> str:
    text = source.replace("\r\n", "\n")
    if _is_html(part, text):
        return plain_text(text)
    if str(part.get_param("format")).lower() == "flowed":
        joint = "" if str(part.get_param("delsp")).lower() == "yes" else " "
        return re.sub(r"(?m)^(?!>|-- $)(.+) \n(?=[^>\n])", rf"\1{joint}", text)
    return text


def _is_html(part: Message, source: str) -> bool:
    looks_so = re.match(r"(?i)\s*<(html|!doctype html)", source)
    return part.get_content_subtype() == "html" or bool(looks_so)


def _attached_mail(message: Message) -> str:
    lines = [f"{name.title()}: {header(message, name)}" for name in ("from", "date", "subject")]
    return "\n".join(["Attached mail", *lines, "", _read_body(message).text])


def _delivery_status(block: Message) -> str:
    names = ("final-recipient", "action", "diagnostic-code")
    fields = [f"{name.title()}: {header(block, name)}" for name in names if name in block]
    return "\n".join([*fields, part_text(block)])


def _invitation(part: Message, events: list[CalendarItem]) -> str:
    """Its text, by whose heading an RSVP finds later versions. An invitation joins `events`."""
    try:
        with parts.limited(len(content(part))):
            found = list(read_calendar(content(part), Origin("invitation", "")))
    except (TooHeavy, MemoryError) as error:
        return f"Invitation\n(not read: {cause_of(error)})"
    except Exception:
        found = []
    read = [one for one in found if isinstance(one, CalendarItem)]
    source = re.sub(r"\r?\n[ \t]", "", part_text(part))
    if re.search(r"(?im)^METHOD:CANCEL", source):
        heading = "Cancellation"
    elif re.search(r"(?im)^METHOD:REPLY", source):
        answers = (f"{who.strip()} {answer.lower()}" for answer, who in ANSWER.findall(source))
        heading = f"Answer to an invitation: {', '.join(answers)}"
    else:
        heading = "Invitation"
        events += read
    return "\n\n".join([heading, *(one.text for one in read)])


def _attachment_text(part: Message, name: str) -> str:
    extract = EXTRACTORS.get(PurePosixPath(name).suffix.lower())
    try:
        with parts.limited(len(content(part))):
            if part.get_content_type() == "text/plain" and not name.lower().endswith(".pdf"):
                text = part_text(part)
            else:
                text = extract(content(part)) if extract else ""
    except Exception as error:
        return f"(not read: {cause_of(error)})"
    cut = "\n(cut short)" if len(text) > MAX_ATTACHMENT_CHARACTERS else ""
    return text[:MAX_ATTACHMENT_CHARACTERS].strip() + cut
