"""RSS, Atom and JSON feeds: an item for each entry."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from bot.memory.item import Item
from bot.sources.digest import digest
from bot.sources.isolation.parts import limited
from bot.sources.readers.base import Origin, Reading, check_length, one_line, tidy
from bot.sources.readers.feed_dates import read_date
from bot.sources.unreadable import Unreadable, cause_of
from bot.text.decode import decode
from bot.text.html import plain_text
from bot.text.i18n import N_
from bot.text.noise import without_tracking

LONGEST_ID = 500


@dataclass(frozen=True)
class FeedEntry(Item):
    """Its `id` is the best that this one download offers. `feed_identity` has the last word."""

    guid: str = ""
    link: str = ""
    body: str = ""
    has_own_link: bool = False
    has_own_path: bool = False
    """Its link differs from the other entries' even without the query."""

    names: tuple[str, ...] = ()
    """The ids under which it may be stored already, or else could be, the best first."""

    is_dated: bool = False
    has_unreadable_date: bool = False

    def as_item(self) -> Item:
        return Item(**{one.name: getattr(self, one.name) for one in fields(Item)})


@dataclass(frozen=True)
class Written:
    """What an entry says, in any of the formats."""

    title: str
    body: str
    author: str
    dates: tuple[object, ...]


class Hints(NamedTuple):
    """What may tell an entry from the others."""

    guid: str
    link: str
    path: str
    title_and_date: str


def is_json_feed(data: bytes) -> bool:
    starts_as_json = data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
    return starts_as_json and bool(re.search(rb'"version"\s*:\s*"https?:[\\/]+jsonfeed', data))


def read_feed(data: bytes, origin: Origin, content_type: str = "") -> Reading:
    is_json = is_json_feed(data)
    feed = json.loads(decode(data)) if is_json else _parse_xml(data, content_type)
    entries = feed["items" if is_json else "entries"]
    hints = [_hints(raw, is_json) for raw in entries]
    # Some feeds give every entry the same guid, link or title, which then names none of them.
    uses = Counter(hint for of_entry in hints for hint in set(of_entry))
    for number, (raw, its_hints) in enumerate(zip(entries, hints, strict=True), 1):
        try:
            with limited():
                written = _json_entry(raw, feed) if is_json else _xml_entry(raw, feed["feed"])
                entry = _entry(written, its_hints, uses, origin)
            yield entry
        except Exception as error:
            yield origin.failure(f"entry {number}", cause_of(error))


def _hints(raw: Any, is_json: bool) -> Hints:
    raw = dict(raw) if isinstance(raw, dict) else {}
    if is_json:
        link, date = raw.get("url") or raw.get("external_url"), raw.get("date_published")
    else:
        link = raw.get("link") or next((one.get("href") for one in raw.get("links", [])), "")
        date = raw.get("published") or raw.get("updated")
    link = without_tracking(one_line(link or ""))
    title_and_date = f"{raw.get('title')}\n{date}"
    return Hints(one_line(raw.get("id") or ""), link, f"{link.partition('?')[0]}?", title_and_date)


def _entry(written: Written, hints: Hints, uses: Counter[str], origin: Origin) -> FeedEntry:
    guid, link = hints.guid, hints.link
    body = without_tracking(tidy(written.body))
    text = check_length(tidy("\n\n".join([written.title, body, link])))
    if not text:
        raise Unreadable(N_("it has no title, text or link"))
    dates = [one_line(date) for date in written.dates if date]
    timestamp = next(filter(None, map(read_date, dates)), None)
    given = [name for name in (guid, link) if 0 < len(name) <= LONGEST_ID]
    own = [name for name in given if uses[name] == 1]
    if written.title and uses[hints.title_and_date] == 1:
        own.append(digest(written.title, str(timestamp)))
    names = tuple(dict.fromkeys([*own, digest(text), *given]))
    return FeedEntry(
        id=names[0],
        source_kind="feed",
        source_id=origin.source_id,
        text=text,
        timestamp=timestamp or origin.modified_at,
        title=written.title,
        author=written.author,
        guid=guid,
        link=link,
        body=body,
        has_own_link=bool(link) and uses[link] == 1,
        has_own_path=bool(link) and uses[hints.path] == 1,
        names=names,
        is_dated=timestamp is not None,
        has_unreadable_date=bool(dates) and timestamp is None,
    )


def _parse_xml(data: bytes, content_type: str) -> Any:
    import feedparser

    # As a stream, since feedparser would open bytes that happen to name a file.
    headers = {"content-type": content_type} if content_type else None
    feed = feedparser.parse(io.BytesIO(data.lstrip()), response_headers=headers)
    if not feed.entries and not feed.get("version"):
        raise Unreadable(N_("it is not an RSS, Atom or JSON feed"))
    if not feed.entries and "SAX" in type(feed.get("bozo_exception")).__name__:
        raise Unreadable(N_("its XML is cut short or damaged"))
    return feed


def _xml_entry(entry: Any, feed: Any) -> Written:
    entry = dict(entry)  # Its own look-ups swap one date for another, with a warning.
    summary = entry.get("summary_detail") or {"value": entry.get("summary", ""), "type": "html"}
    bodies = [_words(detail) for detail in (summary, *entry.get("content", []))]
    fullest = max(bodies, key=len)
    extra = "" if one_line(bodies[0])[:40] in one_line(fullest) else bodies[0]
    return Written(
        title=one_line(_words(entry.get("title_detail", {}))),
        body=f"{extra}\n\n{fullest}",
        author=one_line(entry.get("author") or feed.get("author", "")),
        dates=(entry.get("published"), entry.get("updated")),
    )


def _words(detail: Any) -> str:
    value = str(detail.get("value", ""))
    return plain_text(value) if "html" in detail.get("type", "") else value


def _json_entry(entry: Any, feed: Any) -> Written:
    body = entry.get("content_text") or plain_text(entry.get("content_html") or "")
    return Written(
        title=one_line(entry.get("title") or ""),
        body=body or entry.get("summary") or "",
        author=", ".join(_json_authors(entry)) or ", ".join(_json_authors(feed)),
        dates=(entry.get("date_published"), entry.get("date_modified")),
    )


def _json_authors(holder: Any) -> Iterator[str]:
    for author in holder.get("authors") or [holder.get("author")]:
        if name := author.get("name") if isinstance(author, dict) else author:
            yield one_line(name)
