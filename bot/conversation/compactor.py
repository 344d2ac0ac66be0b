"""The background job that turns set-aside turns into a summary and edits to MEMORY.md."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from zoneinfo import ZoneInfo

from bot.agent.hooks import Stopped
from bot.agent.meter import Meter
from bot.agent.models.messages import UserMessage
from bot.agent.models.protocol import ContextOverflow, ModelError, Request
from bot.agent.rounds import Round
from bot.agent.token_budget import SizedModel, TokenBudget
from bot.agent.work import Work
from bot.conversation import summaries
from bot.conversation.memory_edits import MEMORY_BUDGET, SCHEMA, BadAnswer, Edits, apply, read_edits
from bot.conversation.rebuild import by_turn, local_time, typed_in
from bot.delivery.dispatcher import Dispatcher, back_off
from bot.memory.documents.marks import is_marked
from bot.memory.documents.store import MEMORY, DocumentStore
from bot.text.markdown import shorten
from bot.text.prompts import prompt
from bot.text.size import cut, tokens
from storage.database import Database
from storage.locks import Locks
from storage.stores import compactions, history, users
from storage.stores.compactions import Compaction, Summary
from storage.stores.history import HistoryRow, Kind
from storage.stores.users import User
from storage.transaction import Transaction

log = logging.getLogger(__name__)

TRANSCRIPT_SHARE = 0.6
MEMORY_SHARE = 0.25
SUMMARY_TOKENS = 600

MENTIONS = {
    Kind.ALERT: "The heartbeat sent the user an alert.",
    Kind.FORWARD: "The user forwarded a message.",
    Kind.QUOTE: "The user quoted a message.",
    Kind.FILE: "The user sent a file.",
}


@dataclass(frozen=True)
class Stretch:
    user: User
    compaction: Compaction
    rows: Sequence[HistoryRow]
    memory: str
    erasures: int
    tainted: bool
    """What the model is shown may retell outside text."""


@dataclass(eq=False)
class Compactor:
    db: Database
    locks: Locks
    documents: DocumentStore
    meter: Meter
    model: SizedModel

    def __post_init__(self) -> None:
        self.queue = Dispatcher(self.db, compactions.TOPIC, _find, self._compact, gives_way=True)

    async def _compact(self, user_id: int, _: None) -> None:
        async with self.locks.hold(f"compaction-{user_id}"):
            budget = await self.model.budget()
            stretch = await self.db.write(user_id, self._open, user_id, budget)
            if stretch is None:
                return
            work = Work(stretch.user)
            try:
                edits = await self._ask(work, "compaction", _describe(stretch, budget))
                edits = edits.about(stretch.memory)
                if stretch.tainted:
                    edits = await asyncio.to_thread(edits.borne_out_by, typed_in(stretch.rows))
                await self.db.write(user_id, self._finish, stretch, edits)
            except Exception as error:  # Whatever the cause, each try is paid for: back off.
                log.warning("compaction.failed user=%d cause=%s", user_id, type(error).__name__)
                await self.db.write(user_id, _retry_later, stretch.compaction.id)
                return
            await self._roll_up(work, budget)

    def _open(self, tx: Transaction, user_id: int, budget: TokenBudget) -> Stretch | None:
        compaction = compactions.next_ready(tx, user_id)
        if compaction is None:
            return None
        user = users.get(tx, user_id)
        rows = history.rows(
            tx, user_id, after=compaction.first_seq - 1, through=compaction.last_seq
        )
        fitting = _rows_that_fit(rows, user, budget.share(TRANSCRIPT_SHARE))
        if rest := rows[len(fitting) :]:
            quote = summaries.QUOTES in compactions.summary(tx, user_id, rows[0].seq).text
            compaction.last_seq = fitting[-1].seq
            compactions.add(tx, compaction, summaries.stand_in(fitting, quote=quote))
            summaries.queue_compaction(tx, rest, quote=quote)
        memory = self.documents.read(tx, user, MEMORY)
        stand_in = compactions.summary(tx, user_id, compaction.first_seq)
        tainted = stand_in.tainted or is_marked(tx, user_id, memory)
        erasures = history.conversation(tx, user_id).erasures
        return Stretch(user, compaction, fitting, memory, erasures, tainted)

    async def _ask(self, work: Work, instructions: str, text: str) -> Edits:
        system, budget = prompt(__file__, instructions), await self.model.budget()
        message = UserMessage(cut(text, budget.prompt - tokens(system)))
        request = Request(system, [message], schema=SCHEMA, max_output_tokens=budget.reply)
        try:
            response = await self.meter.call(work, "compaction", self.model.model, request)
        except ContextOverflow:
            # The next try splits the stretch. Cutting it now would leave its middle unread.
            await self.model.shrink(request)
            raise
        return read_edits(response)

    def _finish(self, tx: Transaction, stretch: Stretch, edits: Edits) -> None:
        user = stretch.user
        if history.conversation(tx, user.id).erasures != stretch.erasures:
            return  # It stays pending, and is read again without what was erased.
        compaction = tx.get_one(Compaction, stretch.compaction.id)
        left_over = apply(tx, self.documents, user, compaction, edits, tainted=stretch.tainted)
        compaction.finished_at = tx.now
        summary = compactions.summary(tx, user.id, compaction.first_seq)
        summary.text = " ".join([cut(edits.summary, SUMMARY_TOKENS), *left_over])
        summary.stand_in, summary.tainted = False, stretch.tainted
        log.info(
            "compaction.summary user=%d first_seq=%d last_seq=%d "
            "memory_lines_added=%d memory_lines_removed=%d",
            user.id,
            compaction.first_seq,
            compaction.last_seq,
            compaction.memory_lines_added,
            compaction.memory_lines_removed,
        )

    async def _roll_up(self, work: Work, budget: TokenBudget) -> None:
        """Merge the older summaries once all have outgrown their share of the prompt."""
        older, erasures = await self.db.write(work.user.id, _to_roll_up, work.user, budget)
        if len(older) < 2:
            return
        text = "\n".join(summaries.dated(summary, work.user.zone) for summary in older)
        try:
            merged = await self._ask(work, "roll_up", text)
        except (ModelError, Stopped, BadAnswer) as error:
            # The next compaction tries again.
            log.warning("roll_up.failed user=%d cause=%s", work.user.id, type(error).__name__)
            return
        shortened = cut(merged.summary, budget.share(summaries.SHARE / 3))
        await self.db.write(work.user.id, _merge, older, shortened, erasures)


def _find(tx: Transaction) -> dict[int, None]:
    return dict.fromkeys(compactions.users_ready(tx))


def _retry_later(tx: Transaction, compaction_id: int) -> None:
    compaction = tx.get_one(Compaction, compaction_id)
    compaction.failures += 1
    compaction.ready_at = tx.now + back_off(compaction.failures, 5, 6 * 3600)


def _rows_that_fit(rows: Sequence[HistoryRow], user: User, space: int) -> list[HistoryRow]:
    """Whole turns, and at least one. The compaction model's window may be the smaller one."""
    fitting: list[HistoryRow] = []
    for turn in by_turn(rows):
        space -= tokens(transcript(turn, user.zone))
        if fitting and space < 0:
            break
        fitting += turn
    return fitting


def _describe(stretch: Stretch, budget: TokenBudget) -> str:
    memory = cut(stretch.memory.strip(), budget.share(MEMORY_SHARE))
    return (
        f"# MEMORY.md ({len(stretch.memory)} of {MEMORY_BUDGET} characters used)\n{memory}\n\n"
        f"# Conversation\n{transcript(stretch.rows, stretch.user.zone)}"
    )


def _to_roll_up(tx: Transaction, user: User, budget: TokenBudget) -> tuple[list[Summary], int]:
    erasures = history.conversation(tx, user.id).erasures
    every = compactions.summaries(tx, user.id)

    def size(some: Sequence[Summary]) -> int:
        return sum(tokens(summaries.dated(summary, user.zone)) for summary in some)

    share = budget.share(summaries.SHARE)
    # Only neighbours merge, and a compaction that keeps failing must not stop those after it.
    runs = (list(run) for stand_in, run in groupby(every, lambda s: s.stand_in) if not stand_in)
    run = next((run for run in runs if len(run) > 1), [])
    count = 2 if size(every) > share else 0
    while 0 < count < len(run) and size(run[count:]) > share / 3:
        if size(run[: count + 1]) > budget.share(TRANSCRIPT_SHARE):
            break
        count += 1
    return run[:count], erasures


def _merge(tx: Transaction, older: Sequence[Summary], text: str, erasures: int) -> None:
    user_id = older[0].user_id
    if history.conversation(tx, user_id).erasures == erasures:
        merged, *others = (compactions.summary(tx, user_id, old.first_seq) for old in older)
        merged.text, merged.last_at = text, others[-1].last_at
        for summary in others:
            merged.tainted |= summary.tainted
            tx.delete(summary)


def transcript(rows: Sequence[HistoryRow], zone: ZoneInfo) -> str:
    """The conversation as the model reads it. Alerts and outside results are only mentioned.

    A summary stays in the prompt for good, and must not carry a stranger's words there. Alerts stay
    in the memory tree, where they count as outside text.
    """
    lines, shown_time = [], None
    for row in rows:
        if (time := local_time(row.created_at, zone)) != shown_time:
            lines.append(f"[{time}]")
            shown_time = time
        lines.extend(_transcript_lines(row))
    return "\n".join(lines)


def _transcript_lines(row: HistoryRow) -> Iterator[str]:
    if row.kind in MENTIONS:
        yield f"[{MENTIONS[row.kind]}]"
    elif row.kind == Kind.NOTE:
        yield f"[{row.text}]"
    else:
        for step in (step for stored in row.rounds for step in Round.load(stored).steps):
            result = "(outside text)" if step.outside else shorten(step.result, 200)
            yield f"[Tool {step.call.name}: {result}]"
        if row.text:
            # Indented, so that no line of a message can pose as another speaker's.
            text = row.text.replace("\n", "\n  ")
            yield f"{'User' if row.kind == Kind.USER else 'Assistant'}: {text}"
