"""For the owner: who is let in, and whether messages get through. Never what others' say."""

import asyncio
from datetime import timedelta
from typing import Any

from starlette.responses import Response

from bot.chat import access
from bot.service.web.dashboard.forms import Refusal
from bot.service.web.dashboard.visit import Page, Visit, no_such
from storage.stores import codes, outbox, users
from storage.transaction import Transaction

LATE_AFTER = timedelta(minutes=1)


async def show(visit: Visit) -> Response:
    channels = await asyncio.to_thread(visit.channel_health)
    return visit.page("owner", channels=channels, **await visit.app.db.read(_gather, visit))


async def answer_pairing(visit: Visit) -> Response:
    def change(tx: Transaction) -> str:
        refused = {f"{one.channel}:{one.sender_id}": one for one in codes.refused_strangers(tx)}
        stranger = access.waiting_with(tx, visit.text("code")) or refused.get(visit.text("account"))
        if stranger is None:
            raise no_such("request")
        if visit.text("answer") == "approve":
            return f"Let in as {access.let_in(tx, visit.app.documents, stranger).name}."
        return access.turn_down(tx, visit.app.admission, stranger)

    return await visit.done("/owner", await visit.app.db.write_global(change))


async def change_access(visit: Visit) -> Response:
    def change(tx: Transaction) -> str:
        channel, _, sender_id = visit.text("account").partition(":")
        account = users.account(tx, channel, sender_id)
        if account is None or channel == users.TERMINAL:
            raise no_such("account")
        if visit.app.admission.allows(channel, sender_id):
            raise Refusal(409, f"TIDINGS_ALLOW lets {account} in: take it out of there first.")
        if visit.text("answer") == "approve":
            account.approved = True
            return f"{account} is let in."
        access.shut_out(tx, visit.app.admission, account, spared=visit.secret)
        return f"{account} is shut out."

    return await visit.done("/owner", await visit.app.db.write_global(change))


async def retry(visit: Visit) -> Response:
    def change(tx: Transaction) -> None:
        row = outbox.get(tx, visit.number("id"))
        if row is None:
            raise Refusal(404, "That message is no longer waiting.")
        outbox.retry(tx, row)
        for account in users.accounts_of(tx, row.user_id or 0):
            account.unreachable = False  # If it still is, this try will find that out.

    await visit.app.db.write_global(change)
    return await visit.done("/owner", "Trying again. It leaves the list once it is delivered.")


def _gather(tx: Transaction, visit: Visit) -> dict[str, Any]:
    everyone = users.everyone(tx)
    late = tx.now - LATE_AFTER
    stuck = visit.paging(outbox.count_undelivered(tx, late), "messages")
    requests = [*codes.waiting_strangers(tx), *codes.refused_strangers(tx)]
    users_paging = visit.paging(len(everyone), "users")
    requests_paging = visit.paging(len(requests), "requests")
    return {
        "people": [
            (user, users.remote_accounts_of(tx, user.id)) for user in users_paging.of(everyone)
        ],
        "admission": visit.app.admission,
        "strangers": requests_paging.of(requests),
        "names": {user.id: user.name for user in everyone},
        "undelivered": outbox.undelivered(tx, late, stuck.size, stuck.offset),
        "pagings": {"users": users_paging, "requests": requests_paging, "messages": stuck},
    }


PAGES = (
    Page("GET", "/owner", show, owner_only=True),
    Page("POST", "/owner/pairing", answer_pairing, owner_only=True),
    Page("POST", "/owner/account", change_access, owner_only=True),
    Page("POST", "/owner/retry", retry, owner_only=True),
)
