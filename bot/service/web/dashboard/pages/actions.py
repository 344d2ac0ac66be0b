"""The record of what has been done in the user's name."""

from typing import Any

from starlette.responses import Response

from bot.actions import kinds, lifecycle, plan
from bot.service.web.dashboard.visit import Page, Visit
from channels.messages import Button
from storage.stores import actions
from storage.stores.actions import Action, State
from storage.transaction import Transaction


async def show(visit: Visit) -> Response:
    visit.refuse_group()
    return visit.page("actions", **await visit.app.db.read(_gather, visit))


def next_steps(tx: Transaction, visit: Visit, action: Action) -> list[Button]:
    """The buttons that chat shows under an outcome, for as long as it could be undone."""
    if action.state == State.APPROVED:
        return [Button("Cancel", action.command(lifecycle.CANCEL))]
    if action.state != State.DONE or not action.content or action.expires_at <= tx.now:
        return []
    has_model = visit.app.settings.models.main is not None
    return kinds.next_steps(tx, visit.user, action, plan.load(action.content), has_model)


def _gather(tx: Transaction, visit: Visit) -> dict[str, Any]:
    paging = visit.paging(actions.count_approved(tx, visit.user.id))
    found = actions.latest_approved(tx, visit.user.id, paging.size, paging.offset)
    entries = [(one, _details(tx, visit, one), next_steps(tx, visit, one)) for one in found]
    return {"paging": paging, "entries": entries}


def _details(tx: Transaction, visit: Visit, action: Action) -> str:
    """What was approved, unless the user has had some of it erased."""
    try:
        preview: str = plan.load(action.content).preview(tx, visit.user)
    except (LookupError, ValueError):
        return ""
    return preview.partition("\n")[2]  # Its first line says that it is not yet done.


PAGES = (Page("GET", "/actions", show),)
