"""Answering an invitation. Either the calendar's server tells the organiser, or a mail does."""

from contextlib import suppress
from datetime import date
from typing import ClassVar, Literal

from bot.actions.calendar import accounts, invitations, notices, times
from bot.actions.calendar.accounts import WHICH, Scope
from bot.actions.calendar.invitations import OUTDATED, Invitation
from bot.actions.calendar.notices import SendNotice
from bot.actions.calendar.plans import EventPlan
from bot.actions.context import ActionContext
from bot.actions.plan import Outcome, Plan, Request
from bot.sources.writing.calendars.protocol import (
    Answer,
    CalendarWriter,
    Changed,
    Entry,
    Refused,
    certainly_not_done,
)
from bot.sources.writing.connection import Attempt, NotDone, Outdated
from bot.text.deferred import translated
from bot.text.i18n import N_, _
from storage.stores import mails
from storage.stores.sources import Source
from storage.stores.users import User

ANSWERS: dict[str, Answer] = {"yes": "ACCEPTED", "no": "DECLINED", "maybe": "TENTATIVE"}
WORDS = {"ACCEPTED": N_("Accepted"), "DECLINED": N_("Declined"), "TENTATIVE": N_("Tentative")}

Step = Literal["answer", "keep", "remove", "none"]
"""The calendar's copy gets the answer, is replaced by the mail's, goes, or stays as it is."""

NO_WAY = N_(
    "I cannot tell the organiser: this calendar sends no replies, and no mail account may send. "
    "Allow one to write, with an SMTP server, or answer in your calendar app."
)


class AnswerEvent(EventPlan):
    verb: ClassVar = N_("Send")
    heading: ClassVar = N_("Answer an invitation, not yet done")
    done: ClassVar = N_("Your calendar has your answer to {event}.")

    answer: Answer
    step: Step
    is_by_mail: bool
    """The invitation is in the mail `item_id`, whose occurrence on `day` may be meant."""

    day: date | None = None

    def summary(self, user: User) -> str:
        return _("Answer “{answer}” to {event}", answer=_(WORDS[self.answer]), event=self.what)

    def revises(self, earlier: Plan, is_sibling: bool) -> bool:
        """Also the mail of an earlier answer that failed, which would contradict this one."""
        if isinstance(earlier, SendNotice) and earlier.method == "REPLY":
            return earlier.entry.uid == self.entry.uid and (
                self.entry.recurrence_id in (None, earlier.entry.recurrence_id)
            )
        return super().revises(earlier, is_sibling)

    def more_fields(self) -> dict[str, str]:
        effects = {
            "keep": _("gets this version"),
            "remove": _("loses it"),
            "none": _("stays as it is"),
        }
        return {
            _("Your answer"): _(WORDS[self.answer]),
            _("Your calendar"): effects.get(self.step, ""),
        }

    async def write(self, context: ActionContext, calendar: CalendarWriter, entry: Entry) -> None:
        if self.step == "answer":
            await calendar.answer(entry, self.answer)
        elif self.step == "remove":
            await calendar.cancel(entry)
        else:
            invitation = (await self._invitation(context)).entry
            own = {"attendee": self.notices[0].entry.attendee}
            await calendar.keep(entry, invitation.model_copy(update=own), self.answer)

    def shows_in(self, entry: Entry | None) -> bool:
        if entry is None:
            # Outlook deletes what is declined.
            return self.step == "remove" or (self.answer == "DECLINED" and not self.notices)
        is_new = not self.entry.etag
        return is_new or (entry.answer == self.answer and entry.details.times == self.after.times)

    def sequels(self) -> list[Plan]:
        return [] if self.step == "none" else super().sequels()

    async def perform(self, context: ActionContext, attempt: Attempt) -> Outcome:
        if self.is_by_mail:
            await self._invitation(context)
        if self.step == "none":
            if self.entry.etag:
                calendar = await accounts.writer(context, self.source_id)
                if not self._is_as_previewed(await calendar.read(self.entry)):
                    raise Changed
            return await self.notices[0].perform(context, attempt)
        if not self.entry.etag:
            calendar = await accounts.writer(context, self.source_id)
            arrived = await calendar.find(self.entry.uid, None)
            if arrived and not await context.db.read(self._was_tried, context.user):
                raise Changed  # The calendar has got the invitation by itself meanwhile.
        try:
            return await super().perform(context, attempt)
        except Refused as refusal:
            if self.step == "answer":
                raise
            # The copy is only a courtesy, and the organiser still waits for the answer.
            return Outcome(
                _(
                    "I could not change your calendar. {cause} The mail comes next.",
                    cause=translated(refusal),
                )
            )

    async def check(self, context: ActionContext) -> Outcome | None:
        if self.step == "none":
            return await self.notices[0].check(context)
        return await super().check(context)

    def how_to_check(self) -> str:
        return self.notices[0].how_to_check() if self.step == "none" else super().how_to_check()

    async def tidy_up(self, context: ActionContext) -> None:
        if self.step == "none":
            await self.notices[0].tidy_up(context)
        else:
            await super().tidy_up(context)

    async def _invitation(self, context: ActionContext) -> Invitation:
        """Raises if it has been overtaken since the preview."""
        with certainly_not_done():
            invitation = await invitations.fetch(context, self.item_id or 0, self.day)
        is_shown = self.step == "keep" or not self.entry.etag  # Or else the calendar's copy was.
        if is_shown and invitation.entry.details != self.after:
            raise Changed
        return invitation


class AnswerInvitation(Request):
    """`item_id` is the event in a calendar, or the mail that invites to it."""

    answer: Answer
    occurrence: Scope

    async def prepare(self, context: ActionContext) -> AnswerEvent:
        item_id, invitation = self.item_id or 0, None
        day = self.occurrence if isinstance(self.occurrence, date) else None
        if await context.db.read(mails.get, context.user.id, item_id):
            invitation = await invitations.fetch(context, item_id, day)
            if invitation.entry.is_series and self.occurrence is None:
                raise NotDone(WHICH)
            step, source, entry = await self._route(context, invitation)
        else:
            step = "answer"
            source, entry = await accounts.event_of(context, item_id, self.occurrence)
        asked = invitation.entry if invitation and step != "answer" else entry
        if step == "answer" and entry.server_tells and entry.details.organizer in entry.unreached:
            # Its server is not to reply, or cannot. Some would all the same if the copy changed.
            step = "remove" if self.answer == "DECLINED" and not entry.recurrence_id else "none"
        self._check(asked, is_in_calendar=step == "answer")
        rules = invitation.rules if invitation else await times.rules_of(context, item_id)
        spans = await times.coming(context, asked, rules)
        if not (spans or asked.is_series):
            raise NotDone(N_("That event is over."))
        organizer = asked.details.organizer
        span, zone = spans[0] if spans else asked.details.times, context.user.zone
        replies = []
        if not (step == "answer" and entry.server_tells):
            received_by = [invitation.mail.account.source] if invitation else []
            if not (sender := await notices.sender_for(context, asked.attendee, *received_by)):
                raise NotDone(NO_WAY)
            own = asked.model_copy(update={"attendee": sender.address, "answer": self.answer})
            reply = sender.notice("REPLY", own, [organizer], WORDS[self.answer], span, zone, source)
            replies = [reply.model_copy(update={"item_id": item_id})]
            source = source if step != "none" or entry.etag else sender.source
        return AnswerEvent(
            source_id=source.id,
            item_id=item_id,
            account=source.name,
            entry=entry,
            after=asked.details,
            when=times.in_words(span, zone),
            concerned=[organizer],
            notices=replies,
            clashes=[] if self.answer == "DECLINED" else await times.clashes(context, entry, spans),
            warnings=self._warnings(invitation, asked, step),
            answer=self.answer,
            step=step,
            is_by_mail=invitation is not None,
            day=day,
        )

    async def _route(
        self, context: ActionContext, invitation: Invitation
    ) -> tuple[Step, Source, Entry]:
        """The calendar's copy is preferred, unless the mail has a later version."""
        asked = invitation.entry
        unkept: tuple[Step, Source, Entry] = "none", invitation.mail.account.source, asked
        for source in await accounts.writable_sources(context):
            calendar = await accounts.writer(context, source.id)
            with certainly_not_done():
                copy = await _copy_of(context, calendar, asked)
            if copy and _is_current(copy, asked):
                return "answer", source, copy
            if copy:
                return ("keep", source, copy) if calendar.can_keep(asked, copy) else unkept
        if self.answer != "DECLINED":
            with suppress(NotDone):  # There is no calendar to write to.
                source, place = await accounts.place_for(context, asked, "")
                calendar = await accounts.writer(context, source.id)
                is_whole = not asked.recurrence_id or not isinstance(self.occurrence, date)
                if is_whole and calendar.can_keep(asked, None) and not await calendar.read(place):
                    return "keep", source, place
        return unkept

    def _check(self, asked: Entry, *, is_in_calendar: bool) -> None:
        if asked.is_own:
            raise NotDone(N_("It names no organiser but you, so there is nobody to answer."))
        if is_in_calendar and not asked.attendee:
            raise NotDone(N_("None of your addresses is invited to it: /addresses can add one."))
        if is_in_calendar and asked.server_tells and asked.answer == self.answer:
            raise NotDone(N_("Your calendar has that answer already, so I sent nothing."))

    def _warnings(self, invitation: Invitation | None, asked: Entry, step: Step) -> list[str]:
        found, organizer = [], asked.details.organizer
        if invitation and invitation.sender != organizer:
            found.append(
                _(
                    "The organiser differs from the sender: the mail is from {sender}, and your "
                    "answer goes to {organiser}.",
                    sender=invitation.sender,
                    organiser=organizer,
                )
            )
        if asked.is_series and asked.answer not in ("", "NEEDS-ACTION"):
            found.append(_("It may replace the answers that you gave to single occurrences."))
        if step == "answer" and asked.answer == self.answer:
            found.append(
                _("Your calendar has this answer already, so it may have been sent before.")
            )
        return found


async def _copy_of(context: ActionContext, calendar: CalendarWriter, asked: Entry) -> Entry | None:
    if asked.recurrence_id is None:
        return await calendar.find(asked.uid, None)
    for when in (asked.details.start, asked.recurrence_id):
        copy = await calendar.find(asked.uid, times.day_of(when, context.user.zone))
        if copy and copy.recurrence_id == asked.recurrence_id:
            return copy
    if await calendar.find(asked.uid, None):
        raise NotDone(N_("Your calendar has that occurrence on another day, or not at all."))
    return None


def _is_current(copy: Entry, asked: Entry) -> bool:
    """False if the mail has a later version. Raises if it has an earlier one, or a forged one."""
    if copy.details.organizer != asked.details.organizer:
        raise NotDone(
            N_("Your calendar has that event with another organiser, so it may be forged.")
        )
    if copy.sequence is None:  # Microsoft keeps its copy up to date, but shows no version.
        is_outdated = copy.details.times != asked.details.times
    else:
        is_outdated = copy.sequence > (asked.sequence or 0)
    if is_outdated:
        raise Outdated(OUTDATED)
    return copy.sequence in (None, asked.sequence)
