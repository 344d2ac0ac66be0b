"""Sending a mail, or saving it as a draft."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from bot.actions import previews
from bot.actions.context import ActionContext
from bot.actions.mail import original
from bot.actions.mail.message import Letter, as_body, attached_part, new_message_id
from bot.actions.plan import NeverHappened, Outcome, Plan
from bot.sources.contract import SourceError
from bot.sources.readers.mail_facts import bare_subject
from bot.sources.threads import in_thread
from bot.sources.writing.connection import Attempt, NotDone, allow_command
from bot.sources.writing.mail_account import MailAccount
from bot.sources.writing.mailbox import MailLocator, WritableMailbox
from bot.text.folder import FolderError, confine
from bot.text.i18n import N_, _
from bot.text.markdown import shorten
from storage.stores.users import User
from storage.transaction import Transaction

LOOKS_IN_SENT = (0, 2, 5)
"""The seconds before each look, since a server that files a copy takes a moment."""


class LetterPlan(Plan):
    account: str
    letter: Letter
    is_reply: bool = False
    forwarded: str = ""
    """Whose mail is attached, and how it begins."""

    warnings: list[str] = []

    @property
    def what(self) -> str:
        subject = shorten(self.letter.subject, 80) or _("(no subject)")
        return _(
            "“{subject}” to {people}",
            subject=subject,
            people=shorten(", ".join(self.letter.recipients), 200),
        )

    async def _account(self, context: ActionContext) -> MailAccount:
        return MailAccount(await context.connect(self.source_id))

    async def _bytes(self, context: ActionContext) -> bytes:
        enclosed = []
        for one in self.letter.attachments:
            if one.path:
                data = await asyncio.to_thread(read_file, context.folder, one.path, one.size)
            else:
                data = (await original.fetch(context, self.item_id or 0)).data
            enclosed.append(await asyncio.to_thread(attached_part, one, data))
        now = context.db.clock().astimezone(context.user.zone)
        return await asyncio.to_thread(self.letter.as_bytes, now, enclosed)


class SendMail(LetterPlan):
    verb: ClassVar = N_("Send")

    @property
    def reaches_others(self) -> bool:
        return True

    @property
    def settles(self) -> list[int]:
        return super().settles if self.is_reply else []

    def revises(self, earlier: Plan, is_sibling: bool) -> bool:
        if type(earlier) is not SendMail:
            return False
        old, new = earlier.letter, self.letter
        shares_people = bool({*map(str.lower, old.recipients)} & {*map(str.lower, new.recipients)})
        shares_subject = bare_subject(old.subject).lower() == bare_subject(new.subject).lower()
        if shares_people and shares_subject:
            return True
        if (earlier.item_id, earlier.is_reply) != (self.item_id, self.is_reply):
            return False
        if is_sibling:  # One turn may well write to two people, or twice to one.
            return bool(self.item_id) and shares_people
        return bool(self.item_id) or shares_people or (shares_subject and bool(new.subject))

    def summary(self, user: User) -> str:
        return _("Send {mail}", mail=self.what)

    def preview(self, tx: Transaction, user: User) -> str:
        letter = self.letter
        head = {
            _("Account"): self.account,
            _("From"): str(letter.sender),
            _("To"): ", ".join(map(str, letter.to)),
            _("Cc"): ", ".join(map(str, letter.cc)),
            _("Subject"): letter.subject or _("(no subject)"),
            _("Attached"): "; ".join(map(str, letter.attachments)),
            _("Forwarded whole"): self.forwarded,
        }
        title = _("Forward, not yet sent") if self.forwarded else _("New mail, not yet sent")
        if self.is_reply:
            title = _("Reply, not yet sent")
        addresses = (address.lower() for address in letter.recipients)
        warnings = [
            *previews.new_recipients(tx, user.id, addresses),
            *map(previews.warning, self.warnings),
        ]
        parts = previews.fields(title, head), previews.body(letter.body)
        return "\n\n".join([*parts, *warnings])

    def alternative(self) -> Plan | None:
        return SaveDraft(**dict(self))

    @property
    def editable_text(self) -> str | None:
        """A subclass words its own mail."""
        return self.letter.body if type(self) is SendMail else None

    def with_text(self, text: str) -> Plan:
        changes = {"body": as_body(text), "message_id": new_message_id(self.letter.sender)}
        return self.model_copy(update={"letter": self.letter.model_copy(update=changes)})

    async def perform(self, context: ActionContext, attempt: Attempt) -> Outcome:
        account, letter = await self._account(context), self.letter
        check_can_send(context.user, account)
        data = await self._bytes(context)
        async with account.submission(letter.sender.address, letter.recipients, data) as submit:
            await attempt()
            await submit()
        return Outcome(_("Sent {mail}.", mail=self.what))

    async def check(self, context: ActionContext) -> Outcome | None:
        account = await self._account(context)
        async with account.mailbox() as mailbox:
            is_filed = account.files_sent_mail or mailbox.files_sent_mail
            for seconds in LOOKS_IN_SENT if is_filed else LOOKS_IN_SENT[:1]:
                await asyncio.sleep(seconds)
                if await in_thread(_is_in, mailbox, "Sent", self.letter):
                    return Outcome(
                        _("Sent {mail}. The connection broke, but it is in Sent.", mail=self.what)
                    )
        return None

    def how_to_check(self) -> str:
        return _(
            "The connection ended before the mail server had confirmed it. I cannot find it in "
            "Sent, but that does not prove that it did not go."
        )

    async def tidy_up(self, context: ActionContext) -> None:
        try:
            account = await self._account(context)
            async with account.mailbox() as mailbox:
                if not (account.files_sent_mail or mailbox.files_sent_mail):
                    await in_thread(_keep_copy, mailbox, self.letter, await self._bytes(context))
                with suppress(NotDone):  # The reply in Sent says as much.
                    if self.is_reply and self.item_id:
                        answered = await original.locate(context, mailbox, self.item_id)
                        await in_thread(mailbox.set_flag, answered, "Answered")
        except SourceError as error:
            raise SourceError(
                N_("Its copy may be missing from Sent. {cause}", cause=error)
            ) from None


class SaveDraft(LetterPlan):
    verb: ClassVar = N_("Save draft")

    @property
    def reaches_others(self) -> bool:
        return False

    @property
    def settles(self) -> list[int]:
        return []

    def summary(self, user: User) -> str:
        return _("Save {mail} as a draft", mail=self.what)

    async def perform(self, context: ActionContext, attempt: Attempt) -> Outcome:
        data = await self._bytes(context)
        async with (await self._account(context)).mailbox() as mailbox:
            drafts = await in_thread(mailbox.special, "Drafts", create=True)
            await attempt()
            await in_thread(mailbox.append, str(drafts), data, "\\Draft \\Seen")
        return self._saved()

    async def check(self, context: ActionContext) -> Outcome:
        async with (await self._account(context)).mailbox() as mailbox:
            if await in_thread(_is_in, mailbox, "Drafts", self.letter):
                return self._saved()
        raise NeverHappened

    def _saved(self) -> Outcome:
        return Outcome(
            _("Saved {mail} in Drafts. It was not sent.", mail=self.what),
            DiscardDraft(**dict(self)),
        )


class DiscardDraft(SaveDraft):
    """The undoing of `SaveDraft`. Even our own draft is only moved to Trash."""

    def summary(self, user: User) -> str:
        return _("Move the draft {mail} to Trash", mail=self.what)

    async def perform(self, context: ActionContext, attempt: Attempt) -> Outcome:
        async with (await self._account(context)).mailbox() as mailbox:
            drafts = mailbox.special("Drafts")
            locator = MailLocator(self.letter.message_id, None)
            found = await in_thread(mailbox.find, locator, drafts) if drafts else None
            if found is None:
                raise NotDone(N_("That draft is no longer in Drafts as I saved it."))
            trash = await in_thread(mailbox.special, "Trash", create=True)
            await attempt()
            await in_thread(mailbox.move, found, str(trash))
        return Outcome(_("Moved the draft to Trash."))

    async def check(self, context: ActionContext) -> Outcome:
        async with (await self._account(context)).mailbox() as mailbox:
            if await in_thread(_is_in, mailbox, "Drafts", self.letter):
                raise NeverHappened
        return Outcome(_("Moved the draft to Trash."))


def check_can_send(user: User, account: MailAccount) -> None:
    if not account.can_send:
        command = allow_command(user, account.source, "--smtp", "HOST:PORT")
        raise NotDone(
            N_("I know no SMTP server for this account. Name one with: {command}", command=command)
        )


def read_file(folder: Path, path: str, most_bytes: int) -> bytes:
    """One byte more than the limit, if the file has it."""
    try:
        real = confine(folder.resolve(), path)
        if real.is_file():
            with real.open("rb") as file:
                return file.read(most_bytes + 1)
    except (FolderError, OSError):
        pass
    raise NotDone(
        N_(
            "A file to attach is not in your folder. One that was sent in the chat is kept only "
            "as text, and cannot be attached."
        )
    )


def _is_in(mailbox: WritableMailbox, role: str, letter: Letter) -> bool:
    folder = mailbox.special(role)
    return bool(folder and mailbox.find(MailLocator(letter.message_id, None), folder))


def _keep_copy(mailbox: WritableMailbox, letter: Letter, data: bytes) -> None:
    if not _is_in(mailbox, "Sent", letter):
        mailbox.append(str(mailbox.special("Sent", create=True)), data, "\\Seen")
