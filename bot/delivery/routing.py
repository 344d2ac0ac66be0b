"""Which chats are being served, and so where a user can be reached."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from bot.delivery.admission import Admission
from channels.messages import Chat
from storage.locks import Locks
from storage.stores import users
from storage.stores.users import Account
from storage.transaction import Transaction


class Router:
    def __init__(self, locks: Locks, admission: Admission) -> None:
        self._locks = locks
        self._admission = admission

    def serving(self, channel: str) -> AbstractAsyncContextManager[object]:
        """Let every process know that this one sends for the channel."""
        return self._locks.hold(f"channel-{channel}")

    @asynccontextmanager
    async def serving_own_chat(self, channel: str, user_id: int) -> AsyncIterator[str]:
        """Claim a chat that exists only while this process does, and give its id.

        The lowest free id is reused, so that what was left unsent shows up next time.
        """
        number = 0
        while True:
            chat_id = f"{user_id}-{number}"
            async with self._locks.attempt(f"channel-{channel}-{chat_id}") as held:
                if held:
                    yield chat_id
                    return
            number += 1

    def reaches(self, tx: Transaction, user_id: int, chat: Chat) -> bool:
        account = users.account(tx, chat.channel, chat.id)
        return account is not None and account.user_id == user_id and self._is_open(account)

    def best_chat(self, tx: Transaction, user_id: int) -> Chat | None:
        """The chat that the user wrote from last, among those that can take a message now."""
        account = next(filter(self._is_open, users.accounts_of(tx, user_id)), None)
        return Chat(account.channel, account.sender_id) if account else None

    def _is_open(self, account: Account) -> bool:
        channel = f"channel-{account.channel}"
        served = map(self._locks.is_held, (channel, f"{channel}-{account.sender_id}"))
        return self._admission.admits(account) and not account.unreachable and any(served)
