"""Going on with a second model while the first is down."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from bot.agent.models.locality import keeps_mail_as_private
from bot.agent.models.protocol import Model, Request, Response, Unavailable
from bot.agent.work import Work
from bot.settings import Settings
from bot.settings.models import ModelSpec
from bot.text.i18n import N_
from storage.database import Database
from storage.stores import users
from storage.transaction import Transaction

log = logging.getLogger(__name__)

DOWN_FOR = timedelta(minutes=5)
SAY_AGAIN_AFTER = timedelta(hours=24)


def fallback_for(spec: ModelSpec, settings: Settings, *, reads_mail: bool) -> ModelSpec | None:
    fallback = settings.models.fallback
    if fallback is None or replace(fallback, setting=spec.setting) == spec:
        return None
    allowed = not reads_mail or settings.fallback_for_mail or keeps_mail_as_private(spec, fallback)
    return fallback if allowed else None


@dataclass
class Outages:
    """Which models this process has found to be down, and whom it has told."""

    db: Database
    tell: Callable[[Transaction, Work, str], None]

    _since: dict[str, tuple[datetime, Unavailable]] = field(default_factory=dict)
    _told: dict[tuple[str, int], datetime] = field(default_factory=dict)

    def cause(self, spec: ModelSpec) -> Unavailable | None:
        """None unless the model has failed in the last few minutes."""
        since, cause = self._since.get(_key(spec), (None, None))
        return cause if since and since <= self.db.clock() < since + DOWN_FOR else None

    def note(self, spec: ModelSpec, cause: Unavailable) -> None:
        log.warning("model.falling_back model=%s", spec)
        self._since[_key(spec)] = self.db.clock(), cause

    def forget(self, spec: ModelSpec) -> None:
        self._since.pop(_key(spec), None)

    async def say_once(self, work: Work, down: ModelSpec, instead: ModelSpec) -> None:
        if work.user.is_group:  # It may hold strangers, and none of them can mend a model.
            work = Work(await self.db.read(users.owner))
        key, now, cause = (_key(down), work.user.id), self.db.clock(), self.cause(down)
        if cause is None or (key in self._told and now - self._told[key] < SAY_AGAIN_AFTER):
            return
        self._told[key] = now
        text = N_(
            "I am using {fallback} until {model} works again. {cause}",
            fallback=instead,
            model=down,
            cause=cause,
        )
        await self.db.write(work.user.id, self.tell, work, text)


class WithFallback:
    """Two models. It describes the one in use, so that prompts are made for the right window."""

    def __init__(self, first: Model, second: Model, outages: Outages) -> None:
        self._first, self._second, self._outages = first, second, outages

    @property
    def _current(self) -> Model:
        return self._second if self._outages.cause(self._first.spec) else self._first

    @property
    def spec(self) -> ModelSpec:
        return self._current.spec

    async def window(self) -> int | None:
        return await self._current.window()

    async def parameters(self) -> int | None:
        return await self._current.parameters()

    async def call(
        self, work: Work, request: Request, ask: Callable[[Model, Request], Awaitable[Response]]
    ) -> Response:
        """Only the one call is made again, so the tools that ran before it do not run twice."""
        first, second, outages = self._first, self._second, self._outages
        was_down = outages.cause(first.spec)
        if not was_down:
            try:
                return await ask(first, replace(request, is_patient=False))
            except Unavailable as cause:
                outages.note(first.spec, cause)
                if request.with_odds:
                    raise  # It is a question for a small model. The caller asks another.
        try:
            response = await ask(second, request)
        except Unavailable as failure:
            first_cause = outages.cause(first.spec)
            outages.forget(first.spec)
            if was_down:
                return await ask(first, request)
            raise Unavailable(
                " ".join([str(first_cause), N_("The fallback failed too."), str(failure)])
            ) from None
        await outages.say_once(work, first.spec, second.spec)
        return response


ModelOrFallback = Model | WithFallback


def _key(spec: ModelSpec) -> str:
    """The same for one model in several roles."""
    return f"{spec} {spec.url}"
