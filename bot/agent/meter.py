"""The one way to call a model: stop hooks before, and the ledger after."""

import asyncio
import logging
import math
from collections.abc import Callable, Sequence
from contextvars import Context
from dataclasses import replace
from datetime import date

from bot.agent.events import CostUpdated, Tally, Writing
from bot.agent.fallback import ModelOrFallback, WithFallback
from bot.agent.hooks import Budgets, Progress, Stop, StopHook, Stopped, dollars
from bot.agent.models.partial import PartialAnswer
from bot.agent.models.prices import Billed, cost_of, is_free
from bot.agent.models.protocol import Model, NoRoomToAnswer, Request, Response, TimedOut, Usage
from bot.agent.rounds import Round, repeats
from bot.agent.token_budget import request_tokens
from bot.agent.work import Work
from bot.delivery.audience import speaking_to
from bot.delivery.post import post
from bot.settings.models import ModelSpec
from bot.text.i18n import N_, _
from bot.text.size import tokens
from storage.cancellation import wait_out
from storage.database import Database
from storage.stores import ledger, users
from storage.stores.ledger import LedgerRow
from storage.transaction import Transaction

log = logging.getLogger(__name__)

WARN_AT = 0.8


class Meter:
    def __init__(self, db: Database, budgets: Budgets, other_hooks: Sequence[StopHook]) -> None:
        self._db = db
        self._budgets = budgets
        self._hooks: list[StopHook] = [budgets, *other_hooks]

    async def call(
        self,
        work: Work,
        purpose: str,
        model: ModelOrFallback,
        request: Request,
        rounds: Sequence[Round] = (),
        *,
        book_reply: bool = True,
    ) -> Response:
        """Raises `Stopped` or `ModelError`.

        Without `book_reply`, the cost of an answer that calls no tool is left for `book`.
        """

        async def ask(model: Model, request: Request) -> Response:
            response = await self._call_once(work, purpose, model, request, rounds)
            if _has_no_answer(response) and not response.overran and model.spec.thinking is None:
                await self.book(work)
                # Many models think unasked, and their thinking counts against the reply limit.
                hurried = replace(request, thinking="off")
                response = await self._call_once(work, purpose, model, hurried, rounds)
            if book_reply or response.message.calls:
                await self.book(work)
            if _has_no_answer(response):
                raise NoRoomToAnswer(_why_no_answer(response, request, model.spec))
            return response

        if isinstance(model, WithFallback):
            return await model.call(work, request, ask)
        return await ask(model, request)

    async def _call_once(
        self, work: Work, purpose: str, model: Model, request: Request, rounds: Sequence[Round]
    ) -> Response:
        await self.check(work, purpose, model.spec, rounds)
        partial = PartialAnswer() if purpose == "turn" else None
        if partial:
            work.emit(Writing(partial))
        try:
            response = await model.complete(request, partial)
        except (asyncio.CancelledError, TimedOut):
            # No usage comes back, yet the provider bills what it has read and written.
            so_far = Usage(request_tokens(request), partial.tokens if partial else 0)
            await self.record(work, purpose, model.spec, so_far)
            raise
        self._charge(work, purpose, model.spec, _usage(request, response))
        return response

    async def check(
        self, work: Work, purpose: str, spec: Billed, rounds: Sequence[Round] = ()
    ) -> None:
        """Raises `Stopped`."""
        progress = await self._db.read_inline(self._progress, work, purpose, spec)
        if stop := self._first_stop(replace(progress, rounds=len(rounds), repeats=repeats(rounds))):
            log.info("stop user=%d hook=%s threshold=%g", work.user.id, stop.hook, stop.threshold)
            raise Stopped(stop)

    async def usd_left(self, work: Work, purpose: str, spec: ModelSpec, share: float) -> float:
        """Of this share of the tightest daily or monthly budget. Infinite if the model is free."""
        progress = await self._db.read_inline(self._progress, work, purpose, spec)
        lasting = (one for one in self._budgets.standing(progress) if one.hook != "turn_budget")
        return math.inf if progress.free else min(one.cap * share - one.spent for one in lasting)

    async def record(self, work: Work, purpose: str, spec: Billed, usage: Usage) -> None:
        self._charge(work, purpose, spec, usage)
        await self.book(work)

    async def book(self, work: Work, beside: Callable[[Transaction], None] | None = None) -> None:
        """Put the work's unbooked calls in the ledger, in one commit with the change `beside`.

        The money is spent, so it is booked even after /stop, a lost lock or a failure of `beside`.
        If the answer to a commit is lost, it may be booked twice, which errs on the budget's side.
        """
        charges, work.unbooked = work.unbooked, []
        db, user_id = self._db, work.user.id

        async def commit() -> None:
            try:
                if beside:
                    await db.write(user_id, self._book, work, charges, beside)
                    charges.clear()
            finally:
                if charges:  # A fresh context holds no lock, so losing one cannot stop this write.
                    alone = db.write(user_id, self._book, work, charges, None)
                    await asyncio.create_task(alone, context=Context())

        if beside or charges:
            await wait_out(asyncio.create_task(commit()))

    def _charge(self, work: Work, purpose: str, spec: Billed, usage: Usage) -> None:
        cost = cost_of(spec, usage, self._db.clock())
        charged, estimated = (cost.usd, 0.0) if cost.charged else (0.0, cost.usd)
        counts = usage.input_tokens, usage.output_tokens, usage.cached_tokens
        call = Tally(1, *counts, charged, estimated)
        work.tally += call
        work.unbooked.append(CostUpdated(purpose, spec, call, work.tally))
        work.emit(work.unbooked[-1])

    def _first_stop(self, progress: Progress) -> Stop | None:
        for hook in self._hooks:
            try:
                stop = hook(progress)
                if not isinstance(stop, Stop | None):
                    raise TypeError("a stop hook must return a Stop or None")
            except Exception:
                log.exception("hook.failed")
                stop = Stop(
                    "broken_hook", 0, N_("I stopped because a stop hook failed: see the log.")
                )
            if stop:
                return stop
        return None

    def _progress(self, tx: Transaction, work: Work, purpose: str, spec: Billed) -> Progress:
        shared = self._budgets.total is not None
        spent = ledger.spent(tx, work.user.id, _today(tx, work), with_everyone=shared)
        return Progress(
            user_name=work.user.name,
            purpose=purpose,
            model=str(spec),
            free=is_free(spec) and str(spec) not in spent.charging_models,
            background=work.background,
            rounds=0,
            repeats=0,
            turn_usd=work.tally.usd,
            day_usd=spent.day,
            month_usd=spent.month,
            background_day_usd=spent.background_day,
            background_month_usd=spent.background_month,
            total_usd=spent.everyone_month,
        )

    def _book(
        self,
        tx: Transaction,
        work: Work,
        charges: Sequence[CostUpdated],
        beside: Callable[[Transaction], None] | None,
    ) -> None:
        for charge in charges:
            row = LedgerRow(
                user_id=work.user.id,
                day=_today(tx, work),
                purpose=charge.purpose,
                model=str(charge.spec),
                background=work.background,
                **vars(charge.call),
            )
            ledger.record(tx, row)
            if charge.call.usd:
                if self._budgets.total is not None:
                    ledger.lock_total(tx)
                progress = self._progress(tx, work, charge.purpose, charge.spec)
                self._warn(tx, work, replace(progress, turn_usd=charge.so_far.usd), charge.call.usd)
        if beside:
            beside(tx)

    def _warn(self, tx: Transaction, work: Work, progress: Progress, just_spent: float) -> None:
        """Only one call can take a budget across the line, so each warning comes once."""
        for budget in self._budgets.standing(progress):
            line = round(budget.cap * WARN_AT, 9)
            crossed = round(budget.spent - just_spent, 9) < line <= round(budget.spent, 9)
            if not crossed or (work.background and budget.hook == "turn_budget"):
                continue
            is_shared = budget.hook == "total_budget"
            user_id, chat = (users.owner(tx).id, None) if is_shared else (work.user.id, work.chat)
            with speaking_to(tx, user_id, chat):
                text = _(
                    "Over {share} of {budget} is spent: {spent} of {limit}.",
                    share=f"{WARN_AT:.0%}",
                    budget=_(budget.label),
                    spent=dollars(budget.spent),
                    limit=dollars(budget.cap),
                )
            post(tx, user_id, text, chat)


def _today(tx: Transaction, work: Work) -> date:
    return tx.now.astimezone(work.user.zone).date()


def _usage(request: Request, response: Response) -> Usage:
    """A server that reports no usage is charged by our estimate, so that the caps still work."""
    usage = response.usage
    written = request.max_output_tokens if response.cut_off else tokens(response.message.written)
    return replace(
        usage,
        input_tokens=usage.input_tokens or request_tokens(request),
        output_tokens=usage.output_tokens or written,
    )


def _has_no_answer(response: Response) -> bool:
    return response.cut_off and not (response.message.written.strip() or response.token_odds)


def _why_no_answer(response: Response, request: Request, spec: ModelSpec) -> str:
    most, setting = request.max_output_tokens, spec.setting
    if response.overran:
        return N_(
            "The model ran far past the reply limit of {most:,} tokens with no answer that I "
            "could use, so I cut it off. Try again, raise TIDINGS_REPLY_TOKENS or check {setting}.",
            most=most,
            setting=setting,
        )
    if most < spec.reply_tokens:
        fix = N_(
            "lower TIDINGS_THINKING or set {setting} to one with a larger window", setting=setting
        )
    else:
        fix = N_("raise TIDINGS_REPLY_TOKENS or lower TIDINGS_THINKING")
    return N_(
        "The model used up the reply limit of {most:,} tokens on thinking before it had an "
        "answer, so {fix}.",
        most=most,
        fix=fix,
    )
