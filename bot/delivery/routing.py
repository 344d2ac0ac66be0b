"""Who is let in, which chats are being served, and so where a user can be reached."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from channels.messages import Chat
from storage.locks import Locks
from storage.stores import users
from storage.stores.users import Account, User
from storage.transaction import Transaction

TERMINAL = "terminal"


class Router:
    def __init__(self, locks: Locks, allow: frozenset[str]) -> None:
        self._locks = locks
        self._allow = allow

    def allows(self, channel: str, sender_id: str) -> bool:
        return f"{channel}:{sender_id}" in self._allow or f"{channel}:*" in self._allow

    def admits(self, account: Account) -> bool:
        return account.approved or self.allows(account.channel, account.sender_id)

    def admits_user(self, tx: Transaction, user: User) -> bool:
        """A terminal's account does not count: it shows only that the owner once stood in."""
        remote = (one for one in users.accounts_of(tx, user.id) if one.channel != TERMINAL)
        return user.is_owner or any(map(self.admits, remote))

    def has_left(self, tx: Transaction, user_id: int) -> bool:
        """Every account is shut out or was linked away. One that never wrote is still to come."""
        accounts = (one for one in users.accounts_of(tx, user_id) if one.channel != TERMINAL)
        if any(one.last_used_at is None or self.admits(one) for one in accounts):
            return False
        return not users.get(tx, user_id).is_owner

    @asynccontextmanager
    async def serving(self, channel: str) -> AsyncIterator[None]:
        """Let every process know that this one sends for the channel."""
        async with self._locks.hold(f"channel-{channel}"):
            yield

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
        return self.admits(account) and not account.unreachable and any(served)
