"""Which mail or event is meant by an alert's number, or by an id that a model gives."""

import re

from bot.memory.ingest import lookup
from bot.sources.writing.connection import NotDone
from bot.text.i18n import N_
from storage.stores import alerts, sources
from storage.stores.mails import EMAIL
from storage.stores.memory import browsing, items
from storage.stores.memory.items import StoredItem
from storage.transaction import Transaction

REFERENCE = re.compile(r"\[?(alert ?#?|\\?#|mail |event )?(\d{1,9})\]?", re.IGNORECASE)


def item_of_alert(tx: Transaction, user_id: int, number: int) -> StoredItem:
    """Of several items in one thread, the latest."""
    cited = alerts.items_of(tx, user_id, number)
    if not cited:
        raise NotDone(N_("There is no such alert, or it is about no mail or event."))
    if len({item.thread or item.key for item in cited}) > 1:
        raise NotDone(
            N_("That alert is about several things, so please say in words which you mean.")
        )
    return max(cited, key=lambda item: item.timestamp)


def item_named(tx: Transaction, user_id: int, reference: int | str) -> StoredItem:
    """By its own number, an alert's such as "#7", a chunk's id, or its Message-ID or UID."""
    text = str(reference).strip()
    found = REFERENCE.fullmatch(text)
    if found and "#" in (found[1] or "").lower().replace("alert", "#"):
        return item_of_alert(tx, user_id, int(found[2]))
    item_id = int(found[2]) if found else browsing.item_of_chunk(tx, user_id, text)
    if item := items.get(tx, user_id, item_id or 0):
        return item
    for source in sources.of_user(tx, user_id):
        for kind in (EMAIL, "calendar"):
            if item := lookup(tx, user_id, kind, source.source_id, text.strip("<>")):
                return item
    raise NotDone('There is no such mail or event. Give its number, or an alert\'s, such as "#7".')


def mail_named(tx: Transaction, user_id: int, reference: int | str) -> StoredItem:
    item = item_named(tx, user_id, reference)
    if item.source_kind != EMAIL:
        raise NotDone('That is no such mail. Give its number, or an alert\'s, such as "#7".')
    return item


def mail_to_act_on(tx: Transaction, user_id: int, reference: int | str) -> StoredItem:
    """A bare number that fits both a mail and an alert about another is not guessed at."""
    mail, text = mail_named(tx, user_id, reference), str(reference).strip()
    cited = alerts.items_of(tx, user_id, mail.id) if text == str(mail.id) else []
    if cited and mail.id not in {one.id for one in cited}:
        raise NotDone(f'That may mean two mails: give "mail {text}", or "#{text}" for the alert.')
    return mail
