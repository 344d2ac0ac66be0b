"""The rows that may repeat the words of a remembered item."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import String, cast
from sqlmodel import col, delete, or_, select

from storage.stores.alerts import Alert, Citation
from storage.stores.events import Event
from storage.stores.evidence import Evidence, PastNews
from storage.stores.heartbeats import Tick
from storage.stores.history import HistoryRow, Kind
from storage.stores.memory.items import StoredItem
from storage.transaction import Transaction


def alerts_citing(tx: Transaction, user_id: int) -> list[tuple[Alert, set[int]]]:
    """Each of the user's alerts, with those of its items that are still in memory."""
    cited = defaultdict(set)
    pairs = select(Citation.alert_id, Citation.item_id).where(Citation.item_id == StoredItem.id)
    for alert_id, item_id in tx.exec(pairs.where(StoredItem.user_id == user_id)):
        cited[alert_id].add(item_id)
    return [(one, cited[one.id]) for one in tx.exec(select(Alert).where(Alert.user_id == user_id))]


def event_titles(tx: Transaction, user_id: int) -> Sequence[tuple[int, str]]:
    """With the id of each one's item."""
    return tx.exec(
        select(Event.item_id, Event.title).where(Event.user_id == user_id).distinct()
    ).all()


def ticks(tx: Transaction, user_id: int) -> Sequence[Tick]:
    return tx.exec(select(Tick).where(Tick.user_id == user_id)).all()


def history_rows(tx: Transaction, user_id: int) -> Sequence[HistoryRow]:
    """Alerts, quotes, and replies that called a tool."""
    kinds = col(HistoryRow.kind).in_([Kind.ALERT, Kind.QUOTE])
    may_repeat = or_(kinds, cast(HistoryRow.rounds, String) != "[]")
    return tx.exec(select(HistoryRow).where(HistoryRow.user_id == user_id, may_repeat)).all()


def drop_news_of_the_gone(tx: Transaction, user_id: int) -> None:
    for table in (Evidence, PastNews):
        is_there = select(StoredItem).where(StoredItem.id == table.item_id).exists()
        tx.exec(delete(table).where(col(table.user_id) == user_id, ~is_there))
