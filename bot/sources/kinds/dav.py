"""Downloading a CalDAV account's events. The library parses the answers, so it runs in a child."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urljoin, urlsplit

from bot.net.fetch import MOST_REDIRECTS, FetchError
from bot.net.guard import Guard
from bot.sources.contract import SourceError
from bot.sources.kinds.download import SECONDS, web_address
from bot.sources.kinds.trouble import connection_trouble, fetch_trouble, status_trouble
from bot.text.i18n import N_

T = TypeVar("T")


class Account(NamedTuple):
    objects: list[str]
    addresses: list[str]
    """Those by which the server knows the user in invitations."""


def caldav_account(settings: Mapping[str, str], guard: Guard | None) -> Account:
    """Every event of the calendar at the address, or else of all the account's calendars."""
    return connected(settings, guard, _download)


def connected(
    settings: Mapping[str, str], guard: Guard | None, work: Callable[..., T], *arguments: object
) -> T:
    """Calls `work` with a client, the account's address and the arguments."""
    from caldav.lib.error import AuthorizationError, DAVError, NotFoundError

    def run(url: str) -> T:
        with _client(url, settings, guard) as client:
            return work(client, url, *arguments)

    url = web_address(settings)
    try:
        try:
            return run(url)
        except (DAVError, SyntaxError, AttributeError, LookupError):
            # A bare host often serves a home page, on which the library fails in all these ways.
            if not (discovered := _discover(url, settings, guard)):
                raise
            return run(discovered)
    except AuthorizationError:
        raise status_trouble(401) from None
    except NotFoundError:
        raise status_trouble(404) from None
    except (DAVError, SyntaxError, AttributeError, LookupError):
        raise SourceError(N_("The server did not answer as CalDAV: check the address.")) from None
    except FetchError as error:
        raise fetch_trouble(error) from None
    except OSError as error:
        raise connection_trouble(error) from None


def _client(url: str, settings: Mapping[str, str], guard: Guard | None) -> Any:
    from caldav.davclient import DAVClient

    from bot.sources.kinds.dav_session import guarded_session

    client: Any = DAVClient(
        url,
        username=settings.get("username"),
        password=settings.get("password"),
        timeout=SECONDS,
        enable_rfc6764=False,  # Its own discovery would go around the guard.
    )
    if guard:
        client.session.close()
        client.session = guarded_session(guard)
    return client


def _discover(url: str, settings: Mapping[str, str], guard: Guard | None) -> str | None:
    """Where a bare host says that its calendars are (RFC 6764)."""
    if urlsplit(url).path.strip("/"):
        return None
    place = well_known = urljoin(url, "/.well-known/caldav")
    with _client(url, settings, guard) as client:
        for _ in range(MOST_REDIRECTS):
            answer = client.session.request(
                "PROPFIND", place, allow_redirects=False, timeout=SECONDS
            )
            if not answer.is_redirect:
                return place if place != well_known or answer.status_code == 401 else None
            place = urljoin(place, answer.headers["location"])
            is_same_host = urlsplit(place).hostname == urlsplit(url).hostname
            if not place.startswith("https:") and not (url.startswith("http:") and is_same_host):
                raise SourceError(
                    N_("It sends us on to an unencrypted address: give the full one.")
                )
    return None


def _download(client: Any, url: str) -> Account:
    events = (event for one in calendars_of(client, url) for event in one.get_events())
    return Account(sorted(str(event.data) for event in events), addresses_of(client))


def calendars_of(client: Any, url: str) -> list[Any]:
    from caldav.elements.cdav import Calendar
    from caldav.elements.dav import ResourceType

    here = client.calendar(url=url)
    if Calendar.tag in (here.get_property(ResourceType()) or ()):
        return [here]
    if calendars := client.principal().get_calendars():
        return list(calendars)
    raise SourceError(N_("The account has no calendar: check the address and the user name."))


def addresses_of(client: Any) -> list[str]:
    from caldav.lib.error import DAVError

    with suppress(DAVError):  # Only a server that sends invitations has them.
        known = map(str, client.principal().calendar_user_address_set())
        return [one.partition(":")[2] for one in known if one.lower().startswith("mailto:")]
    return []
