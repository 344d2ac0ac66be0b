"""Taking a meeting out of the calendar once its organiser has called it off by mail."""

from typing import ClassVar

from bot.actions.calendar import accounts, times
from bot.actions.calendar.plans import CancelEvent
from bot.actions.context import ActionContext
from bot.actions.mail import original
from bot.actions.plan import Request
from bot.sources.writing.calendars import ical_reading
from bot.sources.writing.calendars.protocol import Entry, certainly_not_done
from bot.sources.writing.connection import NotDone
from bot.text.addresses import address_of
from bot.text.i18n import N_, _
from storage.stores.sources import Source


class RemoveEvent(CancelEvent):
    verb: ClassVar = N_("Remove")
    heading: ClassVar = N_("Remove a cancelled event, not yet done")
    to_do: ClassVar = N_("Remove {event}")
    done: ClassVar = N_("Removed {event}.")


class FollowCancellation(Request):
    """`item_id` is the mail."""

    async def prepare(self, context: ActionContext) -> RemoveEvent:
        mail, zone = await original.fetch(context, self.item_id or 0), context.user.zone
        if not (data := mail.headers.cancellation):
            raise NotDone(N_("That mail cancels no event."))
        with certainly_not_done():
            off = await mail.account.poll.parser.run(
                ical_reading.cancellation, data, zone, size=len(data)
            )
        source, copy = await _copy_of(context, off)
        organizer, sender = copy.details.organizer, address_of(mail.headers.author)
        if copy.is_own or organizer != off.organizer:
            raise NotDone(
                N_("Your calendar has it with another organiser, so the mail may be forged.")
            )
        if (copy.sequence or 0) > off.sequence:
            raise NotDone(N_("Your calendar has a later version than the one that was cancelled."))
        if copy.server_tells and organizer not in copy.unreached:
            raise NotDone(
                N_("Its server would take that for a reply: please use your calendar app.")
            )
        warning = _("The mail is from {sender}, and not from the organiser.", sender=sender)
        return RemoveEvent(
            source_id=source.id,
            item_id=self.item_id,
            account=source.name,
            entry=copy,
            after=copy.details,
            when=times.in_words(copy.details.times, zone),
            warnings=[warning] if sender != organizer else [],
        )


async def _copy_of(context: ActionContext, off: ical_reading.Cancellation) -> tuple[Source, Entry]:
    for source in await accounts.writable_sources(context):
        calendar = await accounts.writer(context, source.id)
        with certainly_not_done():
            copy = await calendar.find(off.uid, None)
            if copy and off.recurrence_id != copy.recurrence_id:
                copy = await calendar.read(
                    copy.model_copy(update={"recurrence_id": off.recurrence_id})
                )
        if copy:
            return source, copy
    raise NotDone(N_("It is not in a calendar that I may change."))
