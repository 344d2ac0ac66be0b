"""Bytes and a name in, items out. `bot.sources.reading` runs readers in a child process."""

from collections.abc import Callable
from pathlib import PurePosixPath

from bot.sources.readers.base import (
    MAX_COLLECTION_BYTES,
    MAX_FILE_BYTES,
    MB,
    Failure,
    Origin,
    Reading,
)
from bot.sources.readers.calendar import read_calendar
from bot.sources.readers.documents import EXTRACTORS, read_document, read_pdf_document
from bot.sources.readers.feeds import read_feed
from bot.sources.readers.json_items import read_json, read_json_lines
from bot.sources.readers.mail import read_eml, read_mbox
from bot.sources.readers.office import OLD_SUFFIXES, old_format
from bot.sources.unreadable import Unreadable, cause_of
from bot.text.decode import NotText
from bot.text.i18n import N_

READERS: dict[str, Callable[[bytes, Origin], Reading]] = {
    **{suffix: read_document for suffix in EXTRACTORS if suffix not in OLD_SUFFIXES},
    ".pdf": read_pdf_document,
    **dict.fromkeys((".jsonl", ".ndjson"), read_json_lines),
    **dict.fromkeys((".rss", ".atom", ".xml"), read_feed),
    ".json": read_json,
    ".eml": read_eml,
    ".mbox": read_mbox,
    ".ics": read_calendar,
}


def is_supported(name: str) -> bool:
    return _suffix(name) in READERS


def check_file(name: str, size: int) -> None:
    """Refuse what can be refused without reading it."""
    if _suffix(name) in OLD_SUFFIXES:
        raise old_format(_suffix(name))
    reader = READERS.get(_suffix(name))
    if reader is None:
        raise Unreadable(
            N_(
                "this type of file is not supported: use .md, .txt, .csv, .html, .pdf, .docx, "
                ".xlsx, .pptx, .eml, .mbox, .ics or .jsonl"
            )
        )
    limit = MAX_COLLECTION_BYTES if reader in (read_mbox, read_json_lines) else MAX_FILE_BYTES
    if size > limit:
        raise Unreadable(N_("it is larger than {most} MB: split it", most=limit // MB))


def read(data: bytes, origin: Origin) -> Reading:
    """Never raises. Whatever cannot be read, the whole or a part, comes out as a `Failure`."""
    try:
        check_file(origin.name, len(data))
        yield from READERS[_suffix(origin.name)](data, origin)
    except NotText as error:
        yield Failure(origin.name, str(error))
    except Exception as error:
        yield Failure(origin.name, cause_of(error))


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()
