"""RSS, Atom and JSON feeds: an item for each entry."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from bot.memory.item import Item
from bot.sources.digest import digest
from bot.sources.isolation.parts import limited
from bot.sources.readers.base import Origin, Reading, check_length, one_line, tidy
from bot.sources.unreadable import Unreadable, cause_of
from bot.text.decode import decode
from bot.text.html import plain_text


@dataclass(frozen=True)
class Entry:
    id: str
    title: str
    body: str
    link: str
    author: str
    timestamp: datetime | None


def is_json_feed(data: bytes) -> bool:
    starts_as_json = data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
    return starts_as_json and bool(re.search(rb'"version"\s*:\s*"https?:[\\/]+jsonfeed', data))


def read_feed(data: bytes, origin: Origin, content_type: str = "") -> Reading:
    is_json = is_json_feed(data)
    feed = json.loads(decode(data)) if is_json else _parse_xml(data, content_type)
    taken: set[str] = set()
    for number, raw in enumerate(feed["items" if is_json else "entries"], 1):
        try:
            with limited():
                entry = _json_entry(raw, feed) if is_json else _xml_entry(raw, feed["feed"])
            yield _item(entry, origin, taken)
        except Exception as error:
            yield origin.failure(f"entry {number}", cause_of(error))


def _item(entry: Entry, origin: Origin, taken: set[str]) -> Item:
    text = check_length(tidy("\n\n".join([entry.title, entry.body, entry.link])))
    if not text:
        raise Unreadable("it has no title, text or link")
    # Some feeds give every entry the same id or link.
    names = (entry.id, entry.link, digest(entry.title, str(entry.timestamp)) if entry.title else "")
    usable = (name for name in names if 0 < len(name) <= 500 and name not in taken)
    taken.add(item_id := next(usable, digest(text)))
    return Item(
        id=item_id,
        source_kind="feed",
        source_id=origin.source_id,
        text=text,
        timestamp=entry.timestamp or origin.modified_at,
        title=entry.title,
        author=entry.author,
    )


def _parse_xml(data: bytes, content_type: str) -> Any:
    import feedparser

    # As a stream, since feedparser would open bytes that happen to name a file.
    headers = {"content-type": content_type} if content_type else None
    feed = feedparser.parse(io.BytesIO(data.lstrip()), response_headers=headers)
    if not feed.entries and not feed.get("version"):
        raise Unreadable("it is not an RSS, Atom or JSON feed")
    if not feed.entries and "SAX" in type(feed.get("bozo_exception")).__name__:
        raise Unreadable("its XML is cut short or damaged")
    return feed


def _xml_entry(entry: Any, feed: Any) -> Entry:
    entry = dict(entry)  # Its own look-ups swap one date for another, with a warning.
    summary = entry.get("summary_detail") or {"value": entry.get("summary", ""), "type": "html"}
    bodies = [_words(detail) for detail in (summary, *entry.get("content", []))]
    fullest = max(bodies, key=len)
    extra = "" if one_line(bodies[0])[:40] in one_line(fullest) else bodies[0]
    when = entry.get("published_parsed") or entry.get("updated_parsed")
    links = (link.get("href", "") for link in entry.get("links", []))
    return Entry(
        id=one_line(entry.get("id", "")),
        title=one_line(_words(entry.get("title_detail", {}))),
        body=f"{extra}\n\n{fullest}",
        link=one_line(entry.get("link") or next(links, "")),
        author=one_line(entry.get("author") or feed.get("author", "")),
        timestamp=datetime(*when[:6]).replace(tzinfo=UTC) if when else None,  # noqa: DTZ001
    )


def _words(detail: Any) -> str:
    value = str(detail.get("value", ""))
    return plain_text(value) if "html" in detail.get("type", "") else value


def _json_entry(entry: Any, feed: Any) -> Entry:
    body = entry.get("content_text") or plain_text(entry.get("content_html") or "")
    return Entry(
        id=one_line(entry.get("id") or ""),
        title=one_line(entry.get("title") or ""),
        body=body or entry.get("summary") or "",
        link=one_line(entry.get("url") or entry.get("external_url") or ""),
        author=", ".join(_json_authors(entry)) or ", ".join(_json_authors(feed)),
        timestamp=_json_date(entry.get("date_published") or entry.get("date_modified")),
    )


def _json_authors(holder: Any) -> Iterator[str]:
    for author in holder.get("authors") or [holder.get("author")]:
        if name := author.get("name") if isinstance(author, dict) else author:
            yield one_line(name)


def _json_date(value: object) -> datetime | None:
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            moment = parse(str(value))
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    return None
