"""When more news waits than one report or the budget can hold: which first, and how much of it."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import IntEnum
from itertools import accumulate

from bot.memory import entities
from bot.text.size import BYTES_PER_TOKEN, fair_share
from storage.stores import evidence
from storage.stores.evidence import Waiting
from storage.transaction import Transaction

NO_REPLY = re.compile(r"no.?reply|do.?not.?reply|newsletter", re.IGNORECASE)
MOST_FROM_ONE_SENDER = 10
"""More than this in one backlog is bulk, whoever sent it."""

SHARE_OF_BUDGET = 0.5
"""The rest is for the prompts' other parts, escalations, and news that is yet to come."""

TOGETHER = timedelta(minutes=1)
ENTRY_TOKENS = 60
SHORTEST_START_TOKENS = 100
CHARACTERS_LOADED = 2_000_000


class Sender(IntEnum):
    KNOWN = 0
    STRANGER = 1
    BULK = 2


def likeliest_first(tx: Transaction, user_id: int, ready_by: datetime) -> list[Waiting]:
    """News before second looks, then by sender, then the newest item. Its rows stay in order."""
    rows = evidence.waiting(tx, user_id, ready_by, ruled=True)
    senders = _senders(tx, user_id, rows)
    arrived = {row.item_id: row.created_at for row in sorted(rows, key=lambda r: r.created_at)}

    def rank(row: Waiting) -> tuple[bool, Sender, float, int]:
        sender = Sender.BULK if row.bulk else senders[row.author]
        return row.only_task is not None, sender, -arrived[row.item_id].timestamp(), -row.item_id

    return sorted(rows, key=rank)


def outside_floods(rows: Sequence[Waiting], flood: int) -> list[Waiting]:
    """The rows around which fewer than `flood` arrived, counting a minute either way."""
    times = sorted(row.created_at for row in rows)

    def company(at: datetime) -> int:
        return bisect_right(times, at + TOGETHER) - bisect_left(times, at - TOGETHER)

    return [row for row in rows if company(row.created_at) < flood]


def tokens_for_each(rows: Sequence[Waiting], affordable_tokens: float) -> float:
    """How much of an item to read so that all get a look. Infinite if the budget is not short."""
    sizes = [math.ceil(row.characters / BYTES_PER_TOKEN) for row in rows]
    allowance = affordable_tokens * SHARE_OF_BUDGET - ENTRY_TOKENS * len(rows)
    if sum(sizes) <= allowance:
        return math.inf
    return max(SHORTEST_START_TOKENS, fair_share(sizes, int(allowance)))


def loadable(rows: Sequence[Waiting]) -> list[int]:
    """The ids of the first rows whose texts may be in memory together, and of one at least."""
    before = accumulate((row.characters for row in rows), initial=0)
    return [row.id for row, size in zip(rows, before, strict=False) if size < CHARACTERS_LOADED]


def _senders(tx: Transaction, user_id: int, rows: Sequence[Waiting]) -> dict[str, Sender]:
    """By author. One is known whose address is in earlier mail, a note or the conversation."""
    items = Counter({row.item_id: row.author for row in rows}.values())
    # A header's last entity is its address, if it has one. A name beside it is too easily borrowed.
    ids = {author: named[-1].id for author in items if (named := entities.in_header(author))}
    known = evidence.named_elsewhere(tx, user_id, set(ids.values()))

    def kind(author: str) -> Sender:
        if NO_REPLY.search(author) or items[author] > MOST_FROM_ONE_SENDER:
            return Sender.BULK
        return Sender.KNOWN if ids.get(author) in known else Sender.STRANGER

    return {author: kind(author) for author in items}
