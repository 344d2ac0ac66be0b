"""Speaking to a user: in their language, and with commands spelt as their chat app takes them."""

from contextlib import AbstractContextManager

from bot.text.i18n import _, speaking
from channels.description import ChatService
from channels.messages import Chat
from channels.registry import SERVICES
from storage.database import Database
from storage.stores import users
from storage.stores.users import User
from storage.transaction import Transaction


def speaking_in(chat: Chat, user: User) -> AbstractContextManager[None]:
    return speaking(user.language, command_sign(chat.channel))


def speaking_to(
    tx: Transaction, user_id: int, chat: Chat | None = None
) -> AbstractContextManager[None]:
    """Without a chat, a message goes where they wrote last, so it is spelt for that app.

    Outside a transaction, say `with await db.read(speaking_to, user_id):`. That holds for the
    block's writes and tasks too, but not for its reads, whose threads speak English.
    """
    user = users.get(tx, user_id)
    if chat:
        return speaking_in(chat, user)
    accounts = (one for one in users.remote_accounts_of(tx, user_id) if not one.unreachable)
    return speaking(user.language, next((command_sign(one.channel) for one in accounts), "/"))


async def for_sender(db: Database, channel: str, sender_id: str, english: str) -> str:
    """A channel's own words. A stranger gets them in English."""
    account = await db.read(users.account, channel, sender_id)
    with speaking((await db.read(users.get, account.user_id)).language if account else None):
        return _(english)


def command_sign(channel: str) -> str:
    return SERVICES.get(channel, ChatService).command_sign
