"""Everything that a turn starts from, read in one transaction."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile

from bot.agent.models.messages import ToolCall
from bot.agent.rounds import Round, State, Step
from bot.conversation.attachments import Attachment, stored_in
from bot.conversation.members import signed
from bot.conversation.rebuild import is_tainted
from bot.conversation.trim import PromptSize
from bot.memory.documents.marks import is_marked
from bot.memory.documents.store import MEMORY, SOUL
from channels.messages import Chat
from storage.stores import compactions, history, inbox, sites, users, versions
from storage.stores.compactions import Summary
from storage.stores.history import HistoryRow, Kind
from storage.stores.inbox import InboxRow
from storage.stores.users import User
from storage.transaction import Transaction

MOST_MESSAGES = 50


@dataclass(frozen=True)
class Batch:
    """The inbox rows that one turn answers, and the rounds that it has got through."""

    rows: Sequence[InboxRow]
    rounds: list[Round]
    erasures: int | None = None
    """How many erasures the conversation had seen when the turn was opened."""

    was_tainted: bool = False
    """Before it was interrupted, the turn had outside text in view, such as a recalled mail."""

    @property
    def user_id(self) -> int:
        return self.rows[0].user_id

    @property
    def kind(self) -> inbox.Kind:
        return self.rows[0].kind

    @property
    def chat(self) -> Chat:
        last = self.rows[-1]
        return Chat(last.channel, last.chat_id, last.thread, last.member)

    @property
    def pending(self) -> list[Step]:
        return self.rounds[-1].pending if self.rounds else []

    @property
    def has_unread_files(self) -> bool:
        return any(attachment.unread for row in self.rows for attachment in stored_in(row))

    @property
    def read_outside_text(self) -> bool:
        steps = (step for round in self.rounds for step in round.steps)
        return self.was_tainted or any(step.outside for step in steps)

    def history_rows(self) -> list[HistoryRow]:
        return [entry for row in self.rows for entry in _history_rows(row)]


def _history_rows(row: InboxRow) -> Iterator[HistoryRow]:
    parts = stored_in(row)
    if row.kind == inbox.Kind.APPROVAL:
        parts.append(Attachment(Kind.NOTE, "The user approved the pending call, which runs now."))
    elif row.text or not parts or (row.member and all(one.kind != Kind.USER for one in parts)):
        parts.append(Attachment(Kind.USER, row.text))
    for part in parts:
        member = row.member if part.kind == Kind.USER else None
        yield HistoryRow(
            user_id=row.user_id,
            kind=part.kind,
            text=signed(part.text, member, row.member_name) if member else part.text,
            member=member,
            photo=part.photo,
            created_at=row.received_at,
        )


def next_batch(tx: Transaction, user_id: int) -> Batch | None:
    """All the waiting messages, up to the next row that one answer cannot cover."""
    waiting = inbox.waiting(tx, user_id)
    if not waiting:
        return None
    if journal := history.journal(tx, user_id):
        begun_with = [row for row in waiting if row.id <= journal[0].last_inbox_id]
        was_tainted = any(entry.round.get("tainted") for entry in journal)
        rounds = [Round.load(entry.round) for entry in journal]
        return Batch(begun_with, rounds, was_tainted=was_tainted)
    head = waiting[0]
    if head.kind == inbox.Kind.APPROVAL:
        # Mistral's chat template takes only ids of nine letters and digits.
        call = ToolCall(id=f"a{head.id:08d}", **json.loads(head.text))
        return Batch([head], [Round("", [Step(call, State.APPROVED)])])
    messages = list(takewhile(lambda row: _goes_with(head, row), waiting))
    return Batch(messages[:MOST_MESSAGES] or [head], [])


def _goes_with(head: InboxRow, row: InboxRow) -> bool:
    """In a group, a turn answers one member in one topic, so that its words and taps are theirs."""
    same_asker = row.member == head.member and (row.member is None or row.thread == head.thread)
    return row.kind == inbox.Kind.TEXT and same_asker


@dataclass(frozen=True)
class Opening:
    user: User
    batch: Batch
    new_rows: Sequence[HistoryRow]
    rows: Sequence[HistoryRow]
    summaries: Sequence[Summary]
    soul: str
    memory: str
    prompt_size: PromptSize
    now: datetime
    tainted: bool
    """Outside text, or something that may retell some, is in the prompt."""

    allowed_sites: frozenset[str]


def open_turn(tx: Transaction, user_id: int, head: int) -> Opening | None:
    """None if the inbox row `head` has been dealt with meanwhile."""
    batch = next_batch(tx, user_id)
    if batch is None or batch.rows[0].id != head:
        return None
    user = users.get(tx, user_id)
    state = history.state_of(tx, user_id)
    new_rows, rows = batch.history_rows(), history.rows(tx, user_id, after=state.watermark)
    summaries = compactions.summaries(tx, user_id) if state.watermark else ()
    memory = _stored_text(tx, user_id, MEMORY)
    tainted = (
        any(map(is_tainted, (*rows, *new_rows)))
        or any(summary.tainted for summary in summaries)
        or batch.read_outside_text
        or is_marked(tx, user_id, memory)
    )
    return Opening(
        user=user,
        batch=replace(batch, erasures=state.erasures),
        new_rows=new_rows,
        rows=rows,
        summaries=summaries,
        soul=_stored_text(tx, user_id, SOUL),
        memory=memory,
        prompt_size=PromptSize(state.reported_tokens, state.estimated_tokens),
        now=tx.now,
        tainted=tainted,
        allowed_sites=sites.of_user(tx, user_id),
    )


def _stored_text(tx: Transaction, user_id: int, name: str) -> str:
    version = versions.latest(tx, user_id, name)
    return version.text if version else ""
