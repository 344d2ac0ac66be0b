"""From what someone asks for to the plan that creates, changes or calls off an event."""

from datetime import date, datetime
from typing import Any, Literal
from uuid import uuid4

from bot.actions.calendar import accounts, notices, times
from bot.actions.calendar.accounts import Scope
from bot.actions.calendar.notices import Method, SendNotice
from bot.actions.calendar.plans import CancelEvent, CreateEvent, EventPlan, UpdateEvent
from bot.actions.calendar.times import Span
from bot.actions.context import ActionContext
from bot.actions.mail.message import mailable, people
from bot.actions.plan import Request
from bot.sources.readers.base import one_line, tidy
from bot.sources.writing.calendars.protocol import Details, Entry
from bot.sources.writing.connection import NotDone
from bot.text.addresses import address_of
from bot.text.i18n import N_, _
from storage.stores import own_addresses
from storage.stores.sources import Source

PLANS: dict[str, type[EventPlan]] = {
    "create": CreateEvent,
    "change": UpdateEvent,
    "cancel": CancelEvent,
}
NOT_ORGANIZER = (
    "Only its organiser may change or cancel this meeting. The user can decline it, or write to "
    "the organiser to propose another time."
)
ONLY_THE_HOUR = (
    "Of a whole series I can change only the time of day: give the new start on a day on which it "
    "occurs. For other days, the user needs their calendar app."
)
EXCEPTIONS = N_("Occurrences that were moved or cancelled singly may be reset by the server.")
NOT_UNIFORM = (
    "Single occurrences of this series have their own guests or text, so one preview cannot show "
    "who would be told what. Take one occurrence at a time, or use the calendar app."
)
SINGLE_GUESTS = N_(
    "Guests of single occurrences may be told too, and new guests may see their text."
)
OTHERS = N_("The server may also send the new list of attendees to the others.")


class WriteEvent(Request):
    """A field that is None or empty stays as it is."""

    action: Literal["create", "change", "cancel"]
    occurrence: Scope = None
    title: str = ""
    start: str = ""
    end: str = ""
    all_day: bool = False
    location: str | None = None
    description: str | None = None
    attendees: list[str] = []
    uninvite: list[str] = []
    calendar: str = ""

    async def prepare(self, context: ActionContext) -> EventPlan:
        zone, own = context.user.zone, await context.db.read(own_addresses.of_user, context.user.id)
        source, entry = await self._entry(context, own)
        before = after = entry.details
        spans = await times.coming(context, entry, await times.rules_of(context, self.item_id))
        when = was = spans[0] if spans else before.times
        if self.action == "change":
            changes = self._words() | {"attendees": self._people(before.attendees, own)}
            if self.start or self.end or self.all_day:
                was, when = await self._move(context, source, entry)
                changes |= _moved(entry, was, when)
            after = Details.model_validate(dict(before) | changes)
            if after == before:
                raise NotDone("That would change nothing.")
            spans = _moved_spans(spans, was, when) if entry.is_series else [after.times]

        invited, dropped = self._concerned(before, after, own)
        is_inviting = not {*after.attendees} <= {*before.attendees}
        if entry.has_single_guests or (entry.has_single_words and is_inviting):
            raise NotDone(NOT_UNIFORM)
        mails, words = list[SendNotice](), times.in_words(when, zone)
        sends_mail = (invited or dropped) and not entry.server_tells
        if sends_mail and (sender := await notices.sender_for(context, after.organizer)):
            after = after.model_copy(update={"organizer": sender.address})
            heading = "Invitation" if self.action == "create" else "Updated invitation"
            groups: list[tuple[Method, str, list[str]]] = [
                ("REQUEST", heading, mailable(invited)),
                ("CANCEL", "Cancelled", mailable(dropped)),
            ]
            known = entry.model_copy(update={"details": after})
            mails = [
                sender.notice(m, known, to, head, when, zone, source)
                for m, head, to in groups
                if to
            ]
        is_moved = after.times != before.times
        unreached = ", ".join(one for one in dropped if one in entry.unreached)
        warnings = {
            _("The server may not reach {people}.", people=unreached): entry.server_tells
            and bool(unreached),
            _(EXCEPTIONS): entry.is_series and is_moved and source.kind != "caldav",
            _(SINGLE_GUESTS): entry.is_series and source.kind != "caldav",
            _(OTHERS): entry.server_tells and bool({*after.attendees} - {*invited, *dropped, *own}),
        }
        takes_time = is_moved or self.action == "create"
        return PLANS[self.action](
            source_id=source.id,
            item_id=self.item_id,
            account=source.name,
            entry=entry,
            after=after,
            when=words,
            was=times.in_words(was, zone) if is_moved else "",
            concerned=[*invited, *dropped],
            notices=[mail.model_copy(update={"item_id": self.item_id}) for mail in mails],
            clashes=await times.clashes(context, entry, spans) if takes_time else [],
            warnings=[text for text, applies in warnings.items() if applies],
        )

    async def _entry(self, context: ActionContext, own: frozenset[str]) -> tuple[Source, Entry]:
        if self.action != "create":
            source, entry = await accounts.event_of(context, self.item_id or 0, self.occurrence)
            if not entry.is_own:
                raise NotDone(NOT_ORGANIZER)
            return source, entry
        if "title" not in (words := self._words()):
            raise NotDone("Give its title.")
        start, end = self._span(context, None)
        details = Details(start=start, end=end, attendees=self._people([], own), **words)
        new = Entry(uid=str(uuid4()), details=details)
        return await accounts.place_for(context, new, self.calendar)

    def _words(self) -> dict[str, Any]:
        given = {
            "title": one_line(self.title) or None,
            "location": self.location and one_line(self.location),
            "description": self.description and tidy(self.description),
        }
        return {name: _printable(text) for name, text in given.items() if text is not None}

    def _people(self, invited: list[str], own: frozenset[str]) -> list[str]:
        leaving = {address_of(one) for one in self.uninvite}
        if not leaving <= {*invited}:
            raise NotDone(
                "Someone to uninvite is not invited: give the address that the event has."
            )
        joining = [one.address.lower() for one in people(self.attendees, [*invited, *own])]
        return [one for one in (*invited, *joining) if one not in leaving]

    def _span(self, context: ActionContext, old: Details | None) -> Span:
        zone, now = context.user.zone, context.db.clock()
        return times.wanted_span(self.start, self.end, self.all_day, old, zone, now)

    async def _move(
        self, context: ActionContext, source: Source, entry: Entry
    ) -> tuple[Span, Span]:
        """The old time and the new. For a series, those of the occurrence on the new day."""
        old = entry.details
        if not entry.is_series:
            return old.times, self._span(context, old)
        if not self.start or old.all_day or self.all_day:
            raise NotDone(ONLY_THE_HOUR)
        new = self._span(context, old)
        calendar = await accounts.writer(context, source.id)
        example = await calendar.find(entry.uid, times.day_of(new[0], context.user.zone))
        if not (example and (usual := example.recurrence_id)):
            raise NotDone(ONLY_THE_HOUR)
        return (usual, usual + (old.end - old.start)), new

    def _concerned(
        self, before: Details, after: Details, own: frozenset[str]
    ) -> tuple[list[str], list[str]]:
        """Who is to hear of the event as it will be, and who that it is off for them."""
        old, new = ([a for a in one.attendees if a not in own] for one in (before, after))
        if self.action == "cancel":
            return [], old
        is_news_to_all = self.action == "create" or not after.reads_like(before)
        return [a for a in new if is_news_to_all or a not in old], [a for a in old if a not in new]


def _moved(entry: Entry, was: Span, when: Span) -> dict[str, date]:
    start, end = when
    if entry.is_series:
        first = entry.details.start  # It has the offset of the series' own zone.
        start = first + (when[0] - was[0])
        if isinstance(first, datetime) and start.toordinal() != first.toordinal():
            raise NotDone(ONLY_THE_HOUR)
        end = start + (when[1] - when[0])
    return {"start": start, "end": end}


def _moved_spans(spans: list[Span], was: Span, when: Span) -> list[Span]:
    return [(start + (when[0] - was[0]), end + (when[1] - was[1])) for start, end in spans]


def _printable(text: str) -> str:
    """iCalendar has no way to write a control character."""
    return "".join(one for one in text if one in "\n\t" or " " <= one != "\x7f")
