"""Running chat's commands for the dashboard's buttons, so that both have one meaning and one row.

A command's answer becomes the page's notice. What follows later, such as "Sent", also goes to the
chat, whose own buttons then say that the matter is settled.
"""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from uuid import uuid4

from bot.chat.commands.invocation import Invocation, number
from bot.chat.commands.menu import run_command, split_command
from bot.chat.intake import is_over_command_rate
from bot.service.web.dashboard.forms import Refusal
from bot.service.web.dashboard.rendering import plain_text
from bot.service.web.dashboard.visit import Visit, no_such
from bot.text.i18n import speaking
from bot.text.words import word_set
from channels.messages import Button, Chat
from storage.database import Database
from storage.stores import actions, inbox, outbox, questions, users
from storage.stores.actions import Action, State
from storage.stores.alerts import Alert
from storage.stores.inbox import InboxRow
from storage.transaction import Transaction

ANYWHERE = Chat("dashboard", "")
"""It reaches nobody, so what is said later goes wherever the user can be reached."""

OFFERED = word_set(
    "alert action reply replyall archive unsubscribe rsvp pause expect approve deny undo"
)
"""A session alone must not run the others, such as /link, which hands out the whole account."""

QUESTIONS = (questions.Kind.TOOL, questions.Kind.FORGET, questions.Kind.EROSION)
"""The other kinds change who is let in, and so need more than this user's write."""

PATIENCE_SECONDS = 8
MOST_SEQUELS = 10


@dataclass
class WebInvocation(Invocation):
    reachable_in: Chat | None = None
    said: list[str] = field(default_factory=list)
    buttons: list[Button] = field(default_factory=list)
    started: list[int] = field(default_factory=list)
    """The ids of the actions that it showed a preview of, or left to the worker."""

    def say(self, text: str, buttons: Sequence[Button] = ()) -> None:
        self.said.append(plain_text(text))
        self.buttons += buttons

    def enqueue(self, kind: inbox.Kind, text: str = "") -> None:
        if (chat := self.reachable_in) is None:
            raise Refusal(409, "That is answered in chat, and none of yours can be reached now.")
        self.row.channel, self.row.chat_id = chat.channel, chat.id
        super().enqueue(kind, text)
        self.say("The answer will come in chat.")

    def alerts_named(self, number: int) -> Sequence[Alert]:
        """A page shows each alert of a digest by itself."""
        return [alert for alert in super().alerts_named(number) if alert.id == number]


def run(tx: Transaction, visit: Visit, command: str, words: str = "") -> WebInvocation:
    """`command` is a button's, and `words` were typed beside it. A refusal undoes the write."""
    name, argument = split_command(f"{command} {words}") or ("", "")
    if name not in OFFERED:
        raise no_such("button")
    if name in ("approve", "deny"):
        offered = questions.still_open(tx, visit.user.id, QUESTIONS)
        if number(argument.partition(" ")[0]) not in {question.id for question in offered}:
            raise Refusal(409, "That question is no longer open here, so nothing was done.")
    call, before = _invocation(tx, visit, argument), _states(tx, visit.user.id)
    with speaking(call.user.language):  # What it stores is later shown in chat.
        run_command(name, call)
    if call.refused:
        raise Refusal(422, " ".join(call.said))
    if call.settled:  # Its message may still be waiting for a chat that cannot be reached.
        outbox.withdraw(tx, call.user.id, command)
    call.started = sorted(action_id for action_id, _ in _states(tx, call.user.id) - before)
    return call


def count_press(tx: Transaction, user_id: int, rate: float) -> None:
    """Any form counts as a command does in chat."""
    tx.add(row := _row(tx, user_id))
    if is_over_command_rate(tx, row, rate):
        raise Refusal(429, "That is too many at once, so nothing was done. Try again in a minute.")


async def outcomes(db: Database, user_id: int, action_ids: Sequence[int]) -> list[Action]:
    """The actions once the worker has done its part, or else as they are after a few seconds."""
    with suppress(TimeoutError):
        async with (
            asyncio.timeout(PATIENCE_SECONDS),
            aclosing(db.changes(actions.TOPIC)) as changes,
        ):
            async for _ in changes:
                found = await db.read(_with_sequels, user_id, action_ids)
                if all(action.state not in actions.UNDER_WAY for action in found):
                    return found
    return await db.read(_with_sequels, user_id, action_ids)


def _with_sequels(tx: Transaction, user_id: int, action_ids: Sequence[int]) -> list[Action]:
    """A sequel, such as the mail after a change of the calendar, has the time of the same tap."""
    own = [action for one in action_ids if (action := actions.get(tx, user_id, one))]
    taps = {action.approved_at for action in own}
    later = reversed(actions.latest_approved(tx, user_id, MOST_SEQUELS))
    return [*own, *(one for one in later if one.id > max(action_ids) and one.approved_at in taps)]


def _invocation(tx: Transaction, visit: Visit, argument: str) -> WebInvocation:
    app, user = visit.app, users.get(tx, visit.user.id)
    row = _row(tx, user.id)
    services, chat = app.command_services(visit.channel_health), app.router.best_chat(tx, user.id)
    return WebInvocation(
        tx, services, app.admission, user, ANYWHERE, row, argument, reachable_in=chat
    )


def _row(tx: Transaction, user_id: int) -> InboxRow:
    return InboxRow(
        user_id=user_id,
        channel=ANYWHERE.channel,
        key=f"dashboard-{uuid4()}",
        chat_id=ANYWHERE.id,
        received_at=tx.now,
        ready_at=tx.now,
    )


def _states(tx: Transaction, user_id: int) -> set[tuple[int, str]]:
    unfinished = actions.in_state(tx, user_id, State.PROPOSED, *actions.UNDER_WAY)
    return {(action.id, action.state) for action in unfinished}
