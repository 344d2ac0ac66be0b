"""Changing a calendar: one write, which holds only if the event is still as it was previewed.

Where the server tells nobody, the plan has mails. Each becomes an action of its own once the write
is known to have happened, so that it is sent once, and reported by itself.
"""

from contextlib import suppress
from typing import ClassVar

from bot.actions import previews
from bot.actions.calendar import accounts, remembering
from bot.actions.calendar.notices import SendNotice
from bot.actions.context import ActionContext
from bot.actions.plan import NeverHappened, Outcome, Plan
from bot.sources.contract import SourceError
from bot.sources.writing.calendars.protocol import CalendarWriter, Changed, Details, Entry, Refused
from bot.sources.writing.connection import Attempt
from bot.text.i18n import N_, _
from bot.text.markdown import shorten
from storage.stores import actions
from storage.stores.actions import State
from storage.stores.users import User
from storage.transaction import Transaction

NO_WAY = N_("Nobody will be told: this calendar sends no mail, and no mail account may send.")


class EventPlan(Plan):
    heading: ClassVar[str]
    to_do: ClassVar[str]
    done: ClassVar[str]
    """These three are marked with `N_`, and the last two have the placeholder `event`."""

    account: str
    entry: Entry
    """As it was previewed."""

    after: Details
    when: str
    was: str = ""
    """These two are the new time and the old, in words."""

    concerned: list[str] = []
    """Who should be told."""

    notices: list[SendNotice] = []
    clashes: list[str] = []
    warnings: list[str] = []

    async def write(self, context: ActionContext, calendar: CalendarWriter, entry: Entry) -> None:
        raise NotImplementedError

    def shows_in(self, entry: Entry | None) -> bool:
        """Whether the event, as it is now, has had this write."""
        raise NotImplementedError

    @property
    def what(self) -> str:
        title = shorten(self.after.title, 80) or _("(no title)")
        if self.entry.is_series:
            return _("the series “{title}”, {when}", title=title, when=self.when)
        return _("“{title}”, {when}", title=title, when=self.when)

    @property
    def told_by_server(self) -> list[str]:
        return self.concerned if self.entry.server_tells and not self.notices else []

    @property
    def reaches_others(self) -> bool:
        return bool(self.told_by_server or self.notices)

    def sequels(self) -> list[Plan]:
        return [*self.notices]

    def topics(self) -> frozenset[str]:
        return frozenset({f"{self.entry.uid} {self.entry.recurrence_id}"})

    def summary(self, user: User) -> str:
        return _(self.to_do, event=self.what)

    def preview(self, tx: Transaction, user: User) -> str:
        entry, old, new = self.entry, self.entry.details, self.after
        scope = _("this occurrence only") if entry.recurrence_id else ""
        head = {
            _("Account"): self.account,
            _("Calendar"): entry.calendar,
            _("Title"): _with_old(new.title or _("(no title)"), old.title or _("(no title)")),
            _("Was"): self.was,
            _("When"): self.when,
            _("Applies to"): _("the whole series") if entry.is_series else scope,
            _("Where"): _with_old(new.location, old.location),
            _("Organiser"): new.organizer if new.attendees or not entry.is_own else "",
            _("Attendees"): ", ".join(new.attendees),
            _("No longer invited"): ", ".join(a for a in old.attendees if a not in new.attendees),
            **self.more_fields(),
            _("Will be told"): self._who_is_told(),
        }
        warnings = [
            _("Clashes with {event}.", event=clash) for clash in self.clashes
        ] + self.warnings
        warnings += [_(NO_WAY)] if self.concerned and not self.reaches_others else []
        has_text = new.description.strip() or old.description.strip()
        return "\n\n".join(
            [
                previews.fields(_(self.heading), head),
                *([previews.body(new.description)] if has_text else []),
                *previews.new_recipients(tx, user.id, self.concerned * self.reaches_others),
                *map(previews.warning, warnings),
            ]
        )

    def more_fields(self) -> dict[str, str]:
        return {}

    async def perform(self, context: ActionContext, attempt: Attempt) -> Outcome:
        calendar = await accounts.writer(context, self.source_id)
        current = await calendar.read(self.entry)
        if not self._is_as_previewed(current):
            if self.shows_in(current) and await context.db.read(self._was_tried, context.user):
                return self.outcome(current)
            raise Changed
        for notice in self.notices:
            await notice.rehearse(context)
        await attempt()
        try:
            await self.write(context, calendar, current or self.entry)
        except Changed:
            # A request that was delivered twice is refused the second time.
            if self._is_as_previewed(current := await calendar.read(self.entry)):
                raise Refused(N_("The calendar's server does not allow this change.")) from None
            if not self.shows_in(current):
                raise
        with suppress(SourceError):
            return self.outcome(await calendar.read(self.entry))
        return self.outcome(None)

    async def check(self, context: ActionContext) -> Outcome | None:
        current = await (await accounts.writer(context, self.source_id)).read(self.entry)
        if self._is_as_previewed(current):
            raise NeverHappened
        return self.outcome(current) if self.shows_in(current) else None

    def how_to_check(self) -> str:
        words = _("The calendar's server did not confirm it: please look in your calendar.")
        return f"{words} {_('I have sent no mail about it.')}" if self.notices else words

    async def tidy_up(self, context: ActionContext) -> None:
        try:
            current = await (await accounts.writer(context, self.source_id)).read(self.entry)
            # If someone else has changed it since, that is news, and the next poll brings it.
            if current is None or current.details.reads_like(self.after):
                await remembering.take_in_quietly(context, self.source_id, self.entry, current)
        except SourceError as error:
            raise SourceError(
                N_("My agenda may show it only later. {cause}", cause=error)
            ) from None

    def outcome(self, current: Entry | None) -> Outcome:
        failed = [one for one in self.told_by_server if current and one in current.unreached]
        remarks = {
            N_("The calendar's server tells {people}."): [
                a for a in self.told_by_server if a not in failed
            ],
            N_("The calendar's server may not have reached {people}."): failed,
            N_("Next I send the mail to {people}."): [
                a for one in self.notices for a in one.letter.recipients
            ],
            N_("Nobody has told {people}."): [] if self.reaches_others else self.concerned,
        }
        told = (_(words, people=", ".join(people)) for words, people in remarks.items() if people)
        return Outcome(" ".join([_(self.done, event=self.what), *told]))

    def _who_is_told(self) -> str:
        ways = [
            _(
                "{people}, by the mail “{subject}” from {sender} ({account})",
                people=", ".join(one.letter.recipients),
                subject=one.letter.subject,
                sender=one.letter.sender.address,
                account=one.account,
            )
            for one in self.notices
        ]
        if self.told_by_server:
            ways.append(
                _("{people}, by the calendar's server", people=", ".join(self.told_by_server))
            )
        return "; ".join(ways) or _("nobody")

    def _is_as_previewed(self, current: Entry | None) -> bool:
        if current is None:
            return not self.entry.etag
        return (current.etag, current.server_tells) == (self.entry.etag, self.entry.server_tells)

    def _was_tried(self, tx: Transaction, user: User) -> bool:
        """Then the change that the calendar shows is our own, and its mails are still owed."""
        unsure = actions.in_state(tx, user.id, State.UNKNOWN)
        return any(one.content == self.dump() for one in unsure)


class CreateEvent(EventPlan):
    verb: ClassVar = N_("Create")
    heading: ClassVar = N_("New event, not yet done")
    to_do: ClassVar = N_("Create {event}")
    done: ClassVar = N_("Created {event}.")

    def topics(self) -> frozenset[str]:
        return frozenset({f"title:{self.after.title.casefold()}", f"when:{self.when}"})

    async def write(self, context: ActionContext, calendar: CalendarWriter, entry: Entry) -> None:
        await calendar.create(entry.model_copy(update={"details": self.after}))

    def shows_in(self, entry: Entry | None) -> bool:
        return entry is not None


class UpdateEvent(EventPlan):
    verb: ClassVar = N_("Change")
    heading: ClassVar = N_("Change an event, not yet done")
    to_do: ClassVar = N_("Change {event}")
    done: ClassVar = N_("Changed {event}.")

    async def write(self, context: ActionContext, calendar: CalendarWriter, entry: Entry) -> None:
        await calendar.update(entry, self.after)

    def shows_in(self, entry: Entry | None) -> bool:
        return entry is not None and entry.details.is_like(self.after)


class CancelEvent(EventPlan):
    verb: ClassVar = N_("Call off")
    heading: ClassVar = N_("Call off an event, not yet done")
    to_do: ClassVar = N_("Call off {event}")
    done: ClassVar = N_("Called off {event}.")
    refusal: ClassVar = N_("Keep it")

    async def write(self, context: ActionContext, calendar: CalendarWriter, entry: Entry) -> None:
        await calendar.cancel(entry)

    def shows_in(self, entry: Entry | None) -> bool:
        return entry is None

    def outcome(self, current: Entry | None) -> Outcome:
        return super().outcome(self.entry)  # Only the old event shows whom the server cannot reach.


def _with_old(new: str, old: str) -> str:
    if new == old:
        return new
    return _("{new} (was: {old})", new=new or _("(none)"), old=old or _("none"))
