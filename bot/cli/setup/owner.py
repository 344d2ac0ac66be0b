"""The owner's time zone and first source, which are kept in the database."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from bot.chat import people
from bot.cli.setup.asking import Rejected
from bot.cli.setup.session import Session
from bot.schedule.zones import find_zone
from bot.service.app import App
from bot.sources import manage
from bot.sources.contract import SourceError
from bot.sources.kinds import all_kinds
from storage.stores import sources, users
from storage.transaction import Transaction

T = TypeVar("T")

KINDS = {
    "imap": ("A mailbox", "Its IMAP server, such as imap.gmail.com"),
    "ics": ("A calendar, by its private iCal link", "The link (hidden)"),
    "caldav": ("A CalDAV calendar", "Its address"),
    "feed": ("An RSS or Atom feed", "Its address"),
    "page": ("A web page", "Its address"),
    "folder": ("A folder of notes", "Its path"),
}


def in_app(session: Session, step: Callable[[App], Awaitable[T]]) -> T:
    """An event loop for each step, because Ctrl-C cannot end a question asked inside one."""

    async def run() -> T:
        async with App(session.settings) as app:
            return await step(app)

    return asyncio.run(run())


def ask_timezone(session: Session) -> None:
    owner = in_app(session, lambda app: app.db.read(users.owner))
    question, default = "Your time zone or city", owner.timezone or _local_zone(session)
    session.ask.until_accepted(lambda: set_timezone(session, session.ask.text(question, default)))


def set_timezone(session: Session, text: str) -> None:
    zone = find_zone(text)
    if zone is None:
        raise Rejected("That time zone is not known: try one like Europe/Berlin, or a large city.")

    def move(tx: Transaction, app: App) -> None:
        people.set_timezone(tx, app.documents, users.owner(tx), zone)

    in_app(session, lambda app: app.db.write_global(move, app))
    session.ask.say(f"Your time zone is {zone}.")


def ask_source(session: Session) -> None:
    ask = session.ask
    have = in_app(
        session, lambda app: app.db.read(lambda tx: sources.of_user(tx, users.owner(tx).id))
    )
    if have:
        ask.say(f"Watching {', '.join(one.name for one in have)}. `tidings sources add` adds more.")
        return

    def attempt() -> None:
        labels = [*(label for label, _ in KINDS.values()), "Nothing for now"]
        chosen = ask.choose("What should it watch first", labels, default=len(KINDS))
        if chosen < len(KINDS):
            kind = list(KINDS)[chosen]
            details = _ask_details(session, kind)
            name = in_app(session, lambda app: _add(app, kind, details))
            ask.say(f"Added {name}. Whatever arrives from now on is news.")

    if models := sorted({str(spec) for spec in vars(session.settings.models).values() if spec}):
        ask.say(f"A source's text may be sent to: {', '.join(models)}.")
    ask.while_wanted(attempt)


def _ask_details(session: Session, kind: str) -> dict[str, str]:
    ask = session.ask
    address = (ask.secret if kind == "ics" else ask.text)(KINDS[kind][1])
    if not address:
        raise Rejected("It needs an address.")
    try:
        if kind == "folder":
            address = str(Path(address).expanduser().resolve())
        elif urlsplit(address).password:
            raise Rejected("Leave the password out of the address.")
    except (ValueError, RuntimeError):
        raise Rejected("That is not an address.") from None
    details = {"address": address, "security": "tls"}
    if kind in ("imap", "caldav"):
        details["username"] = ask.text("User name")
        details["password"] = ask.secret("Password, often an app password (hidden)")
    return details


async def _add(app: App, kind: str, details: dict[str, str]) -> str:
    owner, reader = await app.db.read(users.owner), all_kinds()[kind]
    try:
        return (await manage.add(app.db, app.locks, app.vault, owner.id, reader, "", details)).name
    except SourceError as error:
        raise Rejected(error) from None


def _local_zone(session: Session) -> str:
    names = [session.places.environment.get("TZ", "").lstrip(":")]
    with suppress(OSError):
        names.append(str(Path("/etc/localtime").readlink()).rpartition("zoneinfo/")[2])
    return next(filter(None, map(find_zone, names)), "UTC")
