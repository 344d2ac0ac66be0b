"""Knowing a finding that the user has heard of: by another route, or as an item flips back."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.heartbeat.sightings import Sighting
from bot.text import noise
from bot.text.markdown import shorten
from storage import alerts
from storage.alerts import Alert
from storage.database import Transaction
from storage.memory import items
from storage.memory.items import StoredItem

MOST_FLIPS = 3
DAMPING = timedelta(days=1)
SAME_MOMENT = timedelta(hours=1)
"""A route that brings no date stamps an item as it arrives."""


def digest(sighting: Sighting) -> str:
    words = f"{sighting.author} {sighting.title} {sighting.text}".split()
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:32]


def alert_by_other_route(tx: Transaction, user_id: int, sighting: Sighting) -> Alert | None:
    """Neither the same words nor the same id is enough: a nightly job repeats both."""
    words = digest(sighting)
    found = alerts.on_similar_items(
        tx, user_id, words, sighting.thread, ref=sighting.ref, timestamp=sighting.timestamp
    )
    for alert, cited_words, item in found:
        if item.id == sighting.item_id or item.author != sighting.author:
            continue
        apart = abs(item.timestamp - sighting.timestamp)
        if cited_words == words and apart <= SAME_MOMENT:
            return alert
        if item.ref == sighting.ref and not apart and _differs_by_footer(tx, item, sighting):
            return alert
    return None


def evidence_line(sighting: Sighting) -> str:
    return f"{sighting.origin}: {shorten(sighting.text, 400)}"


@dataclass(frozen=True)
class Changes:
    """The last day's alerts on an item that has changed again."""

    sighting: Sighting
    earlier: Sequence[Alert]
    damped_until: datetime | None

    @classmethod
    def of(cls, tx: Transaction, user_id: int, sighting: Sighting) -> "Changes":
        earlier = alerts.on_item(tx, user_id, sighting.item_id, tx.now - DAMPING)
        ends = (alert.damps_until for alert in earlier if alert.damps_until)
        return cls(sighting, earlier, next((end for end in ends if end > tx.now), None))

    @property
    def start_damping(self) -> bool:
        return self.damped_until is None and len(self.earlier) + 1 >= MOST_FLIPS

    @property
    def are_damped(self) -> bool:
        """Only a return to what an alert has shown is. Anything new still gets through."""
        shown = {noise.gist(line) for alert in self.earlier for line in alert.evidence.split("\n")}
        return bool(self.damped_until) and noise.gist(evidence_line(self.sighting)) in shown


def _differs_by_footer(tx: Transaction, item: StoredItem, sighting: Sighting) -> bool:
    """As the copy that came through a mailing list does."""
    shorter, longer = sorted((items.text_of(tx, item).split(), sighting.text.split()), key=len)
    return not sighting.changed and longer[: len(shorter)] == shorter
