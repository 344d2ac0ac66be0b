"""The words in a mail's headers and parts, however carelessly they were encoded."""

import binascii
import codecs
import quopri
import re
from contextlib import suppress
from datetime import UTC, datetime
from email.message import Message
from email.utils import getaddresses, parsedate_to_datetime

from bot.sources.readers.base import one_line

ENCODED_WORD = re.compile(r"=\?([^?\s]+)\?([bq])\?([^?]*)\?=", re.IGNORECASE)
ENCODED_RUN = re.compile(rf"{ENCODED_WORD.pattern}(?:\s*{ENCODED_WORD.pattern})*", re.IGNORECASE)
# Surname first, and without the quotes that keep its comma from starting another address.
NAME_WITH_COMMA = re.compile(
    r'(^|> ?,|@[^\s,@<>]+,)([^"<>@,;:()\\]+(?:,[^"<>@,;:()\\]+)+)(?=<[^"<>]+>)'
)
TWELVE_HOURS = re.compile(r"\b(\d\d?)(:\d\d(?::\d\d)?) ?([AP])\.?M\b\.?")
# Mailers name a standard, and then write in Windows' superset of it.
SUPERSETS = {
    "ascii": "utf-8",
    "iso8859-1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}


def decode_as(data: bytes, charset: str | None) -> str:
    """Believe the label if the bytes fit it, and otherwise work out what they are."""
    for name in (charset or "utf-8", "utf-8"):
        with suppress(LookupError, ValueError):
            name = codecs.lookup(name).name
            return data.decode(SUPERSETS.get(name, name))
    nearly = data.decode(errors="replace")
    if nearly.count("\ufffd") * 4 < sum(not letter.isascii() for letter in nearly):
        return nearly
    # Western text has its accents one or two at a time, and is too alike for a detector.
    if re.search(rb"[\x80-\xff]{4}", data):
        from charset_normalizer import from_bytes

        if guess := from_bytes(data).best():
            return str(guess)
    return data.decode("cp1252", errors="replace")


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
    for name, key in (("content-disposition", "filename"), ("content-type", "name")):
        # Parsed afresh, since the message's own accessors mangle unencoded UTF-8.
        decoded = Message()
        decoded[name] = next(iter(_raw_headers(part, name)), "")
        value = decoded.get_param(key, header=name)
        if isinstance(value, tuple):
            value = decode_as(value[2].encode("raw-unicode-escape"), value[0])
        if value:
            return _decode_words(value)
    return ""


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
    values = (str(value) for key, value in message.raw_items() if key.lower() == name)
    return [one_line(_decode_raw(value, message)) for value in values]


def _decode_raw(value: str, message: Message) -> str:
    """Unencoded bytes in a header are UTF-8, or else most likely in the body's charset."""
    data = value.encode(errors="surrogateescape")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return decode_as(data, message.get_content_charset())


def _decode_words(text: str) -> str:
    return one_line(ENCODED_RUN.sub(_decode_run, text))


def _decode_run(run: re.Match[str]) -> str:
    """Neighbouring words are joined before decoding, since mailers split characters over them."""
    pieces: list[tuple[str, bytes]] = []
    for charset, scheme, encoded in ENCODED_WORD.findall(run[0]):
        try:
            if scheme in "bB":
                data = binascii.a2b_base64(encoded.encode() + b"==")
            else:
                data = quopri.decodestring(encoded.encode(), header=True)
        except binascii.Error:
            data = encoded.encode()
        if pieces and pieces[-1][0] == charset:
            data = pieces.pop()[1] + data
        pieces.append((charset, data))
    return "".join(decode_as(data, charset.partition("*")[0]) for charset, data in pieces)
