"""The mails that invite, cancel and answer (RFC 6047), for a calendar that sends none."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal
from zoneinfo import ZoneInfo

from bot.actions import abilities
from bot.actions.calendar import accounts, times
from bot.actions.context import ActionContext
from bot.actions.mail.message import Letter, Person, new_message_id, people, text_part
from bot.actions.mail.replying import MOST_RECIPIENTS, signed_as
from bot.actions.mail.sending import SendMail
from bot.actions.plan import Plan
from bot.sources.isolation.parser import Parser
from bot.sources.writing.calendars import ical
from bot.sources.writing.calendars.protocol import Entry
from bot.sources.writing.connection import NotDone, Outdated
from bot.sources.writing.mail_account import MailAccount
from bot.text.addresses import address_of
from bot.text.i18n import ENGLISH, N_, speaking
from storage.stores import own_addresses
from storage.stores.mails import EMAIL
from storage.stores.sources import Source

Method = Literal["REQUEST", "CANCEL", "REPLY"]


class SendNotice(SendMail):
    method: Method
    entry: Entry
    """As the recipients are to know it. For a reply, with the user's new answer."""

    calendar_id: int = 0
    """The source from which a REQUEST takes the event, with its repeats and exceptions."""

    def alternative(self) -> Plan | None:
        return None

    async def rehearse(self, context: ActionContext) -> None:
        """Raises if the server refuses the login or a recipient. It sends nothing."""
        letter, account = self.letter, await self._account(context)
        async with account.submission(letter.sender.address, letter.recipients, b""):
            pass

    async def _bytes(self, context: ActionContext) -> bytes:
        now = context.db.clock()
        part = text_part(await self._calendar_text(context), "calendar", method=self.method)
        return self.letter.as_bytes(now.astimezone(context.user.zone), [part], "alternative")

    async def _calendar_text(self, context: ActionContext) -> str:
        entry, now, parser = self.entry, context.db.clock(), Parser(context.user.id)
        if self.method == "REPLY":
            return await parser.run(
                ical.notice, entry, now, "REPLY", [entry.attendee], entry.answer
            )
        if self.method == "CANCEL":
            return await parser.run(ical.notice, entry, now, "CANCEL", self.letter.recipients, "")
        current = await (await accounts.writer(context, self.calendar_id)).read(entry)
        if current is None or not current.details.is_like(entry.details):
            raise Outdated(N_("The event has changed again, so this mail is out of date."))
        return await parser.run(ical.request, current, context.user.zone, now)


@dataclass(frozen=True)
class Sender:
    source: Source
    person: Person

    @property
    def address(self) -> str:
        return self.person.address

    @speaking(ENGLISH)
    def notice(
        self,
        method: Method,
        entry: Entry,
        to: list[str],
        heading: str,
        span: times.Span,
        zone: ZoneInfo,
        source: Source,
    ) -> SendNotice:
        """It is in English, since nobody knows what language its recipients read."""
        if len(to) > MOST_RECIPIENTS:
            raise NotDone(
                N_(
                    "I mail at most {most} people: please use your calendar app.",
                    most=MOST_RECIPIENTS,
                )
            )
        details, sender, when = entry.details, self.person, times.in_words(span, zone)
        subject = f"{heading}: {details.title[:200] or '(no title)'}"
        lines = [subject, when + (", and the rest of the series" if entry.is_series else "")]
        lines += [details.location, details.description] if method == "REQUEST" else []
        letter = Letter(
            message_id=new_message_id(sender),
            sender=sender,
            to=people(to),
            subject=subject,
            body="\n".join(filter(None, lines)),
        )
        return SendNotice(
            source_id=self.source.id,
            account=self.source.name,
            letter=letter,
            method=method,
            entry=entry,
            calendar_id=source.id,
        )


async def sender_for(context: ActionContext, address: str, *preferred: Source) -> Sender | None:
    """The account that writes from that address, or else any that can send.

    Without an address, with the account's own.
    """
    db, user_id = context.db, context.user.id
    rows = [row for row in await db.read(own_addresses.rows, user_id) if row.is_own]
    found = list[tuple[Source, str]]()
    for source in [*preferred, *await db.read(abilities.accounts, user_id, EMAIL)]:
        with suppress(NotDone):  # It is read-only.
            account = MailAccount(await context.connect(source.id))
            learnt = (row.address for row in rows if row.source_id == source.source_id)
            known = list(filter(None, [address_of(account.login), *learnt]))
            if account.can_send and address in known:
                found.insert(0, (source, address))
                break
            if account.can_send and (address or known):
                found.append((source, address or known[0]))
    if not found:
        return None
    source, address = found[0]
    return Sender(source, await db.read(signed_as, user_id, source, address))
