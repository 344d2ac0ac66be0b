"""Creating and moving users, with everything that has to come along."""

from bot.heartbeat import task_list
from bot.memory.documents.store import SOUL, DocumentStore
from bot.text.prompts import prompt
from storage.stores import heartbeats, users
from storage.stores.users import Account, User
from storage.transaction import Transaction


def ensure_owner(tx: Transaction, documents: DocumentStore) -> User:
    return users.named(tx, users.OWNER) or _settle_in(tx, documents, users.create_owner(tx))


def ensure_account(
    tx: Transaction, documents: DocumentStore, channel: str, sender_id: str, name: str
) -> Account:
    """An account that we have not met gets a user of its own."""
    if known := users.account(tx, channel, sender_id):
        return known
    return users.attach(tx, _settle_in(tx, documents, users.create(tx, name)), channel, sender_id)


def add_group(
    tx: Transaction, documents: DocumentStore, channel: str, chat_id: str, title: str
) -> Account:
    """Its SOUL.md says that it is a group, so that no other prompt pays for those words."""
    user = _settle_in(tx, documents, users.create(tx, title, is_group=True))
    note = prompt(__file__, "group")
    documents.change(tx, user, SOUL, lambda soul: f"{note}\n\n{soul}", "group")
    return users.attach(tx, user, channel, chat_id)


def _settle_in(tx: Transaction, documents: DocumentStore, user: User) -> User:
    documents.ensure_files(tx, user)
    heartbeats.start(tx, user.id)
    task_list.current(tx, documents, user)
    return user
