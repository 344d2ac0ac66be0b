"""MEMORY.md: what it says, how it came to, and the way back."""

from typing import Any

from starlette.responses import Response

from bot.memory.documents import lines
from bot.memory.documents.store import MEMORY
from bot.service.web.dashboard.visit import Page, Visit, no_such
from storage.stores import compactions, versions
from storage.stores.versions import Version
from storage.transaction import Transaction

VERSIONS_SHOWN = 15
COMPACTIONS_SHOWN = 15


async def show(visit: Visit) -> Response:
    return visit.page("facts", **await visit.app.db.write(visit.user.id, _gather, visit))


async def version(visit: Visit) -> Response:
    def compare(tx: Transaction) -> dict[str, Any]:
        chosen, current = _chosen(tx, visit), visit.app.documents.read(tx, visit.user, MEMORY)
        return {"version": chosen, "change": lines.diff(current, chosen.text)}

    return visit.page("version", **await visit.app.db.write(visit.user.id, compare))


async def restore(visit: Visit) -> Response:
    def change(tx: Transaction) -> None:
        text = _chosen(tx, visit).text
        visit.app.documents.change(tx, visit.user, MEMORY, lambda _: text, "restore")

    await visit.app.db.write(visit.user.id, change)
    return await visit.done("/facts", "Restored. What it replaced is still in the history.")


def _gather(tx: Transaction, visit: Visit) -> dict[str, Any]:
    user_id, before = visit.user.id, visit.number("before") or None
    cause = "compaction" if visit.text("cause") == "compaction" else None
    text = visit.app.documents.read(tx, visit.user, MEMORY)
    found = versions.recent(tx, user_id, MEMORY, VERSIONS_SHOWN + 1, before, cause)
    history = []
    for one in found[:VERSIONS_SHOWN]:
        earlier = versions.recent(tx, user_id, MEMORY, 1, one.id)
        history.append((one, lines.diff(earlier[0].text if earlier else "", one.text)))
    return {
        "text": text,
        "history": history,
        "cause": cause,
        "older": found[-2].id if len(found) > VERSIONS_SHOWN else None,
        "compactions": compactions.of_user(tx, user_id)[: -COMPACTIONS_SHOWN - 1 : -1],
    }


def _chosen(tx: Transaction, visit: Visit) -> Version:
    wanted = visit.number("id")
    found = versions.recent(tx, visit.user.id, MEMORY, 1, before=wanted + 1)
    if not found or found[0].id != wanted:
        raise no_such("version")
    return found[0]


PAGES = (
    Page("GET", "/facts", show),
    Page("GET", "/facts/version", version),
    Page("POST", "/facts/restore", restore),
)
