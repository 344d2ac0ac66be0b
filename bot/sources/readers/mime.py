"""The words in a mail's headers and parts, however carelessly they were encoded."""

import re
from datetime import UTC, datetime
from email import policy
from email.message import Message
from email.utils import getaddresses, parsedate_to_datetime
from typing import Any

from bot.sources.readers.base import one_line
from bot.text.decode import decode_content

# Surname first, and without the quotes that keep its comma from starting another address.
NAME_WITH_COMMA = re.compile(
    r'(^|> ?,|@[^\s,@<>]+,)([^"<>@,;:()\\]+(?:,[^"<>@,;:()\\]+)+)(?=<[^"<>]+>)'
)
TWELVE_HOURS = re.compile(r"\b(\d\d?)(:\d\d(?::\d\d)?) ?([AP])\.?M\b\.?")
UNNUMBERED = re.compile(r";\s*[\w-]+\*\s*(?:=[^;]*|(?=;|$))")


class Part(Message):
    def get_param(
        self, param: str, failobj: Any = None, header: str = "content-type", unquote: bool = True
    ) -> Any:
        """Python fails on a parameter that is given both whole and in numbered pieces."""
        try:
            return super().get_param(param, failobj, header, unquote)
        except TypeError:
            self.replace_header(header, UNNUMBERED.sub("", str(self[header])))
            return super().get_param(param, failobj, header, unquote)


def header(message: Message, name: str) -> str:
    return next(map(_decode_words, _raw_headers(message, name)), "")


def addresses(message: Message, *names: str) -> list[str]:
    """Each as `Ada Byron <ada@example.org>`, or bare. A garbled header is kept as it is."""
    found = []
    for raw in (value for name in names for value in _raw_headers(message, name)):
        quoted = NAME_WITH_COMMA.sub(r'\1"\2"', raw)
        pairs = [(_decode_words(who), address) for who, address in getaddresses([quoted])]
        good = [f"{who} <{at}>" if who else at for who, at in pairs if "@" in at[1:]]
        found += good or ([_decode_words(raw)] if raw and not raw.endswith(";") else [])
    return list(dict.fromkeys(found))


def sent_at(message: Message) -> datetime | None:
    """In UTC, which is also assumed where no zone is named."""
    written = header(message, "date").upper()
    # Python takes "PM" for an unknown zone, and ignores it.
    written = TWELVE_HOURS.sub(_in_24_hours, written).replace(" AT ", " ")
    try:
        if re.match(r"\d{4}-\d\d-\d\d", written):
            moment = datetime.fromisoformat(re.sub(r" (?=[+-])| (UTC|GMT)$| \(.*", "", written))
        else:
            moment = parsedate_to_datetime(written)
        moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
    return moment if 1900 < moment.year < 2200 else None


def file_name(part: Message) -> str:
    """The older parser, unlike the standard policy, takes a name that lacks its quotes."""
    readable = Part()
    for name in ("content-disposition", "content-type"):
        readable[name] = next(iter(_raw_headers(part, name)), "")
    return _decode_words(readable.get_filename(""))


def part_text(part: Message) -> str:
    # ASCII is MIME's default, and mailers write it whatever the bytes are.
    is_declared = part.get_content_charset() != "us-ascii"
    return decode_content(content(part), header(part, "content-type") if is_declared else None)


def content(part: Message) -> bytes:
    """A part's bytes, with its transfer encoding undone even where that is misspelled."""
    label = header(part, "content-transfer-encoding").lower()
    for hint, encoding in (("quoted", "quoted-printable"), ("base64", "base64")):
        if hint in label:
            part.replace_header("content-transfer-encoding", encoding)
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _in_24_hours(time: re.Match[str]) -> str:
    hour = int(time[1])
    if hour <= 12:
        hour = hour % 12 + (12 if time[3] == "P" else 0)
    return f"{hour:02}{time[2]}"


def _raw_headers(message: Message, name: str) -> list[str]:
    """A header declares no charset for bytes that its mailer failed to encode."""
    values = (str(value) for key, value in message.raw_items() if key.lower() == name)
    return [one_line(decode_content(value.encode(errors="surrogateescape"))) for value in values]


def _decode_words(text: str) -> str:
    """With the standard policy, for one header. A whole mail parsed with it takes far longer."""
    return one_line(policy.default.header_factory("subject", text) if "=?" in text else text)
