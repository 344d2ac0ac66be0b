"""Letting a source act for its user, or only read."""

import hmac
from dataclasses import replace

from starlette.responses import Response

from bot.service.web.dashboard.forms import Refusal
from bot.service.web.dashboard.pages import accounts, sources
from bot.service.web.dashboard.visit import Page, Visit
from bot.sources import manage
from bot.sources.batches import GUARDED
from bot.sources.contract import SourceError
from bot.sources.kinds import kind_of
from storage.stores.sources import Source, allow_writing


async def allow(visit: Visit) -> Response:
    visit.refuse_group()
    app, smtp = visit.app, visit.text("smtp")
    source = await app.db.read(sources.chosen_source, visit)
    try:
        if smtp:
            _check_may_name_server(visit, source)
        kind = kind_of(source.kind, app.source_kinds)
        is_allowed = await manage.allow_writing(app.db, app.locks, app.vault, kind, source, smtp)
    except SourceError as error:
        return await sources.show(visit, Refusal(422, f"Not changed. {error}"))
    if not is_allowed:
        wider = {"kind": source.kind, "name": source.name, "write": "yes"}
        return await accounts.begin(replace(visit, fields=wider))
    warning = await sources.sending_warning(visit, source.id)
    return await visit.done("/sources", f"{source.name} may now write. {warning}".strip())


async def forbid(visit: Visit) -> Response:
    source = await visit.app.db.read(sources.chosen_source, visit)
    await visit.app.db.write(visit.user.id, allow_writing, source.id, False)
    return await visit.done("/sources", f"{source.name} can only read.")


def _check_may_name_server(visit: Visit, source: Source) -> None:
    """The server will be given the stored password, which a session alone must not give away."""
    settings = visit.app.vault.open(source.sealed_settings)
    if GUARDED not in settings:
        raise SourceError("It was added on the command line, so name its SMTP server there.")
    stored, typed = settings.get("password", ""), visit.fields.get("password", "")
    if source.kind != "imap" or not hmac.compare_digest(stored.encode(), typed.encode()):
        raise SourceError("To name an SMTP server, give this mailbox's password again.")


PAGES = (
    Page("POST", "/sources/allow-writing", allow),
    Page("POST", "/sources/forbid-writing", forbid),
)
