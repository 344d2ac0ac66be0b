"""What a model needs to write a reply: the thread, the user's manner and their free time."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, time, timedelta

from bot.actions.context import source_of
from bot.actions.references import item_named
from bot.sources import availability, wording
from bot.sources.mail.threads import Thread, sent_to
from bot.sources.writing.connection import NotDone
from bot.text.fence import fenced
from bot.text.i18n import ENGLISH, speaking
from bot.text.size import cut
from storage.database import Database
from storage.stores import events
from storage.stores.history import HistoryRow, Kind
from storage.stores.memory import items
from storage.stores.users import User
from storage.transaction import Transaction

MAILS_SHOWN, MAIL_TOKENS, LAST_MAIL_TOKENS = 4, 200, 700
EXAMPLES, EXAMPLE_TOKENS = 2, 120
DAYS_AHEAD = 14
WORKING_HOURS = time(9), time(18)
RECENT_ROWS = 6
MENTIONS = {
    Kind.USER: re.compile(r"(?<!\w)((?:#|mail )\d{1,9})\b"),
    Kind.QUOTE: re.compile(r"^\\?(#\d{1,9})$", re.MULTILINE),
    Kind.ALERT: re.compile(r"^\\?(#\d{1,9})$", re.MULTILINE),
    Kind.PREVIEW: re.compile(r"\APreview \d+ about (\[mail \d+\])"),
}


async def for_turn(db: Database, user: User, rows: Sequence[HistoryRow]) -> str:
    reference = _at_hand(rows)
    return await db.read(_with_lead_in, user, reference) if reference else ""


def _at_hand(rows: Sequence[HistoryRow]) -> str | None:
    """The one mail that the conversation's last rows are about, as a reference."""
    for row in reversed(rows[-RECENT_ROWS:]):
        if row.kind in MENTIONS and (found := {*MENTIONS[row.kind].findall(row.text)}):
            return found.pop() if len(found) == 1 else None
        if row.kind in (Kind.QUOTE, Kind.ALERT):
            return None  # It is about something else, so an earlier alert is not meant.
    return None


def _with_lead_in(tx: Transaction, user: User, reference: str) -> str:
    with suppress(NotDone):
        item = item_named(tx, user.id, reference)
        source = source_of(tx, user.id, item.id)
        if source and source.may_write and (brief := for_reply(tx, user, item.id)):
            return (
                f"[If they want to answer {reference}, call mail_send with reply_to "
                f'"mail {item.id}". A revision keeps its recipients. Write as they do, in the '
                f"thread's language, and add no promise.]\n{brief}"
            )
    return ""


@speaking(ENGLISH)  # A model reads it.
def for_reply(tx: Transaction, user: User, item_id: int) -> str:
    thread = Thread.around(tx, user.id, item_id)
    if not (thread and (asked := thread.message(item_id))):
        return ""
    earlier = [one for one in thread.once_each() if one is not asked][1 - MAILS_SHOWN :]
    shown = [one for one in thread.messages if one in (*earlier, asked)]
    role = (
        "The mail to follow up with a short, friendly nudge"
        if asked.is_sent
        else "The mail to answer"
    )
    written = [
        f"{f'{role}, from' if one is asked else 'From'} "
        f"{'the user' if one.is_sent else one.item.author}, "
        f"{wording.moment(one.mail.dated, user.zone)}: {one.item.title}\n"
        + cut(items.text_of(tx, one.item), LAST_MAIL_TOKENS if one is asked else MAIL_TOKENS)
        for one in shown
    ]
    other = next(iter(asked.addressees), "") if asked.is_sent else asked.sender
    own = [m for m in sent_to(tx, user.id, other, asked.own) if m.id not in {s.id for s in shown}]
    examples = [_both_ends(items.text_of(tx, one.item)) for one in own[:EXAMPLES]]
    sections = {
        "The thread": "\n\n".join(written),
        "How the user has written to this person before": "\n---\n".join(examples),
    }
    parts = [f"[{title}:]\n{fenced(text)}" for title, text in sections.items() if text]
    return "\n".join([*parts, _free_time(tx, user)])


def _both_ends(text: str) -> str:
    """The greeting and the sign-off say most about a person's manner."""
    half = 2 * EXAMPLE_TOKENS
    return text if len(text) <= 2 * half else f"{text[:half]} […] {text[-half:]}"


def _free_time(tx: Transaction, user: User) -> str:
    if not events.has_any(tx, user.id):
        return "[Their calendar is not known, so do not say that they are free.]"
    on = events.between(tx, user.id, tx.now, tx.now + timedelta(days=DAYS_AHEAD + 1))
    today, lines = tx.now.astimezone(user.zone).date(), []
    for day in (today + timedelta(days=number) for number in range(DAYS_AHEAD)):
        start, end = (datetime.combine(day, hour, user.zone) for hour in WORKING_HOURS)
        if day.weekday() < 5 and end > tx.now:
            slots = availability.free_slots(on, max(start, tx.now), end)
            lines.append(wording.free_on(day, slots, user.zone))
    return "\n".join([f"[Their free time on working days, in {user.zone.key}:]", *lines])
