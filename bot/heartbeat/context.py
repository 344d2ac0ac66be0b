"""What the steps of one tick share."""

from dataclasses import dataclass

from bot.heartbeat import task_list
from bot.heartbeat.record import Record
from bot.heartbeat.task_list import Tasks
from bot.memory.documents.store import DocumentStore
from storage.database import Database
from storage.stores.users import User
from storage.transaction import Transaction


@dataclass
class TickContext:
    db: Database
    documents: DocumentStore
    record: Record
    tasks: Tasks
    """As last read. The user may edit them at any time."""

    @property
    def user(self) -> User:
        return self.record.work.user

    def tasks_now(self, tx: Transaction) -> Tasks:
        """Costs next to nothing while the file is unchanged."""
        return task_list.current(tx, self.documents, self.user, self.tasks)
