"""Adding, testing and removing sources. Whatever is added here stays behind the guard."""

from starlette.responses import Response

from bot.service.web.dashboard.forms import Refusal
from bot.service.web.dashboard.visit import Visit, no_such
from bot.sources import manage
from bot.sources.contract import SourceError
from bot.sources.kinds import all_kinds
from storage.stores import sources
from storage.stores.sources import Source
from storage.transaction import Transaction

KINDS = {
    "feed": "Feed (RSS, Atom or JSON)",
    "page": "Web page",
    "ics": "Calendar address (ICS)",
    "caldav": "Calendar account (CalDAV)",
    "imap": "Mailbox (IMAP)",
}
"""Those that obey the guard. A folder would open this machine's disk to any user."""

SECURITIES = {"tls": "TLS", "starttls": "STARTTLS (mail only)", "plain": "None"}


async def show(visit: Visit, refusal: Refusal | None = None) -> Response:
    return visit.page(
        "sources",
        refusal,
        sources=await visit.app.db.read(sources.of_user, visit.user.id),
        kinds=KINDS,
        securities=SECURITIES,
        seen_by=_seen_by(visit),
    )


async def add(visit: Visit) -> Response:
    app, name = visit.app, visit.text("name")
    try:
        settings = _settings(visit)
        kind = all_kinds()[visit.text("kind")]
        source = await manage.add(
            app.db, app.locks, app.vault, visit.user.id, kind, name, settings, guard=app.guard
        )
    except SourceError as error:
        return await show(visit, Refusal(422, f"Not added. {error}"))
    added = f"Added {source.name}. Whatever arrives from now on is news."
    return await visit.done("/sources", f"{added} {_seen_by(visit)}")


async def try_out(visit: Visit) -> Response:
    app = visit.app
    source, kinds = await app.db.read(_chosen, visit), all_kinds(app.plugins.sources)
    if problem := await manage.problem_of(app.db, app.vault, kinds, source, app.guard):
        return await show(visit, Refusal(422, f"{source.name} cannot be read. {problem}"))
    return await visit.done("/sources", f"{source.name} can be read.")


async def remove(visit: Visit) -> Response:
    forget = bool(visit.text("forget"))

    said = await visit.app.db.write(
        visit.user.id, lambda tx: manage.remove(tx, _chosen(tx, visit), forget=forget)
    )
    return await visit.done("/sources", said)


def _settings(visit: Visit) -> dict[str, str]:
    kind, address, security = visit.text("kind"), visit.text("address"), visit.text("security")
    username, password = visit.text("username"), visit.fields.get("password", "")
    if kind not in KINDS:
        raise SourceError("That kind of source can be added only on the command line.")
    if not address or security not in SECURITIES:
        raise SourceError("Give an address, and choose its encryption.")
    if not (address + username + password).isprintable():
        raise SourceError("The address or the login holds a control character: type it again.")
    if manage.holds_password(address):
        raise SourceError("Take the password out of the address, and give it in its own field.")
    if not username and (password or kind == "imap"):
        raise SourceError("Give a user name as well.")
    login = {"username": username, "password": password} if username else {}
    return {"address": address, "security": security, **login}


def _seen_by(visit: Visit) -> str:
    return manage.disclosure(manage.seen_by(visit.app.settings.models))


def _chosen(tx: Transaction, visit: Visit) -> Source:
    source = sources.get(tx, visit.number("id"))
    if source is None or source.user_id != visit.user.id:
        raise no_such("source")
    return source
