"""A PowerPoint presentation as text: a heading for each slide, its shapes, and its notes."""

from collections.abc import Iterator
from typing import Any

from bot.sources.readers.base import joined, one_line
from bot.sources.readers.office import office_archive
from bot.text.i18n import N_

DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"


def pptx_text(data: bytes) -> str:
    import pptx

    slides = pptx.Presentation(office_archive(data, N_("a PowerPoint presentation"), ".ppt")).slides
    return joined(line for n, slide in enumerate(slides, 1) for line in _slide_lines(slide, n))


def _slide_lines(slide: Any, number: int) -> Iterator[str]:
    title = slide.shapes.title
    name = one_line(title.text) if title is not None and title.has_text_frame else ""
    lines = [line for shape in slide.shapes if shape != title for line in _shape_lines(shape)]
    notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
    if notes is not None and notes.text.strip():
        lines.append(f"Speaker notes: {notes.text}")
    lines = [line.replace("\v", "\n") for line in lines if line.strip(" |\n")]
    if not lines and not name and slide.element.xpath(".//p:pic"):
        lines = ["(a picture, which was not read)"]
    if lines or name:
        hidden = " (hidden)" if slide.element.get("show") in ("0", "false") else ""
        # A title outlasts the slide's number, and so is the better place for a change.
        yield f"\n# Slide{f': {name}' if name else f' {number}'}{hidden}"
        yield from lines


def _shape_lines(shape: Any) -> Iterator[str]:
    if hasattr(shape, "shapes"):
        for member in shape.shapes:
            yield from _shape_lines(member)
    elif shape.has_text_frame:
        yield shape.text_frame.text
    elif getattr(shape, "has_table", False):
        for row in shape.table.rows:
            yield " | ".join(one_line(cell.text) for cell in row.cells)
    elif getattr(shape, "has_chart", False):
        yield "(a chart, which was not read)"
    else:
        yield from _smart_art_lines(shape)


def _smart_art_lines(shape: Any) -> Iterator[str]:
    """python-pptx does not know SmartArt, whose text is in a part of its own."""
    from pptx.oxml import parse_xml

    for part_id in shape.element.xpath(".//*[local-name()='relIds']/@r:dm"):
        for paragraph in parse_xml(shape.part.related_part(part_id).blob).iter(f"{DRAWING}p"):
            yield "".join(run.text or "" for run in paragraph.iter(f"{DRAWING}t"))
