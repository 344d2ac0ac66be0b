"""Downloading a source's address, if it has changed."""

import base64
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from dataclasses import dataclass, replace

from bot.net.fetch import FetchError, fetch
from bot.sources.contract import Batch, Poll, SourceError
from bot.sources.digest import digest
from bot.sources.kinds.trouble import as_before, fetch_trouble, status_trouble, unreadable
from bot.sources.readers.base import MAX_FILE_BYTES
from bot.sources.unreadable import TooHeavy, Unreadable
from bot.text.decode import NotText

SECONDS = 60
BODY = "body"
"""The cursor's digest of the last download, for servers that ignore conditional requests."""

TOO_HEAVY = "too-heavy"
"""The cursor's digest of a download that passed a parser's limit, a space, and the cause."""

CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}

OUTLOOK_CALENDAR = re.compile(r"https?://[^/]+/owa/calendar/", re.IGNORECASE)
BROWSER = "Mozilla/5.0 (Linux) Chrome/139 Tidings"
"""Some Microsoft 365 tenants answer 500 unless the User-Agent names a browser that they know."""


@dataclass(frozen=True)
class Download:
    body: bytes
    content_type: str
    cursor: dict[str, str | None]


async def read_if_changed(
    poll: Poll, read: Callable[[Download], Awaitable[Batch]]
) -> AsyncGenerator[Batch, None]:
    if not (got := await _download(poll)):
        for batch in as_before(poll):
            yield batch
        return
    refused, _, cause = poll.cursor.get(TOO_HEAVY, "").partition(" ")
    if refused == got.cursor[BODY]:
        raise unreadable(TooHeavy(cause))
    try:
        batch = await read(got)
    except (Unreadable, NotText) as error:
        # A source that is being added has no cursor, and any batch would pass its test.
        if isinstance(error, TooHeavy) and poll.cursor:
            yield Batch(cursor={TOO_HEAVY: f"{got.cursor[BODY]} {error}"})
        raise unreadable(error) from None
    yield batch


def unconditional(poll: Poll) -> Poll:
    """One for which the download counts as changed. A first poll keeps its empty cursor."""
    kept = {key: value for key, value in poll.cursor.items() if key not in CONDITIONS}
    return replace(poll, cursor=kept | {BODY: ""}) if poll.cursor else poll


async def _download(poll: Poll) -> Download | None:
    url = web_address(poll.settings)
    headers = {ask: poll.cursor[name] for name, ask in CONDITIONS.items() if name in poll.cursor}
    if OUTLOOK_CALENDAR.match(url):
        headers["User-Agent"] = BROWSER
    if "username" in poll.settings:
        login = f"{poll.settings['username']}:{poll.settings.get('password', '')}"
        headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    try:
        got = await fetch(
            url, guard=poll.guard, max_bytes=MAX_FILE_BYTES, seconds=SECONDS, headers=headers
        )
    except FetchError as error:
        raise fetch_trouble(error) from None
    if got.status == 304:
        return None
    if got.status != 200:
        raise status_trouble(got.status)
    if digest(got.body) == poll.cursor.get(BODY):
        return None
    cursor = {BODY: digest(got.body), **{name: got.headers.get(name) for name in CONDITIONS}}
    return Download(got.body, got.headers.get("content-type", ""), cursor)


def web_address(settings: Mapping[str, str]) -> str:
    url = re.sub("(?i)^webcals?://", "https://", settings["address"])
    if not re.match("(?i)https?://", url):
        raise SourceError("Its address must start with https://, http:// or webcal://.")
    is_open = url.lower().startswith("http://") and settings.get("security") != "plain"
    if is_open and "password" in settings:
        raise SourceError("Its password would travel unencrypted: use https, or plain security.")
    return url
