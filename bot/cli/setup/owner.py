"""The owner's time zone and first source, which are kept in the database."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from bot.chat import people
from bot.cli.setup.asking import Rejected
from bot.cli.setup.session import Session
from bot.schedule.zones import find_zone
from bot.service.app import App
from bot.sources import manage
from bot.sources.contract import SourceError
from bot.sources.kinds import all_kinds
from bot.sources.kinds.form import form_of
from storage.stores import sources, users
from storage.transaction import Transaction

T = TypeVar("T")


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

    if models := sorted({str(spec) for spec in vars(session.settings.models).values() if spec}):
        ask.say(f"A source's text may be sent to: {', '.join(models)}.")
    ask.until_accepted(lambda: _add_source(session), optional=True)


def _add_source(session: Session) -> None:
    ask, kinds = session.ask, list(all_kinds().values())
    labels = [*(form_of(kind).phrase for kind in kinds), "Nothing for now"]
    chosen = ask.choose("What should it watch first", labels, default=len(kinds))
    if chosen == len(kinds):
        return
    kind, form, answers = kinds[chosen], form_of(kinds[chosen]), {"security": "tls"}
    for field in form.fields:
        question = f"{field.question} (hidden)" if field.secret else field.question
        answers[field.name] = ask.secret(question) if field.secret else ask.text(question)
        if field in form.missing(answers):
            raise Rejected(f"Give its {field.name}.")
        if form.holds_password(answers.get("address", "")):
            raise Rejected("Leave the password out of the address.")

    async def add(app: App) -> str:
        owner, settings = await app.db.read(users.owner), form.settings(answers)
        return (await manage.add(app.db, app.locks, app.vault, owner.id, kind, "", settings)).name

    try:
        ask.say(f"Added {in_app(session, add)}. Whatever arrives from now on is news.")
    except SourceError as error:
        raise Rejected(error) from None


def _local_zone(session: Session) -> str:
    names = [session.places.environment.get("TZ", "").lstrip(":")]
    with suppress(OSError):
        names.append(str(Path("/etc/localtime").readlink()).rpartition("zoneinfo/")[2])
    return next(filter(None, map(find_zone, names)), "UTC")
