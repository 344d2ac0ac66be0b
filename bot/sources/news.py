"""Remembering an item, and leaving the heartbeat word of what is new in it."""

from collections import Counter
from datetime import timedelta

from bot.memory.ingest import Remembered, remember
from bot.memory.item import Item
from bot.text import noise
from storage.stores import evidence
from storage.stores.evidence import Evidence
from storage.stores.memory import items
from storage.transaction import Transaction

SETTLING = timedelta(minutes=1)
LONGEST_SETTLING = timedelta(minutes=15)
"""A file that never stops changing is still heard of."""


def take_in(
    tx: Transaction, user_id: int, item: Item, *, news: bool, settles: bool = False
) -> Remembered:
    """With `settles`, the news waits until the item has been left alone for a minute."""
    stored = remember(tx, user_id, item)
    if not news or stored.status == "unchanged":
        return stored

    waiting = evidence.unsettled(tx, user_id, stored.item_id)
    previous = stored.previous_text if stored.status == "changed" else None
    baseline = waiting.baseline if waiting else previous
    text = stored.text if baseline is None else added_lines(baseline, stored.text)
    if stored.text == previous and (retitled := items.get(tx, user_id, stored.item_id)):
        text = f"{retitled.title}\n{text}".strip()
    ready_at = tx.now + SETTLING if settles else tx.now
    if waiting and not text:
        tx.delete(waiting)
    elif waiting:
        waiting.text = text
        waiting.ready_at = min(ready_at, waiting.created_at + LONGEST_SETTLING)
        tx.announce(evidence.TOPIC)
    elif text:
        row = Evidence(
            user_id=user_id,
            item_id=stored.item_id,
            text=text,
            baseline=baseline,
            created_at=tx.now,
            ready_at=ready_at,
            bulk=item.bulk,
        )
        evidence.add(tx, row)
    return stored


def added_lines(before: str, after: str) -> str:
    """The lines of `after` that say something that `before` did not, wherever they stand."""
    said = Counter(map(noise.gist, before.splitlines()))
    added = []
    for line in after.splitlines():
        gist = noise.gist(line)
        if said[gist] > 0:
            said[gist] -= 1
        elif gist:
            added.append(line.strip())
    return "\n".join(added)
