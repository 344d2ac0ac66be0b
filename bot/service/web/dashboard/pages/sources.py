"""Adding, testing and removing sources. Whatever is added here stays behind the guard."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from starlette.responses import Response

from bot.actions import abilities
from bot.service.app import App
from bot.service.web.dashboard.forms import Refusal
from bot.service.web.dashboard.notices import Notice
from bot.service.web.dashboard.visit import Page, Visit, no_such
from bot.sources import kept, manage
from bot.sources.contract import SourceError
from bot.sources.kinds import all_kinds, can_write, well_known
from bot.sources.kinds.accounts.account import Account
from bot.sources.kinds.form import Form, form_of
from storage.stores import sources
from storage.stores.mails import EMAIL
from storage.stores.sources import Source
from storage.transaction import Transaction

SECURITIES = {"tls": "TLS", "starttls": "STARTTLS (mail only)", "plain": "None"}


async def show(visit: Visit, refusal: Refusal | None = None) -> Response:
    forms = _forms()
    accounts = [kind for kind in visit.app.source_kinds.values() if isinstance(kind, Account)]
    return visit.page(
        "sources",
        refusal,
        **await visit.app.db.read(_gather, visit),
        forms=forms,
        secret_fields=[
            f"{kind}.{one.name}" for kind in forms for one in forms[kind].own_fields if one.secret
        ],
        writable=[name for name, kind in visit.app.source_kinds.items() if can_write(kind)],
        kinds={name: form.label for name, form in forms.items()},
        providers={account.name: account.provider for account in accounts},
        hints=dict.fromkeys(preset.hint for preset in well_known.PRESETS if preset.hint),
        securities=SECURITIES,
        seen_by=seen_by(visit),
    )


async def add(visit: Visit) -> Response:
    app, name, chosen = visit.app, visit.text("name"), visit.text("kind")
    try:
        settings, kind = _settings(visit, chosen), all_kinds()[chosen]
        stores, write = (app.db, app.locks, app.vault), visit.wants_writing()
        source = await manage.add(
            *stores, visit.user.id, kind, name, settings, guard=app.guard, may_write=write
        )
    except SourceError as error:
        return await show(visit, Refusal(422, f"Not added. {error}"))
    said = manage.added(source), seen_by(visit), await sending_warning(visit, source.id)
    text = " ".join(said).strip()
    return await visit.announce(Notice(path="/sources", text=text, is_bad=bool(source.problem)))


async def try_out(visit: Visit) -> Response:
    app = visit.app
    source, kinds = await app.db.read(chosen_source, visit), app.source_kinds
    if problem := await manage.problem_of(app.db, app.locks, app.vault, kinds, source, app.guard):
        await app.db.write(source.user_id, manage.note_problem, source.id, problem)
        return await show(visit, Refusal(422, f"{source.name} cannot be read. {problem}"))
    mended = (
        "It counts as failing until its next poll, which is starting." if source.problem else ""
    )
    said = f"{source.name} can be read.", mended, await sending_warning(visit, source.id)
    return await visit.done("/sources", " ".join(filter(None, said)))


async def remove(visit: Visit) -> Response:
    forget = bool(visit.text("forget"))
    said = await visit.app.db.write(
        visit.user.id, lambda tx: manage.remove(tx, chosen_source(tx, visit), forget=forget)
    )
    return await visit.done("/sources", said)


async def erase_kept(visit: Visit) -> Response:
    app, user_id, name = visit.app, visit.user.id, visit.text("name")
    if not await app.db.write(user_id, manage.forget_kept, user_id, name, app.source_kinds):
        raise no_such("source")
    return await visit.done("/sources", f"The items kept from {name} are gone from memory.")


async def sending_warning(visit: Visit, source_id: int) -> str:
    app = visit.app
    if (source := await app.db.read(sources.get, source_id)) is None:
        return ""
    stores = app.db, app.locks, app.vault
    return await manage.sending_warning(*stores, app.source_kinds, source, app.guard) or ""


def _gather(tx: Transaction, visit: Visit) -> dict[str, Any]:
    app, user_id = visit.app, visit.user.id
    own, left = sources.of_user(tx, user_id), kept.names_left(tx, user_id, app.source_kinds)
    paging = visit.paging(len(own))
    return {
        "paging": paging,
        "sources": [(source, _hosts(app, source)) for source in paging.of(own)],
        "mailboxes": {one.id for one in abilities.accounts(tx, user_id, EMAIL)},
        "calendars": {one.id for one in abilities.accounts(tx, user_id, abilities.CALENDAR)},
        "left": left,
        "left_paging": visit.paging(len(left), "removed"),
    }


def _hosts(app: App, source: Source) -> dict[str, str]:
    """Of its address and its SMTP server. The rest of an address may be a secret."""
    with suppress(SourceError, ValueError):  # Its row says so if it cannot be decrypted.
        settings = app.vault.open(source.sealed_settings)
        given = {name: settings.get(name, "") for name in ("address", "smtp")}
        urls = {name: text if "://" in text else f"//{text}" for name, text in given.items()}
        return {name: urlsplit(url).hostname or "" for name, url in urls.items()}
    return {"address": "", "smtp": ""}


def _forms() -> dict[str, Form]:
    """The kinds that any user may add, with those that ask the least first."""
    forms = {name: form_of(kind) for name, kind in all_kinds().items()}
    names = sorted(forms, key=lambda n: sum(1 + f.required + f.secret for f in forms[n].fields))
    return {name: forms[name] for name in names if forms[name].obeys_guard}


def _settings(visit: Visit, kind: str) -> dict[str, str]:
    if (form := _forms().get(kind)) is None:
        raise SourceError("That kind of source can be added only on the command line.")
    given = {name: visit.text(name) for name in ("address", "security")}
    given |= {field.name: visit.text(f"{kind}.{field.name}") for field in form.own_fields}
    given |= {"username": visit.text("username")} if visit.text("username") else {}
    if visit.text("smtp") and kind != "imap":
        raise SourceError("An SMTP server is for a mailbox.")
    given |= {"smtp": visit.text("smtp")} if visit.text("smtp") else {}
    given = well_known.completed(kind, given)
    if "username" in given:
        given["password"] = visit.fields.get("password", "")
    elif visit.fields.get("password"):
        raise SourceError("Give a user name as well.")
    if given["security"] not in SECURITIES:
        raise SourceError("Choose its encryption.")
    if not "".join(given.values()).isprintable():
        raise SourceError("The address or the login holds a control character: type it again.")
    if form.holds_password(given["address"]):
        raise SourceError("Take the password out of the address, and give it in its own field.")
    return form.settings(given)


def seen_by(visit: Visit) -> str:
    return manage.disclosure(manage.seen_by(visit.app.settings.models))


def chosen_source(tx: Transaction, visit: Visit) -> Source:
    source = sources.get(tx, visit.number("id"))
    if source is None or source.user_id != visit.user.id:
        raise no_such("source")
    return source


PAGES = (
    Page("GET", "/sources", show),
    Page("POST", "/sources/add", add),
    Page("POST", "/sources/test", try_out),
    Page("POST", "/sources/remove", remove),
    Page("POST", "/sources/erase", erase_kept),
)
