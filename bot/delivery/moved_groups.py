"""Following a group to its new id, as when it becomes a supergroup."""

from bot.delivery.audience import speaking_to
from bot.delivery.post import post
from bot.text.i18n import N_, _
from channels.messages import Chat
from storage.stores import inbox, outbox, reminders, users
from storage.stores.users import Account
from storage.transaction import Transaction

SET_ASIDE = N_(
    "I had taken this supergroup for a new group, and now have its earlier memory back. What you "
    "told me since the change is set aside, so please set those reminders and watches again."
)


def follow(tx: Transaction, chat: Chat, new_id: str) -> None:
    """The news can come three times: in each of the two chats, and as the answer to a send."""
    tx.require(None)
    outbox.move(tx, chat.channel, chat.id, new_id)
    account = users.account(tx, chat.channel, chat.id)
    if account is None or new_id == chat.id:
        return
    if double := users.account(tx, chat.channel, new_id):
        _set_aside(tx, double, account)
    account.sender_id, account.former_id, account.unreachable = new_id, chat.id, False
    rows: list[inbox.InboxRow | reminders.Reminder] = [*inbox.waiting(tx, account.user_id)]
    rows += reminders.coming(tx, account.user_id)
    for row in rows:
        if (row.channel, row.chat_id) == (chat.channel, chat.id):
            row.chat_id = new_id


def _set_aside(tx: Transaction, double: Account, account: Account) -> None:
    """The news came late, after the new id was let in as a group of its own."""
    account.approved &= double.approved
    with speaking_to(tx, account.user_id):
        post(tx, account.user_id, _(SET_ASIDE), Chat(double.channel, double.sender_id))
    tx.delete(double)
    tx.flush()
