"""The invitation in a mail, provided that nothing known has overtaken it."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta
from zoneinfo import ZoneInfo

from bot.actions import abilities
from bot.actions.context import ActionContext
from bot.actions.mail import original
from bot.actions.mail.original import Original
from bot.memory.ingest import lookup
from bot.sources.readers.base import Origin
from bot.sources.readers.calendar import CalendarItem, read_calendar
from bot.sources.readers.calendar_text import mended
from bot.sources.readers.mail import parse_message
from bot.sources.readers.mime import content
from bot.sources.writing.calendars import ical_reading
from bot.sources.writing.calendars.protocol import Entry, WasCancelled, certainly_not_done
from bot.sources.writing.connection import NotDone, Outdated
from bot.text.addresses import address_of
from bot.text.i18n import N_
from storage.stores import events, mails, own_addresses, sources
from storage.stores.mails import GONE
from storage.stores.memory import items
from storage.transaction import Transaction

OUTDATED = N_("That invitation is out of date: its organiser has changed the meeting since.")
MOST_REVISIONS = 10
HEADING = re.compile(r"^(Invitation|Cancellation)$", re.MULTILINE)
"""How the text of a mail introduces its calendar part."""


@dataclass(frozen=True)
class Invitation:
    mail: Original
    entry: Entry
    rules: str

    @property
    def sender(self) -> str:
        return address_of(self.mail.headers.author)


async def fetch(context: ActionContext, item_id: int, day: date | None) -> Invitation:
    """With a day, the invitation to that occurrence of a series."""
    db, user, mail = context.db, context.user, await original.fetch(context, item_id)
    if not (data := mail.headers.invitation):
        raise NotDone(N_("That mail holds no invitation, or only the cancellation of one."))
    own, parser = await db.read(own_addresses.of_user, user.id), mail.account.poll.parser
    with certainly_not_done():
        entry, rules = await parser.run(_read, data, user.zone, own, day, size=len(data))
    if entry is None:
        raise NotDone(N_("It has no occurrence on {day}.", day=day)) if day else WasCancelled
    if not entry.recurrence_id and await db.read(_known_sequence, user.id, entry.uid) > (
        entry.sequence or 0
    ):
        raise Outdated(OUTDATED)
    people = {address_of(mail.headers.author), entry.details.organizer}
    for other in await db.read(_revisions, user.id, item_id, people):
        try:
            revision = (await original.fetch(context, other)).data
        except NotDone:
            continue  # It is gone from its server, or is in an account that I may only read.
        with certainly_not_done():
            await parser.run(_check_against, revision, entry, user.zone, size=len(revision))
    return Invitation(mail, entry, rules)


def _known_sequence(tx: Transaction, user_id: int, uid: str) -> int:
    """The highest in any calendar, also in one that is only read."""
    found = [0]
    for source in sources.of_user(tx, user_id):
        item = lookup(tx, user_id, abilities.CALENDAR, source.source_id, uid)
        if item and (series := events.series(tx, item.id)):
            main = series.rules.partition("END:VEVENT")[0]
            found += map(int, re.findall(r"^SEQUENCE:(\d+)", main, re.MULTILINE))
    return max(found)


def _revisions(tx: Transaction, user_id: int, item_id: int, people: Collection[str]) -> list[int]:
    """Other mails from the sender or the organiser that may be about the same meeting."""
    if (mail := mails.get(tx, user_id, item_id)) is None:
        return []
    uid, margin = mail.invitation.partition("@")[0], timedelta(days=1)
    recent = mails.newest_first(tx, user_id, mail.dated - margin, tx.now + margin)
    threads = dict.fromkeys(
        thread for thread, (author, *_) in recent if address_of(author) in people
    )
    found = [
        other.item_id
        for thread in threads
        for other, item in mails.in_thread(tx, user_id, thread)
        if other.item_id != item_id
        and other.folder != GONE
        and address_of(item.author) in people
        # The record of a cancellation, or of an invitation to whole days, names no event.
        and (not other.invitation or other.invitation.startswith(uid))
        and HEADING.search(items.text_of(tx, item))
    ]
    return sorted(found, reverse=True)[:MOST_REVISIONS]


def _read(
    data: bytes, zone: ZoneInfo, own: Collection[str], day: date | None
) -> tuple[Entry | None, str]:
    found = (one for one in read_calendar(data, Origin("", "")) if isinstance(one, CalendarItem))
    return ical_reading.describe(mended(data), zone, own, day, None), next(
        (one.rules for one in found), ""
    )


def _check_against(mail: bytes, entry: Entry, zone: ZoneInfo) -> None:
    for part in parse_message(mail).walk():
        if part.get_content_type() in ("text/calendar", "application/ics"):
            method, sequence = ical_reading.revision_of(mended(content(part)), entry, zone)
            if method == "CANCEL" and sequence >= (entry.sequence or 0):
                raise WasCancelled
            if method == "REQUEST" and sequence > (entry.sequence or 0):
                raise Outdated(OUTDATED)
