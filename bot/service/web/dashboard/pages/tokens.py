"""API tokens, for scripts and MCP clients."""

from starlette.responses import Response

from bot.service.web.dashboard.notices import Notice
from bot.service.web.dashboard.visit import Page, Visit, no_such
from bot.text.markdown import shorten
from storage.stores import tokens

LONGEST_LABEL = 80


async def show(visit: Visit) -> Response:
    mine = await visit.app.db.read(tokens.of_user, visit.user.id)
    return visit.page("tokens", tokens=mine[::-1], paging=visit.paging(len(mine)))


async def add(visit: Visit) -> Response:
    user_id, label = visit.user.id, shorten(visit.text("label"), LONGEST_LABEL)
    token = await visit.app.db.write(user_id, tokens.issue, user_id, label)
    text = "Copy your new token now. It will not be shown again."
    return await visit.announce(Notice(path="/tokens", text=text, secret=token))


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
