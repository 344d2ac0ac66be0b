"""Preparing requests, and carrying out approved plans at most once.

The row says "attempted" before the step that cannot be taken back. Whoever finds it so, after a
crash or on another machine, only checks what happened and tells the user.
"""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass

from bot.actions import kinds, lifecycle
from bot.actions.context import ActionContext, writable
from bot.actions.lifecycle import chat_of
from bot.actions.plan import NeverHappened, Outcome, Plan, Request, load
from bot.delivery.audience import speaking_to
from bot.delivery.dispatcher import Dispatcher
from bot.delivery.open_alerts import dealt_with, learn_from_answer
from bot.delivery.post import post
from bot.sources.contract import SourceError
from bot.sources.writing.connection import NotDone, Outdated
from bot.text.deferred import translated
from bot.text.i18n import N_, _
from bot.text.markdown import escape
from channels.messages import Chat
from storage.database import Database
from storage.errors import DatabaseOutage
from storage.locks import Locks
from storage.stores import actions, history, sources, users
from storage.stores.actions import Action, State
from storage.stores.users import User
from storage.transaction import Transaction

log = logging.getLogger(__name__)

LONGEST_STEP_SECONDS = 300
TOO_LATE = N_("I could not get to it within an hour of your tap, so it may no longer be wanted.")


class Withdrawn(Exception):
    """The action was cancelled, or another process has taken it further."""


@dataclass(frozen=True)
class Failure:
    reached: State
    """A process that never began must not end the attempt of one that did."""

    state: State
    cause: str
    may_retry: bool = True


@dataclass(eq=False)
class ActionWorker:
    db: Database
    locks: Locks
    context_for: Callable[[User, Chat | None], ActionContext]
    has_model: bool

    def __post_init__(self) -> None:
        self.queue = Dispatcher(self.db, actions.TOPIC, actions.under_way, self._work)

    async def _work(self, action_id: int, user_id: int) -> None:
        async with self.locks.hold(f"action-{user_id}-{action_id % 50}"):  # Lock files stay.
            action = await self.db.read(actions.get, user_id, action_id)
            if action is None or action.state not in actions.UNDER_WAY:
                return
            context = self.context_for(await self.db.read(users.get, user_id), chat_of(action))
            with await self.db.read(speaking_to, user_id, chat_of(action)):
                if action.state == State.REQUESTED:
                    await self._prepare(context, action)
                else:
                    await self._carry_out(context, action)

    async def _prepare(self, context: ActionContext, action: Action) -> None:
        try:
            request: Request = load(action.content)
            plan: Plan | str = await request.prepare(context)
        except Exception as error:
            plan = _cause_of(error)
        await self.db.write(action.user_id, _show, context.user, action.id, plan)

    async def _carry_out(self, context: ActionContext, action: Action) -> None:
        db, user = self.db, context.user
        try:
            plan: Plan = load(action.content)
        except (LookupError, ValueError):  # The user has had some of it erased.
            await db.write(user.id, _give_up, user, action.id)
            return
        if action.state != State.PERFORMED:
            try:
                outcome = await self._outcome(context, action, plan)
            except Withdrawn:
                return
            if isinstance(outcome, Failure):
                await db.write(user.id, _end_badly, user, action.id, plan, outcome)
                return
            await db.write(user.id, _performed, user, action.id, outcome)
        remark = ""
        try:
            async with asyncio.timeout(LONGEST_STEP_SECONDS):
                await plan.tidy_up(context)
        except Exception as error:
            remark = _cause_of(error)
        await db.write(user.id, _end_well, user, action.id, plan, remark, self.has_model)

    async def _outcome(
        self, context: ActionContext, action: Action, plan: Plan
    ) -> Outcome | Failure:
        reached = action.state

        async def attempt() -> None:
            nonlocal reached
            await self.db.write(action.user_id, _begin, context.user, action.id, plan)
            reached = State.ATTEMPTED

        if reached == State.APPROVED:
            try:
                async with asyncio.timeout(LONGEST_STEP_SECONDS):
                    return await plan.perform(context, attempt)
            except Withdrawn:
                raise
            except Exception as error:
                cause = _cause_of(error)
                if isinstance(error, NotDone) or reached == State.APPROVED:
                    may_retry = not isinstance(error, Outdated)
                    return Failure(reached, State.FAILED, cause, may_retry)
        try:
            async with asyncio.timeout(LONGEST_STEP_SECONDS):
                if outcome := await plan.check(context):
                    return outcome
        except NeverHappened as error:
            if not plan.reaches_others:  # Otherwise a request that is still on its way would count.
                return Failure(reached, State.FAILED, translated(error))
        except Exception as error:
            _cause_of(error)  # A check that fails shows nothing.
        return Failure(reached, State.UNKNOWN, plan.how_to_check())


def _cause_of(error: Exception) -> str:
    if isinstance(error, DatabaseOutage):
        raise error  # The row is found again, in the state that it had reached.
    if isinstance(error, SourceError):
        return translated(error)
    if isinstance(error, TimeoutError):
        return _("The server took too long to answer.")
    log.warning("action.failed cause=%s", type(error).__name__)  # Its text may hold an address.
    return _("It failed with {error}.", error=type(error).__name__)


def _in_state(tx: Transaction, user: User, action_id: int, *states: State) -> Action | None:
    action = actions.get(tx, user.id, action_id)
    return action if action and action.state in states else None


def _show(tx: Transaction, user: User, action_id: int, plan: Plan | str) -> None:
    if not (action := _in_state(tx, user, action_id, State.REQUESTED)):
        return
    if isinstance(plan, str):
        action.state, action.ended_at, action.outcome = State.FAILED, tx.now, plan
        post(tx, user.id, escape(plan), chat_of(action))
        return
    preview = lifecycle.propose(tx, user, action, plan)
    about = _about(tx, action)
    history.append(tx, user.id, history.Kind.PREVIEW, f"Preview {action.id}{about}:\n{preview}")


def _begin(tx: Transaction, user: User, action_id: int, plan: Plan) -> None:
    if not (action := _in_state(tx, user, action_id, State.APPROVED)):
        raise Withdrawn
    if action.expires_at <= tx.now:
        raise NotDone(TOO_LATE)
    writable(tx, user, plan.source_id)
    action.state = State.ATTEMPTED


def _performed(tx: Transaction, user: User, action_id: int, outcome: Outcome) -> None:
    """Also if another process has meanwhile called it unknown, as it may after taking our lock."""
    if action := _in_state(tx, user, action_id, State.APPROVED, State.ATTEMPTED, State.UNKNOWN):
        action.state, action.outcome = (
            State.PERFORMED,
            outcome.text if action.content else _("Done."),
        )
        action.undo = outcome.undo.dump() if outcome.undo and action.content else {}


def _end_well(
    tx: Transaction, user: User, action_id: int, plan: Plan, remark: str, has_model: bool
) -> None:
    if not (action := _in_state(tx, user, action_id, State.PERFORMED)):
        return
    _end(tx, action, State.DONE, f"{action.outcome} {remark}".strip(), plan.deed())
    action.expires_at = tx.now + lifecycle.UNDO_LASTS
    for retry in actions.in_state(tx, user.id, State.PROPOSED):
        if retry.content == action.content:
            retry.state, retry.ended_at = State.REPLACED, tx.now
    if plan.settles:
        if plan.reaches_others and not isinstance(plan, kinds.unsubscribing.Unsubscribe):
            learn_from_answer(tx, user.id, plan.settles)
        dealt_with(tx, user.id, plan.settles)
    sources.bring_forward(tx, tx.now, plan.source_id)
    buttons = kinds.next_steps(tx, user, action, plan, has_model)
    post(tx, user.id, escape(action.outcome), chat_of(action), buttons)
    if action.content:
        _start_sequels(tx, user, action, plan)
    elif plan.sequels():
        post(tx, user.id, _("Its mail was not sent, as you had its words erased."), chat_of(action))


def _start_sequels(tx: Transaction, user: User, action: Action, plan: Plan) -> None:
    """Under the same tap. A plan that was tried twice may end well twice, but they start once."""
    for sequel in plan.sequels():
        action.reaches_others = False  # The sequels do, and the day's cap counts them.
        if all(one.content != sequel.dump() for one in actions.latest_approved(tx, user.id, 50)):
            row = lifecycle.add(tx, user, sequel, State.APPROVED, chat_of(action))
            row.approved_at, row.approved_by = action.approved_at, action.approved_by
            row.expires_at = (action.approved_at or tx.now) + lifecycle.APPROVAL_LASTS


def _end_badly(tx: Transaction, user: User, action_id: int, plan: Plan, failure: Failure) -> None:
    """The plan is kept as a new proposal, which only a new tap can start."""
    if not (action := _in_state(tx, user, action_id, failure.reached)):
        return
    cause = failure.cause if action.content else _("Its words have been erased.")
    _end(tx, action, failure.state, cause, plan.deed())
    head, verb, buttons = _("**Not done:**"), _("Try again"), []
    if failure.state == State.UNKNOWN:
        head, verb = _("**The outcome is unknown:**"), _("{verb} again", verb=_(plan.verb))
        cause += " " + _("I will not repeat it unless you tap.")
    if failure.may_retry and action.content:
        again = lifecycle.add(tx, user, plan, State.PROPOSED, chat_of(action))
        buttons = lifecycle.buttons(again, plan, verb)
    text = f"{head} {escape(action.summary)}\n\n{escape(cause)}"
    post(tx, user.id, text, chat_of(action), buttons)


def _give_up(tx: Transaction, user: User, action_id: int) -> None:
    if action := _in_state(tx, user, action_id, *actions.UNDER_WAY):
        state = State.DONE if action.state == State.PERFORMED else State.UNKNOWN
        _end(tx, action, state, action.outcome or _("Its outcome is unknown, as it was erased."))
        post(tx, user.id, escape(f"{action.summary}: {action.outcome}"), chat_of(action))


def _end(tx: Transaction, action: Action, state: State, outcome: str, deed: str = "erased") -> None:
    action.state, action.ended_at, action.outcome = state, tx.now, outcome
    what = f"Action {action.id} ({deed}){_about(tx, action)}"
    note = f"{what}, which the user approved, has ended as: {state}."
    history.append(tx, action.user_id, history.Kind.NOTE, note)


def _about(tx: Transaction, action: Action) -> str:
    return f" about {kinds.label(tx, action.user_id, action.item_id)}" if action.item_id else ""
