"""One user's chat in this process's terminal."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass

from bot.delivery.pacing import Pacer
from bot.delivery.sender import Line
from bot.service.channel_runner import ChannelRunner
from channels.background import cancel
from channels.messages import Sender
from storage.errors import DatabaseOutage
from storage.stores import actions, inbox, outbox, users
from storage.stores.users import TERMINAL, User
from storage.transaction import Transaction


@dataclass(frozen=True)
class TerminalChat:
    line: Line
    user_id: int
    ended: asyncio.Event

    async def on_end(self, call: Callable[[], None]) -> None:
        await self.ended.wait()
        call()


@asynccontextmanager
async def terminal_chat(runner: ChannelRunner, user: User) -> AsyncIterator[TerminalChat]:
    app = runner.app

    async def answered() -> None:
        async with aclosing(app.db.changes(outbox.TOPIC)) as changes:
            async for _ in changes:
                with suppress(DatabaseOutage):
                    if await app.db.read(_all_answered, user.id, chat_id):
                        return

    async with _claimed(runner, user) as chat_id:
        await app.db.write_global(attach, user, chat_id)
        terminal = app.terminal(Sender(chat_id, user.name), answered)
        line = Line(terminal, Pacer(terminal.limits, None), only_chat=chat_id)
        try:
            yield TerminalChat(line, user.id, terminal.ended)
        finally:
            await terminal.close()


@asynccontextmanager
async def _claimed(runner: ChannelRunner, user: User) -> AsyncIterator[str]:
    """In a task of its own, which claims the chat again if the database loses the claim."""
    router = runner.app.router
    claimed: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    async def claim() -> None:
        try:
            async with router.serving_own_chat(TERMINAL, user.id) as chat_id:
                claimed.set_result(chat_id)
                await asyncio.Event().wait()
        except Exception as error:
            if not claimed.done():
                claimed.set_exception(error)
                return
        await runner.persist("terminal", claim_again)

    async def claim_again() -> None:
        async with router.serving(f"{TERMINAL}-{claimed.result()}"):
            await asyncio.Event().wait()

    claiming = asyncio.create_task(claim())
    try:
        yield await claimed
    finally:
        await cancel([claiming])


def attach(tx: Transaction, user: User, chat_id: str) -> None:
    account = users.attach(tx, user, TERMINAL, chat_id)
    account.approved, account.unreachable = True, False


def _all_answered(tx: Transaction, user_id: int, chat_id: str) -> bool:
    unsent = (row for row in outbox.of_user(tx, user_id) if not row.refusal)
    chats = [(row.channel, row.chat_id) for row in unsent]
    chats += [(row.channel, row.chat_id) for row in inbox.waiting(tx, user_id)]
    chats += [
        (one.channel, one.chat_id) for one in actions.in_state(tx, user_id, *actions.UNDER_WAY)
    ]
    return (TERMINAL, chat_id) not in chats
