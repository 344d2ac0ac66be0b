"""Files that are one item each: notes, web pages, PDFs and Word documents."""

import html
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from bot.memory.item import Item
from bot.sources.readers.base import (
    MAX_PDF_PAGES,
    MAX_UNPACKED_BYTES,
    MB,
    NO_TEXT,
    Origin,
    Reading,
    check_length,
    one_line,
    tidy,
)
from bot.sources.unreadable import Unreadable
from bot.text.decode import decode, decode_content
from bot.text.html import plain_text

WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
WORD_MARKS = {f"{WORD}tab": "\t", f"{WORD}br": "\n", f"{WORD}noBreakHyphen": "-"}
# A text box's copy for old versions, moved text where it used to be, and tab stops.
WORD_UNSEEN = ("}Fallback", "}moveFrom", "}pPr")

AROUND_THE_CONTENT = "//nav | //aside | //body/footer | //*[@role='navigation']"


def read_document(data: bytes, origin: Origin) -> Reading:
    text = check_length(tidy(EXTRACTORS[origin.path.suffix.lower()](data)))
    if not text:
        raise Unreadable(NO_TEXT)
    yield Item(
        id=origin.item_id or origin.name,
        source_kind="document",
        source_id=origin.source_id,
        text=text,
        timestamp=origin.modified_at,
        title=origin.path.name,
    )


def page_item(data: bytes, content_type: str, source_id: str) -> Item:
    """A page that is watched for changes."""
    if data.startswith(b"%PDF"):
        text = _pdf_text(data)
    elif "html" in content_type.lower() or data.lstrip().startswith(b"<"):
        text = _content_of(decode_content(data, content_type))
    elif b"\0" in data:
        raise Unreadable("it is not a page, a PDF or text")
    else:
        text = decode_content(data, content_type)
    if not (text := check_length(tidy(text))):
        raise Unreadable("it holds no text, perhaps because a script draws it")
    name = source_id.partition(":")[2].partition("#")[0]
    return Item(id=name, source_kind="page", source_id=source_id, text=text, title=name)


def _content_of(page: str) -> str:
    """More than the article, since an extractor may well drop the price that is being watched."""
    import lxml.html

    tree = lxml.html.document_fromstring(page.encode(), lxml.html.HTMLParser(encoding="utf-8"))
    for element in tree.xpath(AROUND_THE_CONTENT):
        element.drop_tree()
    return f"{_html_title(page)}\n\n{plain_text(lxml.html.tostring(tree, encoding='unicode'))}"


def _html_title(page: str) -> str:
    found = re.search(r"<title[^<>]*>([^<]*)<", page, re.IGNORECASE)
    return one_line(html.unescape(found[1])) if found else ""


def _html_text(data: bytes) -> str:
    page = decode_content(data)
    title, text = _html_title(page), plain_text(page)
    return text if title in text else f"{title}\n\n{text}"


def _pdf_text(data: bytes) -> str:
    from pypdf import PdfReader

    if b"%PDF" not in data[:1024]:
        raise Unreadable("it is not a PDF")
    pdf = PdfReader(io.BytesIO(data))
    if pdf.is_encrypted and not pdf.decrypt(""):
        raise Unreadable("it is protected by a password: save a copy without one")
    if len(pdf.pages) > MAX_PDF_PAGES:
        raise Unreadable(f"it has more than {MAX_PDF_PAGES:,} pages: split it")
    text = ""
    for page in pdf.pages:
        text = check_length(f"{text}\n\n{page.extract_text()}")
    if not text.strip():
        raise Unreadable("it holds no text: if it is a scan, run OCR on it first")
    return text


def _docx_text(data: bytes) -> str:
    import docx

    if not zipfile.is_zipfile(io.BytesIO(data)):
        raise Unreadable("it is not a Word document, or it is protected by a password")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        # zipfile never unpacks more than a member declares, so the declared sizes can be trusted.
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise Unreadable(f"it unpacks to more than {MAX_UNPACKED_BYTES // MB} MB")
    return "".join(_word_pieces(docx.Document(io.BytesIO(data)).element.body))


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


EXTRACTORS: dict[str, Callable[[bytes], str]] = {
    **dict.fromkeys(
        (".md", ".markdown", ".txt", ".text", ".rst", ".org", ".csv", ".tsv"),
        partial(decode, legacy=True),
    ),
    **dict.fromkeys((".html", ".htm", ".xhtml"), _html_text),
    ".pdf": _pdf_text,
    ".docx": _docx_text,
}
