"""Answering the inbox: one turn at a time for each user, and users in parallel."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from bot.agent.hooks import Stopped
from bot.agent.loop import Agent
from bot.agent.meter import Meter
from bot.agent.models.protocol import ModelError
from bot.agent.rounds import Round
from bot.agent.token_budget import request_tokens
from bot.agent.work import Work
from bot.conversation import small_models, summaries
from bot.conversation.activity import READING, Activity
from bot.conversation.closing import Ending, Superseded, close_turn, journal
from bot.conversation.forgetting import forget, preview
from bot.conversation.opening import Batch, Opening, open_turn
from bot.conversation.photos import in_view
from bot.conversation.prompt import Prompt
from bot.conversation.recalling import recall_for
from bot.conversation.replies import ending_of
from bot.conversation.taint import taint_of
from bot.conversation.trim import PromptSize
from bot.delivery.audience import speaking_in
from bot.delivery.dispatcher import Dispatcher
from bot.delivery.post import post
from bot.memory.documents.store import MEMORY, SOUL, DocumentStore
from bot.memory.search import Memory
from bot.text.deferred import translated
from bot.text.i18n import N_, _
from bot.text.markdown import escape
from channels.messages import Chat
from storage.database import Database
from storage.errors import DatabaseOutage
from storage.locks import Locks
from storage.stores import history, inbox
from storage.stores.history import HistoryRow
from storage.stores.inbox import InboxRow
from storage.stores.users import User
from storage.transaction import Transaction

log = logging.getLogger(__name__)

NO_MODEL = N_(
    "No model is connected yet, so I cannot chat. Run `tidings setup`, or set `TIDINGS_MODEL` in "
    "`.env`, and restart me. Commands work without one: see /help."
)
OUR_FAULT = N_("Something went wrong on my side, so please try again; the log has the details.")

Presence = Callable[[Chat, Callable[[], str]], AbstractAsyncContextManager[None]]
"""Shows the chat that an answer is coming, with a draft of it."""


class Media(Protocol):
    async def read(self, work: Work, rows: Sequence[InboxRow]) -> dict[str, bytes]:
        """Leave no file of these rows unread. Gives the photos among them, by address."""

    async def photo(self, address: str) -> bytes | None:
        """Fetch one again, if it is still there."""


@dataclass(eq=False)
class Turns:
    db: Database
    locks: Locks
    documents: DocumentStore
    meter: Meter
    agent_for: Callable[[Work], Awaitable[Agent | None]]
    media: Media
    presence: Presence
    brief: Callable[[User, Sequence[HistoryRow]], Awaitable[str]]
    """What it takes to answer the mail that these rows are about, if they are about one."""

    memory: Memory
    only_user: int | None = None

    def __post_init__(self) -> None:
        self.queue = Dispatcher(
            self.db, inbox.TOPIC, self._find, self._take_turn, cancel_stale=True
        )

    def _find(self, tx: Transaction) -> dict[int, int]:
        heads = inbox.heads(tx).items()
        return {user_id: head for user_id, head in heads if self.only_user in (None, user_id)}

    async def _take_turn(self, user_id: int, head: int) -> None:
        async with self.locks.hold(f"turn-{user_id}"):
            if (opening := await self._open(user_id, head)) is None:
                return
            user, batch = opening.user, opening.batch
            with speaking_in(batch.chat, user):
                match batch.kind:
                    case inbox.Kind.NEW:
                        await self.db.write(user_id, _start_afresh, batch)
                    case inbox.Kind.FORGET_PREVIEW:
                        await preview(self.db, self.documents, user, batch)
                    case inbox.Kind.FORGET:
                        await self.db.write(user_id, forget, self.documents, user, batch)
                    case _:
                        await self._converse(opening)

    async def _converse(self, opening: Opening) -> None:
        """One turn: read the files, ask the model until it replies, and commit the reply."""
        activity = Activity()
        work = Work(opening.user, opening.batch.chat, emit=activity.note)
        try:
            async with self.presence(opening.batch.chat, activity.markdown):
                opening, photos = await self._with_files(work, opening, activity)
                work.chat, work.taint = opening.batch.chat, taint_of(opening)
                if brief := await self.brief(work.user, [*opening.rows, *opening.new_rows]):
                    work.taint.read_outside_text()
                prompt = Prompt(self.db, opening, photos, brief, await self._recall(work, opening))
                try:
                    ending = await self._answer(work, prompt, opening.batch)
                except (Superseded, DatabaseOutage):
                    raise  # After an outage the messages stay open, and the turn is taken again.
                except Exception as error:
                    ending = Ending(notice=_explained(error, work))
            ending = replace(ending, tainted=work.taint.in_prompt, prompt_size=prompt.prompt_size)
            await self.meter.book(work, beside=lambda tx: close_turn(tx, opening.batch, ending))
        except Superseded:
            pass
        finally:
            log.info("turn user=%d %s", work.user.id, work.tally)
            await self.meter.book(work)  # A reply that was stopped has been paid for too.

    async def _answer(self, work: Work, prompt: Prompt, batch: Batch) -> Ending:
        """The tool loop. After a crash or an approval, the batch comes with a round to finish."""
        if (agent := await self.agent_for(work)) is None:
            return Ending(notice=_(NO_MODEL))
        rounds = batch.rounds
        save_round = partial(self.db.write, batch.user_id, journal, batch, work.taint)
        while True:
            if rounds:
                await agent.run_tools(rounds[-1], save_round)
                if batch.pending:
                    return Ending()  # `close_turn` asks for the approval.
            response = None
            while response is None:
                is_small = await agent.model.is_small()
                request = await prompt.compose(rounds, *await agent.limits(), agent.note, is_small)
                response = await agent.ask(request, rounds, book_reply=False)
            prompt.prompt_size = PromptSize(response.usage.input_tokens, request_tokens(request))
            if is_small and not rounds and small_models.evades(response):
                response = await small_models.insist(agent, request) or response
            if not response.message.calls:
                doubted = is_small and not small_models.changed_anything(agent, rounds)
                return ending_of(response, rounds, doubted=doubted)
            rounds.append(Round.of(response.message))

    async def _recall(self, work: Work, opening: Opening) -> str:
        recalled = await recall_for(self.memory, opening)
        if recalled.holds_outside_text:
            work.taint.read_outside_text()
        return recalled.text

    async def _open(self, user_id: int, head: int) -> Opening | None:
        """This only reads, unless the user has edited a document on disk."""
        opening = await self.db.read_inline(open_turn, user_id, head)
        if opening is None:
            return None
        stored = {SOUL: opening.soul, MEMORY: opening.memory}
        edited = [n for n in stored if not self.documents.copy_is(opening.user, n, stored[n])]
        for name in edited:
            await self.db.write(user_id, self.documents.read, opening.user, name)
        return await self.db.read(open_turn, user_id, head) if edited else opening

    async def _with_files(
        self, work: Work, opening: Opening, activity: Activity
    ) -> tuple[Opening, list[bytes]]:
        """Open the turn again once its files are read, with whatever has arrived meanwhile."""
        head, fetched = opening.batch.rows[0].id, dict[str, bytes]()
        while opening.batch.has_unread_files:
            activity.doing = [READING]
            fetched |= await self.media.read(work, opening.batch.rows)
            activity.doing = []
            if (reopened := await self._open(work.user.id, head)) is None:
                raise Superseded
            opening = reopened
        shown = [fetched.get(one) or await self.media.photo(one) for one in in_view(opening)]
        return opening, list(filter(None, shown))


def _explained(error: Exception, work: Work) -> str:
    if isinstance(error, Stopped):
        return translated(error)
    if isinstance(error, ModelError):
        return escape(translated(error))
    log.error("turn.failed user=%d", work.user.id, exc_info=error)
    return _(OUR_FAULT)


def _start_afresh(tx: Transaction, batch: Batch) -> None:
    if not inbox.close(tx, batch.rows):
        return
    state = history.conversation(tx, batch.user_id)
    if rows := history.rows(tx, batch.user_id, after=state.watermark):
        summaries.set_aside(tx, rows, quote=False)
    post(
        tx, batch.user_id, _("Starting afresh. What we said so far stays in my memory."), batch.chat
    )
