"""A PDF's text, and which of its pages are scans."""

import io
from dataclasses import dataclass
from typing import Any

from bot.sources.readers.base import MAX_PDF_PAGES, PASSWORD, check_length
from bot.sources.unreadable import Unreadable
from bot.text.i18n import N_

LONGEST_STAMP = 60
"""Characters. A scanner may add its name or a page number as text."""

MOST_PAGES_NAMED = 20
SCAN = N_("a scan or a picture, which was not read")


@dataclass(frozen=True)
class Pdf:
    text: str
    scans: list[int]

    @property
    def scanned_pages(self) -> str:
        numbers = ", ".join(map(str, self.scans[:MOST_PAGES_NAMED]))
        more = len(self.scans) - MOST_PAGES_NAMED
        numbers += f" and {more:,} more" if more > 0 else ""
        return f"page {numbers}" if len(self.scans) == 1 else f"pages {numbers}"

    def __str__(self) -> str:
        """The warning comes first, since a long attachment is cut short."""
        warning = f"({self.scanned_pages}: {SCAN})\n\n" if self.scans else ""
        return warning + self.text.strip()


def read_pdf(data: bytes) -> Pdf:
    from pypdf import PdfReader

    if b"%PDF" not in data[:1024]:
        raise Unreadable(N_("it is not a PDF"))
    pdf = PdfReader(io.BytesIO(data))
    if pdf.is_encrypted and not pdf.decrypt(""):
        raise Unreadable(PASSWORD)
    if len(pdf.pages) > MAX_PDF_PAGES:
        raise Unreadable(N_("it has more than {most:,} pages: split it", most=MAX_PDF_PAGES))
    text, scans = "", []
    for number, page in enumerate(pdf.pages, 1):
        words, is_scan = _read_page(page)
        text = check_length(f"{text}\n\n{words}")
        if is_scan:
            scans.append(number)
    if not text.strip():
        raise Unreadable(N_("it holds no text: if it is a scan, run OCR on it first"))
    return Pdf(text, scans)


def _read_page(page: Any) -> tuple[str, bool]:
    areas: list[float] = []

    def note_picture(operator: bytes, _operands: object, matrix: list[float], _: object) -> None:
        if operator in (b"Do", b"INLINE IMAGE"):
            areas.append(abs(matrix[0] * matrix[3] - matrix[1] * matrix[2]))

    words: str = page.extract_text(visitor_operand_before=note_picture)
    if not words.strip():
        return words, len(page.images) > 0
    is_covered = sum(areas) > abs(page.mediabox.width * page.mediabox.height) / 2
    return words, is_covered and len(words.strip()) <= LONGEST_STAMP
