"""Leaving a mailing in one click (RFC 8058)."""

from typing import ClassVar

import httpx

from bot.actions import previews
from bot.actions.context import ActionContext
from bot.actions.mail import original
from bot.actions.plan import Outcome, Plan, Request
from bot.net.fetch import exchange
from bot.net.guard import NOT_PUBLIC, Refused
from bot.sources.contract import SourceError
from bot.sources.readers.base import MB
from bot.sources.writing.connection import Attempt, NotDone
from bot.text.i18n import N_, _
from bot.text.markdown import shorten
from storage.stores.users import User
from storage.transaction import Transaction

SECONDS = 30
FORM = {"content-type": "application/x-www-form-urlencoded"}
UNSIGNED = N_(
    "The sender has not signed this address, so it may be forged, and calling it may only confirm "
    "that you read their mail."
)


class AskToUnsubscribe(Request):
    async def prepare(self, context: ActionContext) -> "Unsubscribe":
        mail = await original.fetch(context, self.item_id or 0)
        if not mail.headers.unsubscribe:
            raise NotDone(N_("Its sender offers no way to unsubscribe in one click."))
        plan = Unsubscribe(
            source_id=mail.account.source.id,
            item_id=self.item_id,
            sender=mail.headers.author,
            url=mail.headers.unsubscribe,
            is_signed=mail.headers.signs_unsubscribe,
        )
        await plan.check_address(context)
        return plan


class Unsubscribe(Plan):
    verb: ClassVar = N_("Unsubscribe")

    sender: str
    url: str
    is_signed: bool

    @property
    def reaches_others(self) -> bool:
        return True

    def summary(self, user: User) -> str:
        return _("Unsubscribe from {sender}", sender=shorten(self.sender, 120))

    def preview(self, tx: Transaction, user: User) -> str:
        # Only the host, since a chat app would make a link of the rest.
        head = {
            _("From the mail of"): self.sender,
            _("By a request to"): httpx.URL(self.url).raw_host.decode(),
        }
        warnings = [] if self.is_signed else [previews.warning(_(UNSIGNED))]
        return "\n\n".join([previews.fields(_("Unsubscribe"), head), *warnings])

    async def check_address(self, context: ActionContext) -> None:
        try:
            url = httpx.URL(self.url)
            await context.guard.check(url.raw_host.decode(), url.port or 443)
        except Refused:
            raise NotDone(
                N_("I will not call its address for unsubscribing. {cause}", cause=NOT_PUBLIC)
            ) from None
        except (OSError, ValueError, httpx.InvalidURL):
            raise NotDone(N_("Its address for unsubscribing cannot be found.")) from None

    async def perform(self, context: ActionContext, attempt: Attempt) -> Outcome:
        await self.check_address(context)
        await attempt()
        body = b"List-Unsubscribe=One-Click"
        answer = await exchange(
            "POST", self.url, FORM, body, guard=context.guard, max_bytes=MB, seconds=SECONDS
        )
        if not 200 <= answer.status < 300:
            # After a redirect or a fault of its own, it may have done it all the same.
            error = NotDone if 400 <= answer.status < 500 else SourceError
            raise error(
                N_(
                    "The sender's server did not confirm it, but answered {status}.",
                    status=answer.status,
                )
            )
        return Outcome(_("Unsubscribed from {sender}.", sender=shorten(self.sender, 120)))

    def how_to_check(self) -> str:
        return _("The sender's server did not confirm it.")
