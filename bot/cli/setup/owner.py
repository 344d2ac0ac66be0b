"""The owner's time zone and first source, which are kept in the database."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from bot.cli.setup.asking import Asker, Rejected
from bot.cli.setup.session import Session
from bot.cli.sign_in import sign_in
from bot.heartbeat import time_zone
from bot.schedule.zones import find_zone
from bot.service.app import App
from bot.sources import manage
from bot.sources.contract import SourceError, SourceKind
from bot.sources.kinds import all_kinds, well_known
from bot.sources.kinds.accounts.account import Account
from bot.sources.kinds.accounts.provider import Provider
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
        time_zone.change(tx, app.documents, users.owner(tx), zone)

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
    kind = kinds[chosen]
    try:
        ask.say(*(_sign_in(session, kind) if isinstance(kind, Account) else _add(session, kind)))
    except SourceError as error:
        raise Rejected(error) from None


def _add(session: Session, kind: SourceKind) -> list[str]:
    ask, form, answers = session.ask, form_of(kind), {"security": "tls"}
    if kind.name in well_known.KINDS:
        ask.say("For iCloud, Fastmail, Yahoo, GMX or Proton, give just your mail address.")
    for field in form.fields:
        if field.name in answers:
            continue
        question = f"{field.question} (hidden)" if field.secret else field.question
        answers[field.name] = ask.secret(question) if field.secret else ask.text(question)
        if field in form.missing(answers):
            raise Rejected(f"Give its {field.name}.")
        if form.holds_password(answers.get("address", "")):
            raise Rejected("Leave the password out of the address.")
        if field.name == "address":
            answers = _completed(ask, kind.name, answers)

    async def add(app: App) -> str:
        owner, settings = await app.db.read(users.owner), form.settings(answers)
        source = await manage.add(app.db, app.locks, app.vault, owner.id, kind, "", settings)
        return manage.added(source)

    return [in_app(session, add)]


def _completed(ask: Asker, kind: str, answers: dict[str, str]) -> dict[str, str]:
    try:
        completed = well_known.completed(kind, answers)
    except well_known.CertificateNeeded:
        path = ask.text("The cert.pem that Proton Mail Bridge exports in its advanced settings")
        try:
            certificate = Path(path).expanduser().read_text()
        except (OSError, ValueError, RuntimeError):
            raise Rejected("That file cannot be read.") from None
        completed = well_known.completed(kind, answers | {"ca": certificate})
    if hint := well_known.hint(kind, answers["address"]):
        ask.say(hint)
    return completed


def _sign_in(session: Session, account: Account) -> list[str]:
    def configured() -> Account:
        provider = account.provider
        return Account(type(provider)(session.settings.oauth_clients[provider.name]))

    async def owner_id(app: App) -> int:
        return (await app.db.read(users.owner)).id

    is_set_up = configured().provider.is_configured
    if not (is_set_up and session.ask.confirm("Use the OAuth client that is set?", default=True)):
        _ask_client(session, account.provider)
    return sign_in(partial(in_app, session), in_app(session, owner_id), configured()).lines


def _ask_client(session: Session, provider: Provider) -> None:
    session.ask.say(
        f"{provider.title} lets Tidings in through an OAuth client of your own, which is free:",
        *(f"  {number}. {step}" for number, step in enumerate(provider.client_steps, 1)),
    )
    answers = {}
    for name, question in provider.client_settings.items():
        answers[name] = session.secret(question, name)
        if not answers[name]:
            raise Rejected(f"{name} is needed.")
    session.save(answers)


def _local_zone(session: Session) -> str:
    names = [session.places.environment.get("TZ", "").lstrip(":")]
    with suppress(OSError):
        names.append(str(Path("/etc/localtime").readlink()).rpartition("zoneinfo/")[2])
    return next(filter(None, map(find_zone, names)), "UTC")
