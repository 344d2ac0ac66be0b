"""One remembered item, whole, among the others of its thread."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from typing import Any

from starlette.responses import Response

from bot.actions import kinds
from bot.memory import matches
from bot.memory.item import CONVERSATION
from bot.service.web.dashboard.day_view import NO_ALERT
from bot.service.web.dashboard.pages.memory import readable, wanted_terms
from bot.service.web.dashboard.visit import Page, Visit, no_such
from bot.sources.mail.threads import Message, Thread
from bot.sources.readers.quotes import unseen_lines
from storage.stores import mails
from storage.stores.memory import browsing, finding, items
from storage.stores.memory.items import StoredItem
from storage.stores.users import User
from storage.transaction import Transaction


@dataclass(frozen=True)
class Whole:
    item: StoredItem
    text: str
    people: dict[str, list[str]]
    """By the name of their header."""

    quoted: str = ""
    """What a mail quotes that is in none of those before it."""


async def show(visit: Visit) -> Response:
    return await _page(visit, visit.number("id"))


async def of_chunk(visit: Visit) -> Response:
    item_id = await visit.app.db.read(browsing.item_of_chunk, visit.user.id, visit.text("id"))
    return await _page(replace(visit, fields={"id": str(item_id)}), item_id or 0)


async def _page(visit: Visit, item_id: int) -> Response:
    return visit.page("item", **await visit.app.db.read(_gather, visit, item_id))


def _gather(tx: Transaction, visit: Visit, item_id: int) -> dict[str, Any]:
    if (item := items.get(tx, visit.user.id, item_id)) is None:
        raise no_such("item")
    thread, words = _thread(tx, visit.user, item), wanted_terms(visit)
    paging = visit.paging(len(thread))
    if not paging.asked_for:
        place = [one.id for one in thread].index(item.id)
        paging = replace(paging, asked_for=place // paging.size + 1)
    shown: list[Whole] = []
    for one in paging.of(thread):
        shown.append(_whole(tx, one, shown))
    return {
        "item": item,
        "thread": [(whole, matches.pieces(whole.text, words)) for whole in shown],
        "paging": paging,
        "buttons": kinds.for_item(tx, item, NO_ALERT),
        "q": visit.text("q"),
        "marked": lambda text: matches.pieces(text, words),
    }


def _thread(tx: Transaction, user: User, item: StoredItem) -> Sequence[StoredItem]:
    """The oldest first, with the item among them. A chat message's thread is its day."""
    if thread := Thread.around(tx, user.id, item.id):
        # The item stands for its copies in other sources. It may be older than all that is loaded.
        own = thread.message(item.id)
        twin = own.mail.fingerprint if own else None
        found = [
            item if twin and m.mail.fingerprint == twin else m.item for m in thread.once_each()
        ]
        return found if own else [item, *found]
    if item.source_kind == CONVERSATION:
        start = datetime.combine(item.timestamp.astimezone(user.zone).date(), time(), user.zone)
        return finding.between(tx, user.id, CONVERSATION, start, start + timedelta(days=1))
    return finding.in_thread(tx, item)


def _whole(tx: Transaction, item: StoredItem, earlier: Sequence[Whole]) -> Whole:
    text = readable(item, items.text_of(tx, item)).strip()
    if (mail := mails.get(tx, item.user_id, item.id)) is None:
        return Whole(item, text, {"With": item.recipients})
    message = Message(mail, item, frozenset())
    known = (f"{one.text} {one.quoted}" for one in earlier)
    quoted = unseen_lines(mail.quoted, known) if mail.quoted else ""
    return Whole(item, text, {"To": message.to, "Cc": message.cc}, quoted.strip())


PAGES = (Page("GET", "/memory/item", show), Page("GET", "/memory/chunk", of_chunk))
