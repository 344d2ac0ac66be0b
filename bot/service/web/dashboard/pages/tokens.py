"""API tokens, for scripts and MCP clients."""

from starlette.responses import Response

from bot.service.web.dashboard.visit import Page, Visit, no_such
from bot.text.markdown import shorten
from storage.stores import tokens

LONGEST_LABEL = 80


async def show(visit: Visit, new: str | None = None) -> Response:
    mine = await visit.app.db.read(tokens.of_user, visit.user.id)
    return visit.page("tokens", tokens=mine, new=new)


async def add(visit: Visit) -> Response:
    """No redirect follows, since the token would have to be kept somewhere on the way."""
    label = shorten(visit.text("label"), LONGEST_LABEL)
    user_id = visit.user.id
    return await show(visit, await visit.app.db.write(user_id, tokens.issue, user_id, label))


async def revoke(visit: Visit) -> Response:
    user_id = visit.user.id
    if not await visit.app.db.write(user_id, tokens.revoke, user_id, visit.number("id")):
        raise no_such("token")
    return await visit.done("/tokens", "Revoked.")


PAGES = (
    Page("GET", "/tokens", show),
    Page("POST", "/tokens/add", add),
    Page("POST", "/tokens/revoke", revoke),
)
