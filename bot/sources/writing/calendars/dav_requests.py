"""The CalDAV requests of a write. The library parses the answers, so they run in a child."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from bot.sources.contract import SourceError
from bot.sources.kinds.dav import addresses_of, calendars_of
from bot.text.i18n import N_

WRITING = {f"{{DAV:}}{name}" for name in ("all", "write", "write-content", "bind")}


class Calendar(NamedTuple):
    url: str
    name: str


class Stored(NamedTuple):
    etag: str
    text: str


def scheduled_for(client: Any, _: str) -> list[str]:
    """The addresses for which the server sends invitations and replies (RFC 6638)."""
    return [one.lower() for one in addresses_of(client)] if client.supports_scheduling() else []


def writable(client: Any, url: str) -> list[Calendar]:
    from caldav.elements.dav import CurrentUserPrivilegeSet as Privileges

    found = []
    for one in calendars_of(client, url):
        listed = one.get_properties([Privileges()], parse_props=False).get(Privileges.tag)
        granted = set() if listed is None else {inner.tag for inner in listed.iter()}
        may_write = "{DAV:}privilege" not in granted or granted & WRITING
        if may_write and "VEVENT" in one.get_supported_components():
            found.append(_named(one))
    return found


def holding(client: Any, url: str, uid: str) -> list[tuple[Calendar, str]]:
    """Each calendar that has the UID, with the event's address."""
    from caldav.lib.error import NotFoundError

    found = []
    for one in calendars_of(client, url):
        with suppress(NotFoundError):
            href = str(one.get_event_by_uid(uid).url)
            found.append((_named(one), href))
    return found


def get(client: Any, _: str, href: str) -> Stored | None:
    from caldav.davobject import DAVObject
    from caldav.elements.dav import GetEtag
    from caldav.lib.error import NotFoundError

    # Not the GET's header, which compression alters. Asked first, it is never newer than the text.
    try:
        etag = DAVObject(client, href).get_property(GetEtag())
    except NotFoundError:
        return None
    answer = client.request(href)
    if answer.status != 200 or not etag:
        raise SourceError(N_("The server did not give the event with its version."))
    return Stored(str(etag), answer.raw)


def send(client: Any, _: str, href: str, text: str, condition: Mapping[str, str]) -> int:
    """Store the text, or without one delete. Gives the status."""
    from caldav.lib.error import AuthorizationError, RateLimitError

    headers = {"Content-Type": "text/calendar; charset=utf-8", **condition}
    try:
        return int(client.request(href, "PUT" if text else "DELETE", text, headers).status)
    except AuthorizationError as refusal:
        return 401 if "unauthorized" in str(refusal.reason).lower() else 403
    except RateLimitError:
        return 429


def _named(calendar: Any) -> Calendar:
    url = str(calendar.url).rstrip("/")
    return Calendar(url, calendar.get_display_name() or url.rpartition("/")[2])
