"""A page that is watched for changes: HTML, XML, JSON, a PDF or text."""

import re

from bot.memory.item import Item
from bot.sources.readers.base import check_length, tidy
from bot.sources.readers.data_outline import json_outline, xml_outline
from bot.sources.readers.documents import html_title
from bot.sources.readers.pdf import read_pdf
from bot.sources.unreadable import Unreadable
from bot.text.decode import decode_content
from bot.text.html import outline_text, plain_text
from bot.text.i18n import N_

AROUND_THE_CONTENT = "//nav | //aside | //body/footer | //*[@role='navigation']"
FIRST_TAG = re.compile(r"<([^\W\d][\w:.-]*)")


def page_item(data: bytes, content_type: str, source_id: str, outlined: bool = True) -> Item:
    """The text is an outline, so that a change has a place. Release 0.1.0 stored it flat."""
    if data.startswith(b"%PDF"):
        pdf = read_pdf(data)
        text = str(pdf) if outlined else pdf.text
    else:
        text = _text_of(data, content_type.lower(), outlined)
    if not (text := check_length(tidy(text))) and outlined:
        raise Unreadable(N_("it holds no text, perhaps because a script draws it"))
    name = source_id.partition(":")[2].partition("#")[0]
    return Item(id=name, source_kind="page", source_id=source_id, text=text, title=name)


def _text_of(data: bytes, content_type: str, outlined: bool) -> str:
    page = decode_content(data, content_type)
    if outlined and (outline := json_outline(page)):
        return outline
    if outlined and _is_xml(page, content_type):
        return xml_outline(page)
    if "html" in content_type or data.lstrip().startswith(b"<"):
        return _content_of(page, outlined)
    if "\0" in page:
        raise Unreadable(N_("it is not a page, a PDF or text"))
    return page


def _is_xml(page: str, content_type: str) -> bool:
    from lxml.html.defs import tags

    page = page.lstrip()
    root = FIRST_TAG.search(page) if page.startswith("<") else None
    if root is None or re.search(r"(?i)<(?:!doctype )?html\b", page[:2000]):
        return False
    is_declared = page.startswith("<?xml") or re.search(r"[/+]xml", content_type) is not None
    return is_declared or ("html" not in content_type and root[1].lower() not in tags)


def _content_of(page: str, outlined: bool) -> str:
    """More than the article, since an extractor may well drop the price that is being watched."""
    import lxml.html

    if not page.strip():
        return ""
    tree = lxml.html.document_fromstring(page.encode(), lxml.html.HTMLParser(encoding="utf-8"))
    for element in tree.xpath(AROUND_THE_CONTENT):
        element.drop_tree()
    render = outline_text if outlined else plain_text
    return f"{html_title(page)}\n\n{render(lxml.html.tostring(tree, encoding='unicode'))}"
