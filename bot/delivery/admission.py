"""Who is let in: the accounts that were approved, and those that TIDINGS_ALLOW lists."""

from channels.registry import is_group
from storage.stores import users
from storage.stores.users import Account, User
from storage.transaction import Transaction


class Admission:
    def __init__(self, allow: frozenset[str]) -> None:
        self._allow = allow

    def allows(self, channel: str, sender_id: str) -> bool:
        """The setting lists people. If `*` covered groups, none could be shut out."""
        listed = f"{channel}:{sender_id}" in self._allow or f"{channel}:*" in self._allow
        return listed and not is_group(channel, sender_id)

    def admits(self, account: Account) -> bool:
        return account.approved or self.allows(account.channel, account.sender_id)

    def admits_sender(self, tx: Transaction, channel: str, sender_id: str) -> bool:
        account = users.account(tx, channel, sender_id)
        return self.admits(account) if account else self.allows(channel, sender_id)

    def admits_user(self, tx: Transaction, user: User) -> bool:
        """A terminal's account does not count: it shows only that the owner once stood in."""
        return user.is_owner or any(map(self.admits, users.remote_accounts_of(tx, user.id)))

    def has_left(self, tx: Transaction, user_id: int) -> bool:
        """Every account is shut out or was linked away. One that never wrote is still to come."""
        accounts = users.remote_accounts_of(tx, user_id)
        if any(one.last_used_at is None or self.admits(one) for one in accounts):
            return False
        return not users.get(tx, user_id).is_owner
