"""Downloading a CalDAV account's events. The library parses the answers, so it runs in a child."""

from collections.abc import Mapping
from typing import Any

from bot.net.fetch import FetchError
from bot.net.guard import Guard
from bot.sources.contract import SourceError
from bot.sources.kinds.download import SECONDS, web_address
from bot.sources.kinds.trouble import connection_trouble, fetch_trouble, status_trouble


def caldav_objects(settings: Mapping[str, str], guard: Guard | None) -> list[str]:
    """Every event of the calendar at the address, or else of all the account's calendars."""
    from caldav.davclient import DAVClient
    from caldav.lib.error import AuthorizationError, DAVError, NotFoundError

    from bot.sources.kinds.dav_session import guarded_session

    url = web_address(settings)
    client: Any = DAVClient(
        url,
        username=settings.get("username"),
        password=settings.get("password"),
        timeout=SECONDS,
        enable_rfc6764=False,
    )
    if guard:
        client.session.close()
        client.session = guarded_session(guard)
    try:
        with client:
            calendars = _calendars(client, url)
            return sorted(str(event.data) for one in calendars for event in one.get_events())
    except AuthorizationError:
        raise status_trouble(401) from None
    except NotFoundError:
        raise status_trouble(404) from None
    except DAVError:
        raise SourceError("The server did not answer as CalDAV: check the address.") from None
    except FetchError as error:
        raise fetch_trouble(error) from None
    except OSError as error:
        raise connection_trouble(error) from None


def _calendars(client: Any, url: str) -> list[Any]:
    from caldav.elements.cdav import Calendar
    from caldav.elements.dav import ResourceType

    here = client.calendar(url=url)
    if Calendar.tag in (here.get_property(ResourceType()) or ()):
        return [here]
    if calendars := client.principal().get_calendars():
        return list(calendars)
    raise SourceError("The account has no calendar: check the address and the user name.")
