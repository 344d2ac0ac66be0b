"""Evidence together with the item that it is about, and the life of that evidence."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from bot.heartbeat.background import Background
from bot.text.markdown import shorten
from storage.stores import evidence
from storage.stores.evidence import Evidence
from storage.stores.memory import items
from storage.stores.memory.items import StoredItem
from storage.transaction import Transaction


@dataclass(frozen=True)
class NewsItem:
    evidence_id: int
    item_id: int
    ref: str
    source_kind: str
    source_id: str
    source_name: str
    author: str
    title: str
    timestamp: datetime
    text: str
    thread: str = ""
    changed: bool = False
    change: str = ""
    """Where it changed, and from what to what."""

    background: Background = field(default_factory=Background)
    """Filled in only for a model."""

    recheck: str | None = None
    only_task: str | None = None
    failures: int = 0

    @property
    def is_news(self) -> bool:
        """Otherwise it stands for an item that code has looked up, and has no evidence."""
        return self.evidence_id != 0

    @property
    def origin(self) -> str:
        """For the user: where it came from."""
        source = f"{self.source_kind} ({self.source_name})"
        return " · ".join(shorten(part, 80) for part in (source, self.author, self.title) if part)


def load(tx: Transaction, evidence_ids: Sequence[int]) -> list[NewsItem]:
    """In the given order, less those that have gone."""
    by_id = {row.id: row for row in evidence.with_ids(tx, evidence_ids)}
    rows = [by_id[row_id] for row_id in evidence_ids if row_id in by_id]
    found = items.with_source_names(tx, [row.item_id for row in rows])
    return [_news_item(tx, row, *found[row.item_id]) for row in rows if row.item_id in found]


def of_items(tx: Transaction, item_ids: Sequence[int]) -> list[NewsItem]:
    """For an alert about items that are not news."""
    found = items.with_source_names(tx, item_ids)
    rows = (
        Evidence(id=0, item_id=one, text="", created_at=tx.now, ready_at=tx.now) for one in item_ids
    )
    return [_news_item(tx, row, *found[row.item_id]) for row in rows if row.item_id in found]


def spend(tx: Transaction, user_id: int, news_item: NewsItem) -> None:
    """After an alert: drop every other way in which the same version could give another."""
    rows = evidence.about(tx, user_id, news_item.item_id)
    versions = {row.created_at for row in rows if row.id == news_item.evidence_id}
    for row in rows:
        same_version = row.ruled and (row.created_at in versions or news_item.only_task)
        if row.id == news_item.evidence_id or row.only_task or row.recheck or same_version:
            tx.delete(row)


def _news_item(tx: Transaction, row: Evidence, item: StoredItem, source_name: str) -> NewsItem:
    return NewsItem(
        evidence_id=row.id,
        item_id=item.id,
        ref=item.ref,
        source_kind=item.source_kind,
        source_id=item.source_id,
        source_name=source_name,
        author=item.author,
        title=item.title,
        timestamp=item.timestamp,
        text=row.text or items.text_of(tx, item),
        thread=hashlib.sha256((item.thread or item.key).encode()).hexdigest()[:32],
        changed=row.baseline is not None,
        change=row.change,
        recheck=row.recheck,
        only_task=row.only_task,
        failures=row.failures,
    )
