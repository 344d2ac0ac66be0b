"""Archiving, moving and marking mail. None of it reaches anyone, and all of it can be undone."""

from typing import ClassVar

from pydantic import BaseModel

from bot.actions import previews
from bot.actions.context import ActionContext, writable_source_of
from bot.actions.mail.original import locate
from bot.actions.plan import NeverHappened, Outcome, Plan
from bot.sources.threads import in_thread
from bot.sources.writing.connection import Attempt, NotDone
from bot.sources.writing.mail_account import MailAccount
from bot.sources.writing.mailbox import ARCHIVE, Found, WritableMailbox
from bot.text.deferred import translated
from bot.text.i18n import N_, _, ngettext
from bot.text.markdown import shorten
from storage.stores.memory.items import StoredItem
from storage.stores.users import User
from storage.transaction import Transaction


class Filing(BaseModel, frozen=True):
    """What is to become of one mail: it moves, or else it is marked."""

    item_id: int
    about: str
    folder: str = ""
    seen: bool = True
    leaving: str = "INBOX"
    """On Gmail, the label that it loses."""


class FileMail(Plan):
    verb: ClassVar = N_("Do it")

    filings: list[Filing]
    undoes: bool = False

    @classmethod
    def of(
        cls,
        tx: Transaction,
        user: User,
        mails: list[StoredItem],
        folder: str = "",
        seen: bool = True,
    ) -> "FileMail":
        source_id, *others = {writable_source_of(tx, user, mail.id).id for mail in mails}
        if others:
            raise NotDone(N_("Those mails are in several accounts: take one account at a time."))
        filings = [
            Filing(item_id=mail.id, about=_about(mail), folder=folder, seen=seen) for mail in mails
        ]
        return cls(source_id=source_id, item_id=mails[0].id, filings=filings)

    @property
    def reaches_others(self) -> bool:
        return False

    @property
    def settles(self) -> list[int]:
        return [one.item_id for one in self.filings if one.folder and not self.undoes]

    def topics(self) -> frozenset[str]:
        return frozenset(f"{one.item_id}:{bool(one.folder)}" for one in self.filings)

    def summary(self, user: User) -> str:
        return self._words(done=False)

    def preview(self, tx: Transaction, user: User) -> str:
        listing = (f"- {previews.text(one.about)}" for one in self.filings if len(self.filings) > 1)
        question = _("{action}?", action=previews.text(self.summary(user)))
        return "\n".join([question, *listing])

    def deed(self) -> str:
        folder = self.filings[0].folder
        deed = "archive mail" if folder == ARCHIVE else "move mail" if folder else "mark mail"
        return f"{deed} back" if self.undoes else deed

    async def perform(self, context: ActionContext, attempt: Attempt) -> Outcome:
        async with MailAccount(await context.connect(self.source_id)).mailbox() as mailbox:
            pending = await self._pending(context, mailbox)
            if not pending:
                return Outcome(_("There was nothing to change."))
            await attempt()
            undoing = []
            for filing, found, target in pending:
                try:
                    undoing.append(await in_thread(_apply, mailbox, filing, found, target))
                except NotDone as error:
                    if not undoing:
                        raise
                    text = _(
                        "I got through {done} of {total}. {cause}",
                        done=len(undoing),
                        total=len(pending),
                        cause=translated(error),
                    )
                    return Outcome(text, self._undo(undoing))
        return Outcome(_("{outcome}.", outcome=self._words(done=True)), self._undo(undoing))

    async def check(self, context: ActionContext) -> Outcome | None:
        async with MailAccount(await context.connect(self.source_id)).mailbox() as mailbox:
            pending = await self._pending(context, mailbox)
        if len(pending) == len(self.filings):
            raise NeverHappened
        return None if pending else Outcome(_("{outcome}.", outcome=self._words(done=True)))

    def how_to_check(self) -> str:
        return _("It was interrupted, perhaps halfway.")

    async def _pending(
        self, context: ActionContext, mailbox: WritableMailbox
    ) -> list[tuple[Filing, Found, str]]:
        """Those that are not yet as they should be, each with the mailbox that it goes to."""
        pending = []
        for filing in self.filings:
            target = filing.folder and await in_thread(mailbox.destination, filing.folder)
            found = await locate(context, mailbox, filing.item_id)
            is_seen = "seen" in (found.envelope.state.flags if found.envelope.state else "")
            is_there = target and mailbox.is_in(found, target) and filing.leaving == "INBOX"
            if not (is_there if target else is_seen == filing.seen):
                pending.append((filing, found, target))
        return pending

    def _undo(self, undoing: list[Filing]) -> "FileMail | None":
        undo = self.model_copy(update={"filings": undoing, "undoes": True})
        return None if self.undoes else undo

    def _words(self, *, done: bool) -> str:
        first = self.filings[0]
        mails, folder = first.about, shorten(first.folder, 80)
        if len(self.filings) > 1:
            mails = ngettext("{count} mail", "{count} mails", len(self.filings))
        if not first.folder and first.seen:
            to_do, did = N_("Mark {mails} as read"), N_("Marked {mails} as read")
        elif not first.folder:
            to_do, did = N_("Mark {mails} as unread"), N_("Marked {mails} as unread")
        elif self.undoes:
            to_do, did = N_("Move {mails} back"), N_("Moved {mails} back")
        elif first.folder == ARCHIVE:
            to_do, did = N_("Archive {mails}"), N_("Archived {mails}")
        else:
            to_do, did = N_("Move {mails} to “{folder}”"), N_("Moved {mails} to “{folder}”")
        return _(did if done else to_do, mails=mails, folder=folder)


def _apply(mailbox: WritableMailbox, filing: Filing, found: Found, target: str) -> Filing:
    """Gives what undoes it."""
    if not target:
        mailbox.set_flag(found, "Seen", on=filing.seen)
        return filing.model_copy(update={"seen": not filing.seen})
    mailbox.move(found, target, filing.leaving)
    leaving = target if mailbox.has_labels else "INBOX"
    return filing.model_copy(update={"folder": mailbox.origin_of(found), "leaving": leaving})


def _about(mail: StoredItem) -> str:
    return _(
        "“{subject}” from {sender}",
        subject=shorten(mail.title, 80),
        sender=shorten(mail.author, 80),
    )
