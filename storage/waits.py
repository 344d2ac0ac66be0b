"""The stored times that measure elapsed time, and so must move when the clock is set back.

Any other time is a record of the past, or a time on the wall clock that someone has named.
"""

from datetime import timedelta

from sqlmodel import col, func, update

from storage.stores.actions import Action
from storage.stores.alerts import Alert, Condition
from storage.stores.codes import Guesses, LinkCode, Stranger
from storage.stores.compactions import Compaction
from storage.stores.events import Series
from storage.stores.evidence import Evidence, PastNews
from storage.stores.heartbeats import Heartbeat
from storage.stores.inbox import InboxRow
from storage.stores.outbox import OutboxRow
from storage.stores.questions import Question
from storage.stores.signins import SignIn
from storage.stores.sources import Source
from storage.stores.task_states import TaskState
from storage.stores.users import Account
from storage.transaction import Transaction

WAITS = {
    InboxRow: ["ready_at"],
    OutboxRow: ["ready_at"],
    Evidence: ["ready_at"],
    # An expectation is met by what is news after it began, so these must keep their order.
    TaskState: ["since", "checked_at"],
    PastNews: ["at"],
    Compaction: ["ready_at"],
    Source: ["due_at"],
    Series: ["filled_at"],
    Heartbeat: [
        "scheduled_from",
        "catching_up_until",
        "early_triage_at",
        "failed_at",
        "read_tasks_at",
    ],
    Alert: ["release_at", "damps_until"],
    Condition: ["raised_at"],
    Account: ["last_used_at"],
    Action: ["expires_at"],
    Question: ["expires_at"],
    LinkCode: ["expires_at"],
    Guesses: ["expires_at"],
    Stranger: ["expires_at"],
    SignIn: ["expires_at"],
}


def move_back(tx: Transaction, step: timedelta) -> None:
    back = f"-{step.total_seconds()} seconds"
    is_sqlite = tx.get_bind().dialect.name == "sqlite"
    for table, names in WAITS.items():
        for name in names:
            column = col(getattr(table, name))
            # SQLite compares times as text, so this must have SQLAlchemy's six decimals.
            as_text = func.strftime("%Y-%m-%d %H:%M:%f000", column, back)
            earlier = as_text if is_sqlite else column - step
            tx.run(update(table).where(column.is_not(None)).values({name: earlier}))
