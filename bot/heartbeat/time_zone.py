"""Moving a user to another time zone, with all that follows their wall clock."""

from bot.heartbeat import holds, reminding, task_list
from bot.heartbeat.checks import deadlines
from bot.memory.documents.store import DocumentStore
from storage.stores.users import User
from storage.transaction import Transaction


def change(tx: Transaction, documents: DocumentStore, user: User, zone: str) -> None:
    old, user.timezone = user.zone, zone
    deadlines.follow_timezone(tx, user, old)
    reminding.follow_timezone(tx, user)
    task_list.follow_timezone(tx, documents, user)
    holds.reconsider_held(tx, user)
