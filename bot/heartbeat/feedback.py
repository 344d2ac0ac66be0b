"""Why an item gave no alert, and what the user can say about that and about needless alerts."""

import re
from collections.abc import Sequence
from datetime import timedelta
from itertools import islice

from bot.conversation.restating import REQUEST_WORDS, telling_words
from bot.heartbeat import examples
from bot.heartbeat.task_list import Tasks
from bot.memory.item import NOT_FROM_SOURCES
from bot.schedule.languages import plain
from bot.schedule.schedule import describe_moment
from bot.text.addresses import address_of
from bot.text.deferred import translated
from bot.text.i18n import _
from bot.text.markdown import shorten
from storage.stores import alerts, evidence, judgments, mails
from storage.stores.alerts import Alert
from storage.stores.heartbeats import Tick
from storage.stores.memory import browsing, items
from storage.stores.memory.items import StoredItem
from storage.stores.users import User
from storage.transaction import Transaction

RECENT = timedelta(days=7)
REPEATED = 2
MOST_SEARCHED = 500
ASKING = REQUEST_WORDS | telling_words("not why told")


def recent_items(tx: Transaction, user_id: int, words: str, most: int) -> list[StoredItem]:
    """The latest with the words in their sender, title or start. With none, those passed over."""
    wanted, recent = (
        _words(words) - ASKING,
        items.latest(tx, user_id, tx.now - RECENT, NOT_FROM_SOURCES),
    )
    if not wanted:
        was_news = evidence.news_since(tx, user_id, tx.now - RECENT)
        return list(
            islice((one for one in recent if one.id in was_news and not alerted(tx, one)), most)
        )
    starts = browsing.openings(tx, user_id, [item.id for item in recent[:MOST_SEARCHED]])

    def fits(item: StoredItem) -> bool:
        start = starts[item.id].content[:300] if item.id in starts else ""
        return wanted <= _words(f"{item.author} {item.title} {start}")

    return list(islice(filter(fits, recent), most))


def names_something(words: str) -> bool:
    return bool(_words(words) - ASKING)


def _words(text: str) -> set[str]:
    return telling_words(re.sub(r"[@.<>]", " ", plain(text)))


def alerted(tx: Transaction, item: StoredItem) -> Alert | None:
    return next(
        (alert for alert, _digest in alerts.on_item(tx, item.user_id, item.id, item.stored_at)),
        None,
    )


def why_not(tx: Transaction, user: User, tasks: Tasks, item: StoredItem) -> str:
    if alert := alerted(tx, item):
        if alert.release_at:
            return _(
                "Its alert is held until {when}.", when=describe_moment(alert.release_at, user.zone)
            )
        if alert.message is None:
            return _("It gave an alert, which was not sent, as the matter was over by then.")
        return _("It gave an alert, {when}.", when=describe_moment(alert.created_at, user.zone))
    if evidence.about(tx, user.id, item.id):
        return _("It is still waiting to be judged. /heartbeat shows any problem.")
    if (mail := mails.get(tx, user.id, item.id)) and mail.sent:
        return _("You sent it.")
    if (judged := judgments.get(tx, user.id, item.id)) and (judged.reason or judged.tick_id):
        tick = tx.get(Tick, judged.tick_id) if judged.tick_id else None
        tick = tick if tick and tick.user_id == user.id else None
        if tick and item.id in tick.cited:
            return _(
                "Triage took it up, but it only needed a note, or you had been told another way."
            )
        if judged.reason:
            return translated(judged.reason)
        if tick and tick.reason:
            return _(
                "The triage model read it, and raised no alert. In that check, it said: {reason}",
                reason=shorten(tick.reason, 400),
            )
        return _("The triage model read it, and raised no alert.")
    if item.id not in evidence.news_since(tx, user.id, tx.now - RECENT):
        return _(
            "It was not news: it came with a source's backlog, or you had already dealt with it."
        )
    if tasks.mutes(f"{item.author}\n{item.title}"):
        return _("You have asked to hear no more about it: see /tasks.")
    return _("No filter matched it, and there was no watch, or no triage model, to judge it.")


def missed(tx: Transaction, user: User, tasks: Tasks, item: StoredItem) -> str:
    """The user says that it should have given an alert. Gives our answer."""
    judgments.note_feedback(tx, user.id, [item.id], wanted=True, is_explicit=True)
    if address_of(item.author) in tasks.muted_addresses():
        return _(
            "Noted. But you have muted that sender, so remove that line in /tasks to hear more."
        )
    if not tasks.active("watch"):
        return _("Noted. But you have no watch for triage to go by, so add one with /watch.")
    return _("Noted: triage will take it as an example. If no task covers it, add one with /watch.")


def sender_to_mute(tx: Transaction, user_id: int, group: Sequence[Alert]) -> str | None:
    """This alert's sender, if their mail has several times been of no use, and never of any."""
    cited = (item for alert in group for item in alerts.items_of(tx, user_id, alert.id))
    if len(addresses := {address_of(item.author) for item in cited}) != 1:
        return None
    address = addresses.pop()
    theirs = [one for one in examples.load(tx, user_id) if examples.sender(one.author) == address]
    is_plain = address.replace("@", "").translate(str.maketrans("", "", ".-_+")).isalnum()
    return (
        address
        if is_plain and len(theirs) >= REPEATED and not any(one.wanted for one in theirs)
        else None
    )
