"""Following what happens to mail on its server: it is read, flagged, answered, moved or deleted."""

from itertools import islice

from bot.sources.contract import Listing
from bot.sources.mail.filing import MailFiling
from storage.database import Database
from storage.stores import mails
from storage.stores.mails import GONE
from storage.stores.sources import Source
from storage.transaction import Transaction

CHANGES_AT_ONCE = 50


async def follow(db: Database, source: Source, listing: Listing) -> None:
    """Bring the stored copies into line with a folder's listing. Writes only what differs."""
    with db.traffic.giving_way():
        while uids := await db.read(_differing, source.id, listing):
            await db.write(source.user_id, _update, source, listing, uids)


def _differing(tx: Transaction, source_id: int, listing: Listing) -> list[int]:
    states, span = listing.states, listing.complete_for
    if not (bounds := [*states, *span[:1], *span[-1:]]):
        return []
    stored = mails.copies_between(tx, source_id, listing.mailbox, min(bounds), max(bounds))
    differing = (
        uid
        for uid, folder, flags in stored
        if ((states[uid] or (GONE, flags)) != (folder, flags) if uid in states else uid in span)
    )
    return list(islice(differing, CHANGES_AT_ONCE))


def _update(tx: Transaction, source: Source, listing: Listing, uids: list[int]) -> None:
    filing = MailFiling(tx, source.user_id)
    for copy in mails.copies_at(tx, source.id, listing.mailbox, uids):
        if copy.uid in listing.states:
            copy.folder, copy.flags = listing.states[copy.uid] or (GONE, copy.flags)
        else:
            tx.delete(copy)
        if mail := mails.get(tx, source.user_id, copy.item_id):
            filing.refresh(mail, without_copy=None if listing.is_lost else GONE)
    filing.close_answered()
