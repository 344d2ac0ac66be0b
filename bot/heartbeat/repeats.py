"""Knowing a finding that the user has heard of: by another route, or as an item flips back.

Two copies with the same id and time are one item even if a mailing list has added its footer and
subject tag to one of them.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.heartbeat.news_items import NewsItem
from bot.sources.digest import TWIN
from bot.sources.readers.mail_facts import Invitation, Offer
from bot.text import noise
from storage.stores import alerts, events, mails
from storage.stores.alerts import Alert
from storage.stores.memory import items
from storage.stores.memory.items import StoredItem
from storage.transaction import Transaction

SAME_INVITATION, SAME_UPDATE = timedelta(days=3), timedelta(minutes=10)
MOST_FLIPS = 3
DAMPING = timedelta(days=1)
SAME_MOMENT = timedelta(hours=1)
"""A route that brings no date stamps an item as it arrives."""


def digest(news_item: NewsItem) -> str:
    """A hash of all that the item says, less its spacing, counters and time stamps."""
    lines = [news_item.author, news_item.title, *map(noise.gist, news_item.text.splitlines())]
    return hashlib.sha256(" ".join(" ".join(lines).split()).encode()).hexdigest()[:32]


def alert_by_other_route(tx: Transaction, user_id: int, news_item: NewsItem) -> Alert | None:
    """Neither the same words nor the same id is enough: a nightly job repeats both."""
    words, at = digest(news_item), news_item.timestamp
    near = at - SAME_MOMENT, at + SAME_MOMENT
    for alert, cited_words, item in alerts.on_similar(tx, user_id, words, news_item.thread, near):
        if item.id == news_item.item_id or item.author != news_item.author:
            continue
        same_id = item.ref.partition(TWIN)[0] == news_item.ref.partition(TWIN)[0]
        same_time = item.timestamp == at
        if cited_words == words and (same_time or item.source_id != news_item.source_id):
            return alert
        if same_id and same_time and _differs_by_footer(tx, item, news_item):
            return alert
    return _alert_on_same_meeting(tx, user_id, news_item)


def _alert_on_same_meeting(tx: Transaction, user_id: int, news_item: NewsItem) -> Alert | None:
    """An invitation comes as a mail, and as an event that the server puts in the calendar."""
    mail = mails.get(tx, user_id, news_item.item_id)
    if news_item.source_kind == "calendar":
        keys = {event.key for event in events.of_item(tx, news_item.item_id)}
    elif mail and mail.invitation and mail.offer == Offer.INVITATION:
        keys = {Invitation.parse(mail.invitation).key}
    else:
        return None
    recent = mails.invitations(tx, user_id, tx.now - SAME_INVITATION)
    inviting = [one.item_id for one in recent if Invitation.parse(one.invitation).key in keys]
    if mail:
        others, is_update = (
            [one.item_id for one in events.copies_of(tx, user_id, *keys)],
            len(inviting) > 1,
        )
    else:
        is_update = news_item.changed
        others = sorted(inviting)[1:] if is_update else inviting
    # An update is news of its own, unless the other route has only just told of one.
    since = tx.now - (SAME_UPDATE if is_update else SAME_INVITATION)
    told = (alerts.on_item(tx, user_id, item_id, since) for item_id in others)
    return next((alert for cited in told for alert, words in cited if words), None)


@dataclass(frozen=True)
class Changes:
    """The last day's alerts on an item that has changed again."""

    news_item: NewsItem
    earlier: Sequence[Alert]
    shown: frozenset[str | None]
    """The digests of what those showed."""

    damped_until: datetime | None

    @classmethod
    def of(cls, tx: Transaction, user_id: int, news_item: NewsItem) -> "Changes":
        cited = alerts.on_item(tx, user_id, news_item.item_id, tx.now - DAMPING)
        earlier, shown = [alert for alert, _ in cited], frozenset(words for _, words in cited)
        ends = (alert.damps_until for alert in earlier if alert.damps_until)
        return cls(news_item, earlier, shown, next((end for end in ends if end > tx.now), None))

    @property
    def start_damping(self) -> bool:
        return self.damped_until is None and len(self.earlier) + 1 >= MOST_FLIPS

    @property
    def are_damped(self) -> bool:
        """Only a return to what an alert has shown is. Anything new still gets through."""
        return bool(self.damped_until) and digest(self.news_item) in self.shown


def _differs_by_footer(tx: Transaction, item: StoredItem, news_item: NewsItem) -> bool:
    """As the copy that came through a mailing list does."""
    shorter, longer = sorted((items.text_of(tx, item).split(), news_item.text.split()), key=len)
    return not news_item.changed and longer[: len(shorter)] == shorter
