"""Copying the conversation into the memory tree, off the reply's path."""

from bot.conversation.rebuild import is_tainted
from bot.memory.ingest import name_source, remember
from bot.memory.item import CONVERSATION, Item
from storage import history
from storage.database import Database, Transaction
from storage.history import HistoryRow, Kind

OWN_WORDS = "chat"
"""The source that holds nothing from outside. Alerts, and replies that may quote, have another."""

QUOTING = "chat-quoting"
QUOTING_NAME = "chat with outside text"
AUTHORS = {Kind.USER: "user", Kind.FORWARD: "forwarded", Kind.QUOTE: "quoted"}
ROWS_AT_A_TIME = 20
USERS_AT_A_TIME = 50


async def index_conversations(db: Database) -> None:
    """One small transaction at a time, so that replies get their turn in between."""
    with db.traffic.giving_way():
        while behind := await db.read(history.unindexed, USERS_AT_A_TIME):
            for state in behind:
                await db.write(index_some, state.user_id)


def index_some(tx: Transaction, user_id: int) -> None:
    state = history.conversation(tx, user_id)
    through = min(state.last_seq, state.indexed_seq + ROWS_AT_A_TIME)
    rows = history.rows(tx, user_id, after=state.indexed_seq, through=through)
    # A file is stored whole.
    items = [_item(row) for row in rows if row.text and row.kind not in (Kind.NOTE, Kind.FILE)]
    for item in items:
        remember(tx, user_id, item)
    if any(item.source_id == QUOTING for item in items):
        name_source(tx, user_id, CONVERSATION, QUOTING, QUOTING_NAME)
    state.indexed_seq = through


def source_name(source_kind: str, source_id: str) -> str:
    """For people. Every other source's id is one that they chose or would know."""
    return QUOTING_NAME if (source_kind, source_id) == (CONVERSATION, QUOTING) else source_id


def _item(row: HistoryRow) -> Item:
    return Item(
        id=str(row.seq),
        source_kind=CONVERSATION,
        source_id=QUOTING if is_tainted(row) else OWN_WORDS,
        text=row.text,
        timestamp=row.created_at,
        author=AUTHORS.get(row.kind, "assistant"),
    )
