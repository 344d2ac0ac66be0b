"""A page that is watched for changes, as one item."""

from bot.memory.item import Item
from bot.sources.readers.base import check_length, tidy
from bot.sources.readers.documents import EXTRACTORS, html_title
from bot.sources.unreadable import Unreadable
from bot.text.decode import decode_content
from bot.text.html import plain_text

AROUND_THE_CONTENT = "//nav | //aside | //body/footer | //*[@role='navigation']"


def page_item(data: bytes, content_type: str, source_id: str) -> Item:
    if data.startswith(b"%PDF"):
        text = EXTRACTORS[".pdf"](data)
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
    return f"{html_title(page)}\n\n{plain_text(lxml.html.tostring(tree, encoding='unicode'))}"
