"""Ending a turn: its history, its outgoing messages and the inbox's done mark commit together."""

from dataclasses import dataclass, replace
from typing import Any

from bot.agent.rounds import Round, State
from bot.agent.taint import Taint
from bot.conversation.approvals import ask_approval, ask_once_for_each_site
from bot.conversation.opening import Batch, next_batch, open_turn
from bot.conversation.trim import PromptSize
from bot.delivery.post import post
from bot.text.phrase import ERASED
from bot.text.storable import storable
from storage.stores import history, inbox
from storage.stores.history import HistoryRow, JournalRow, Kind
from storage.stores.users import Account
from storage.transaction import Transaction

STOPPED = "The user stopped that. Do not carry on with it."


class Superseded(Exception):
    """The turn's messages were closed by someone else, so it must do nothing more."""


@dataclass(frozen=True)
class Ending:
    reply: str = ""
    """The model's words, which join the history."""

    notice: str = ""
    """Our words, which never do."""

    tainted: bool = False
    prompt_size: PromptSize | None = None


def journal(tx: Transaction, batch: Batch, taint: Taint) -> None:
    """Store the round that is under way."""
    if inbox.get_open(tx, batch.rows[0].id) is None:
        raise Superseded
    entry = JournalRow(
        user_id=batch.user_id,
        position=len(batch.rounds),
        last_inbox_id=batch.rows[-1].id,
        round=_to_store(tx, batch, batch.rounds[-1]) | {"tainted": taint.this_turn},
    )
    tx.merge(entry)


def close_turn(tx: Transaction, batch: Batch, ending: Ending) -> None:
    rows = batch.history_rows()
    if not inbox.close(tx, batch.rows):
        return
    for step in (step for round in batch.rounds for step in round.steps if not step.settled):
        step.abandon()
    ask_once_for_each_site(batch.pending)
    if ending.reply or batch.rounds:
        reply = HistoryRow(
            user_id=batch.user_id,
            kind=Kind.REPLY,
            text=storable(ending.reply),
            rounds=[_to_store(tx, batch, round) for round in batch.rounds],
            tainted=ending.tainted,
            created_at=tx.now,
        )
        rows.append(reply)
    state = history.append_turn(tx, rows)
    if ending.prompt_size:
        state.reported_tokens = ending.prompt_size.reported
        state.estimated_tokens = ending.prompt_size.estimated
    if batch.rounds:
        history.clear_journal(tx, batch.user_id)
    for text in filter(None, (ending.reply, ending.notice)):
        post(tx, batch.user_id, text, batch.chat)
    for step in batch.pending:
        ask_approval(tx, batch.user_id, batch.chat, step.call)


def stop_turns(tx: Transaction, user_id: int, member: str | None = None) -> bool:
    """Close the running turn and the messages behind it, keeping the work that is done.

    Whichever process runs that turn sees its rows closed, and cancels it. A member of a group
    stops only their own.
    """
    stopped = False
    stoppable = inbox.Kind.TEXT, inbox.Kind.APPROVAL
    while (batch := next_batch(tx, user_id)) and batch.kind in stoppable:
        if member not in (None, batch.chat.member):
            break
        _abandon(tx, batch)
        stopped = True
    if stopped:
        history.append(tx, user_id, Kind.NOTE, STOPPED)
    behind = inbox.waiting(tx, user_id) if member else ()
    theirs = [row for row in behind if row.member == member and row.kind in stoppable]
    return inbox.close(tx, theirs) or stopped


def drop_messages(tx: Transaction, account: Account) -> None:
    """Leave unanswered what this account has asked for, and end a turn that is working on it."""
    chat = account.channel, account.sender_id
    theirs = [r for r in inbox.waiting(tx, account.user_id) if (r.channel, r.chat_id) == chat]
    theirs += inbox.waiting_in_groups(tx, *chat)
    for user_id in {row.user_id for row in theirs}:
        batch = next_batch(tx, user_id)
        if batch and batch.rounds and {row.id for row in batch.rows} & {row.id for row in theirs}:
            _abandon(tx, batch)
            history.append(tx, user_id, Kind.NOTE, STOPPED)
    inbox.close(tx, theirs)


def _abandon(tx: Transaction, batch: Batch) -> None:
    for step in batch.pending:
        step.state = State.NEW
    opening = open_turn(tx, batch.user_id, batch.rows[0].id) if batch.rounds else None
    close_turn(tx, batch, Ending(tainted=bool(opening and opening.tainted)))


def _to_store(tx: Transaction, batch: Batch, round: Round) -> dict[str, Any]:
    """If a source was erased during the turn, what the turn has read may be of that source."""
    if batch.erasures in (None, history.conversation(tx, batch.user_id).erasures):
        return round.dump()
    steps = [replace(step, result=ERASED) if step.outside else step for step in round.steps]
    return replace(round, steps=steps).dump()
