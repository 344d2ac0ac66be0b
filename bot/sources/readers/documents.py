"""Files that are one item each: notes, web pages, PDFs and Office documents."""

import html
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from bot.memory.item import Item
from bot.sources.readers.base import NO_TEXT, Origin, Reading, check_length, one_line, tidy
from bot.sources.readers.office import OLD_SUFFIXES, office_archive, old_format
from bot.sources.readers.pdf import SCAN, read_pdf
from bot.sources.readers.slides import pptx_text
from bot.sources.readers.spreadsheets import xlsx_text
from bot.sources.unreadable import Unreadable
from bot.text.decode import decode, decode_content
from bot.text.html import plain_text
from bot.text.i18n import N_

WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
WORD_MARKS = {f"{WORD}tab": "\t", f"{WORD}br": "\n", f"{WORD}noBreakHyphen": "-"}
# A text box's copy for old versions, moved text where it used to be, and tab stops.
WORD_UNSEEN = ("}Fallback", "}moveFrom", "}pPr")


def read_document(data: bytes, origin: Origin) -> Reading:
    yield _item(EXTRACTORS[origin.path.suffix.lower()](data), origin)


def read_pdf_document(data: bytes, origin: Origin) -> Reading:
    """Whoever brought the file is told of its scans, and so is whoever reads the item later."""
    pdf = read_pdf(data)
    yield _item(str(pdf), origin)
    if pdf.scans:
        yield origin.failure(pdf.scanned_pages, N_("{cause}: run OCR on the file", cause=SCAN))


def _item(text: str, origin: Origin) -> Item:
    if not (text := check_length(tidy(text))):
        raise Unreadable(NO_TEXT)
    return Item(
        id=origin.item_id or origin.name,
        source_kind="document",
        source_id=origin.source_id,
        text=text,
        timestamp=origin.modified_at,
        title=origin.path.name,
    )


def html_title(page: str) -> str:
    found = re.search(r"<title[^<>]*>([^<]*)<", page, re.IGNORECASE)
    return one_line(html.unescape(found[1])) if found else ""


def _html_text(data: bytes) -> str:
    page = decode_content(data)
    title, text = html_title(page), plain_text(page)
    return text if title in text else f"{title}\n\n{text}"


def _docx_text(data: bytes) -> str:
    import docx

    document = docx.Document(office_archive(data, N_("a Word document"), ".doc"))
    return "".join(_word_pieces(document.element.body))


def _word_pieces(element: Any) -> Iterator[str]:
    """Walks the XML, since python-docx's own `text` skips tracked insertions and text boxes."""
    for child in element:
        tag = str(child.tag)
        if tag == f"{WORD}t":
            yield child.text or ""
        elif tag in WORD_MARKS:
            yield WORD_MARKS[tag]
        elif tag == f"{WORD}tr":
            cells = child.iterchildren(f"{WORD}tc", f"{WORD}sdt")
            yield " | ".join(one_line("".join(_word_pieces(cell))) for cell in cells) + "\n"
        elif not tag.endswith(WORD_UNSEEN):
            yield from _word_pieces(child)
            if tag == f"{WORD}p":
                yield "\n"


def _refuse_old(suffix: str, _: bytes) -> str:
    raise old_format(suffix)


EXTRACTORS: dict[str, Callable[[bytes], str]] = {
    **dict.fromkeys(
        (".md", ".markdown", ".txt", ".text", ".rst", ".org", ".csv", ".tsv"),
        partial(decode, legacy=True),
    ),
    **dict.fromkeys((".html", ".htm", ".xhtml"), _html_text),
    ".pdf": lambda data: str(read_pdf(data)),
    ".docx": _docx_text,
    **dict.fromkeys((".xlsx", ".xlsm"), xlsx_text),
    ".pptx": pptx_text,
    # So that a mail says why its attachment was not read.
    **{suffix: partial(_refuse_old, suffix) for suffix in OLD_SUFFIXES},
}
