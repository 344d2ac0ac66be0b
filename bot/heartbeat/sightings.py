"""Evidence together with the item that it is about, and the life of that evidence."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.heartbeat.tasks.task import Task
from bot.text.markdown import shorten
from storage import alerts, evidence
from storage.database import Transaction
from storage.evidence import Evidence
from storage.memory import items
from storage.memory.items import StoredItem

LOOK_BACK = timedelta(days=1)


@dataclass(frozen=True)
class Sighting:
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
    recheck: str | None = None
    only_task: str | None = None
    failures: int = 0

    @property
    def origin(self) -> str:
        """For the user: where it came from."""
        source = f"{self.source_kind} ({self.source_name})"
        return " · ".join(shorten(part, 80) for part in (source, self.author, self.title) if part)


def load(tx: Transaction, rows: Sequence[Evidence]) -> list[Sighting]:
    """Evidence whose item has gone is dropped."""
    found = items.with_source_names(tx, [row.item_id for row in rows])
    sightings = []
    for row in rows:
        if row.item_id in found:
            sightings.append(_sighting(row, *found[row.item_id]))
        else:
            tx.delete(row)
    return sightings


def queue_second_looks(tx: Transaction, user_id: int, tasks: Sequence[Task]) -> None:
    """Have new tasks checked once against the last day's news that gave no alert."""
    if not tasks:
        return
    since = tx.now - LOOK_BACK
    cited = alerts.items_cited_since(tx, user_id, since)
    # Every task will see these anyway.
    unseen = {r.item_id for r in evidence.of_user(tx, user_id) if not (r.ruled or r.only_task)}
    for news in evidence.news_since(tx, user_id, since):
        alerted = news.item_id in cited and cited[news.item_id] >= news.at
        item = None if alerted or news.item_id in unseen else items.get(tx, user_id, news.item_id)
        if item:
            text = items.text_of(tx, item)
            for task in tasks:
                row = Evidence(
                    user_id=user_id,
                    item_id=item.id,
                    text=text,
                    created_at=news.at,
                    ready_at=tx.now,
                    only_task=task.key,
                )
                tx.add(row)


def spend(tx: Transaction, user_id: int, sighting: Sighting) -> None:
    """After an alert: drop every other way in which the same version could give another."""
    rows = evidence.about(tx, user_id, sighting.item_id)
    versions = {row.created_at for row in rows if row.id == sighting.evidence_id}
    for row in rows:
        same_version = row.ruled and (row.created_at in versions or sighting.only_task)
        if row.id == sighting.evidence_id or row.only_task or row.recheck or same_version:
            tx.delete(row)


def _sighting(row: Evidence, item: StoredItem, source_name: str) -> Sighting:
    return Sighting(
        evidence_id=row.id,
        item_id=item.id,
        ref=item.ref,
        source_kind=item.source_kind,
        source_id=item.source_id,
        source_name=source_name,
        author=item.author,
        title=item.title,
        timestamp=item.timestamp,
        text=row.text,
        thread=hashlib.sha256((item.thread or item.key).encode()).hexdigest()[:32],
        changed=row.baseline is not None,
        recheck=row.recheck,
        only_task=row.only_task,
        failures=row.failures,
    )
