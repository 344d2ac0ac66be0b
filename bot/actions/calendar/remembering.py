"""Putting the user's own change in their agenda, so that the next poll finds no news in it."""

from bot.actions import abilities
from bot.actions.context import ActionContext
from bot.delivery.open_alerts import dealt_with
from bot.memory.ingest import lookup
from bot.sources import agenda
from bot.sources.batches import store_batch
from bot.sources.contract import Batch, ItemKey
from bot.sources.writing.calendars.account import as_polled, item_ids
from bot.sources.writing.calendars.protocol import Entry
from storage.transaction import Transaction


async def take_in_quietly(
    context: ActionContext, source_id: int, before: Entry, current: Entry | None
) -> None:
    connection, user = await context.connect(source_id), context.user
    uid = (current or before).uid  # Google and Microsoft choose a new event's own.
    changed = await as_polled(connection, uid)
    await store_batch(context.db, connection.source, Batch(backlog=changed))
    is_gone = not (current or changed or before.recurrence_id)
    for item_id in item_ids(uid):
        key = ItemKey(abilities.CALENDAR, connection.source.source_id, item_id)
        await context.db.write(user.id, _settle, user.id, key, is_gone)


def _settle(tx: Transaction, user_id: int, key: ItemKey, is_gone: bool) -> None:
    """Keep our own change from raising an alert, even if a poll has already seen it."""
    if item := lookup(tx, user_id, *key):
        if is_gone:
            agenda.withdraw(tx, user_id, key, False)
        dealt_with(tx, user_id, [item.id])
