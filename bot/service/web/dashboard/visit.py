"""What a page has to work with, once we know who is asking."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial

from starlette.responses import RedirectResponse, Response

from bot.chat.commands.invocation import number
from bot.service.app import App
from bot.service.web.dashboard.forms import Refusal, csrf_token
from bot.service.web.dashboard.notices import Notice, seal
from bot.service.web.dashboard.paging import PAGE_SIZE, Paging
from bot.service.web.dashboard.rendering import ROOT, moment, render_page
from channels.protocol import Health
from storage.stores import signins
from storage.stores.users import User
from storage.transaction import Transaction

ChannelHealth = Callable[[], Mapping[str, Health]]


@dataclass(frozen=True)
class Visit:
    app: App
    channel_health: ChannelHealth
    user: User
    secret: str
    fields: Mapping[str, str]
    """The posted form, or else the query."""

    is_posted: bool = False
    notice: Notice | None = None
    form_digest: str = ""
    """Names the posted form, so that a repeat of it gets the same notice."""

    @property
    def query(self) -> Mapping[str, str]:
        """For links to keep. Nothing of a posted form may get into one."""
        return {} if self.is_posted else self.fields

    def text(self, name: str) -> str:
        return self.fields.get(name, "").strip()

    def number(self, name: str) -> int:
        """0, which is no row's id, for anything but a number."""
        return number(self.text(name)) or 0

    def paging(self, total: int, field: str = "page", size: int = PAGE_SIZE) -> Paging:
        return Paging(total, self.number(field), self.query, field, size)

    def page(self, template: str, refusal: Refusal | None = None, /, **values: object) -> Response:
        """After a refusal, the form shows again what was typed."""
        return render_page(
            template,
            refusal.status if refusal else 200,
            user=self.user,
            is_demo=self.app.is_demo,
            csrf=csrf_token(self.secret),
            notice=self.notice,
            problem=refusal,
            own_query=self.query,
            typed=self.fields if refusal else {},
            moment=partial(moment, now=self.app.db.clock(), zone=self.user.zone),
            **values,
        )

    async def done(self, path: str, text: str) -> Response:
        """Every form that has an effect ends here, in `announce` or in `note_effect`."""
        return await self.announce(Notice(path=path, text=text))

    async def announce(self, notice: Notice) -> Response:
        """Go on to a page, so that reloading repeats nothing."""
        sealed = seal(notice, self.secret)

        def keep(tx: Transaction) -> None:
            signins.swap_notice(tx, self.secret, sealed)
            if self.form_digest:
                signins.note_form(tx, self.secret, self.form_digest, sealed)

        await self.app.db.write(self.user.id, keep)
        return RedirectResponse(ROOT + notice.path, 303)

    async def note_effect(self, notice: Notice) -> None:
        """For a form that is answered with a page, and must still not be repeated."""
        if self.form_digest:
            noted = self.secret, self.form_digest, seal(notice, self.secret)
            await self.app.db.write(self.user.id, signins.note_form, *noted)

    def refuse_group(self) -> None:
        """Nothing is done in a group's name, here as in chat."""
        if self.user.is_group:
            raise Refusal(403, "That is for a person. Nothing is done in a group's name.")

    def wants_writing(self) -> bool:
        """Whether the form asks that its source may write."""
        if self.text("write"):
            self.refuse_group()
        return bool(self.text("write"))


@dataclass(frozen=True)
class Page:
    """One address. Each module of `pages` lists its own in `PAGES`."""

    method: str
    path: str
    answer: Callable[[Visit], Awaitable[Response]]
    owner_only: bool = False
    largest_form: int = 256 * 1024
    """Room for the longest reply, in a script of which each character is sent as 12 bytes."""
    answer_again: Callable[[Visit, Notice], Awaitable[Response]] = Visit.announce
    """For a form that has had its effect, given the notice of that."""


def no_such(what: str) -> Refusal:
    """The same whether it is gone or is someone else's."""
    return Refusal(404, f"There is no such {what}. It may have been removed meanwhile.")
