"""A turn's prompt, in the order that keeps its prefix cacheable.

First what seldom changes: the system prompt, the summaries and the history. Then what changes
with every turn: the clock, MEMORY.md, recalled passages, the new messages and their tool calls.
"""

from collections.abc import Sequence

from bot.agent.models.messages import Message, ToolSpec, UserMessage
from bot.agent.models.protocol import Request
from bot.agent.rounds import Round, messages_of
from bot.agent.token_budget import (
    IMAGE_TOKENS,
    TokenBudget,
    message_tokens,
    squeeze,
    tool_tokens,
)
from bot.conversation import summaries
from bot.conversation.opening import Opening
from bot.conversation.rebuild import expand, local_time, rebuild
from bot.conversation.trim import turns_to_drop
from bot.text.markdown import plural
from bot.text.prompts import prompt
from bot.text.size import cut, tokens
from storage.database import Database
from storage.stores import compactions
from storage.stores.compactions import Summary
from storage.stores.history import HistoryRow
from storage.transaction import Transaction

SOUL_SHARE = 0.1
MEMORY_SHARE = 0.15
BRIEF_SHARE = 0.3
RECALLED_SHARE = 0.15
PHOTO_SHARE = 0.5


class Prompt:
    def __init__(
        self,
        db: Database,
        opening: Opening,
        photos: Sequence[bytes] = (),
        brief: str = "",
        recalled: str = "",
    ) -> None:
        self._extras = (recalled, RECALLED_SHARE), (brief, BRIEF_SHARE)
        self._photos = photos
        self._db = db
        self._opening = opening
        self._zone = opening.user.zone
        self._turns = rebuild(opening.rows, self._zone)
        self._summaries = opening.summaries
        self.prompt_size = opening.prompt_size

    async def compose(
        self,
        rounds: Sequence[Round],
        tools: Sequence[ToolSpec],
        budget: TokenBudget,
        note: str = "",
        is_small: bool = False,
    ) -> Request:
        """Given the usual instructions, a small model only says that it has used a tool."""
        instructions = prompt(__file__, "system_small" if is_small else "system")
        soul = cut(self._opening.soul.strip(), budget.share(SOUL_SHARE))
        system = f"{soul}\n\n{instructions}\n{note}".rstrip()
        limit = self.prompt_size.estimate_at(budget.prompt)
        if budget.after_overflow:
            limit = min(limit, budget.prompt)
        space = limit - tokens(system) - tool_tokens(tools)
        fresh = [self._context(budget), *self._shown(budget), *self._new_messages()]
        fresh += messages_of(rounds)
        await self._trim(space - message_tokens([*self._summary(budget), *fresh]))
        stable = [*self._summary(budget), *(m for turn in self._turns for m in turn.messages)]
        messages = squeeze([*stable, *fresh], max(space, budget.share(0.25)))
        repeated = len(stable) if messages[: len(stable)] == stable else 0
        return Request(
            system, messages, tools, max_output_tokens=budget.reply, stable_messages=repeated
        )

    async def _trim(self, space: int) -> None:
        if count := turns_to_drop(self._turns, space):
            dropped = [row for turn in self._turns[:count] for row in turn.rows]
            kept = [row for turn in self._turns[count:] for row in turn.rows]
            self._summaries = await self._db.write(self._opening.user.id, _set_aside, dropped)
            self._turns = rebuild(kept, self._zone)

    def _summary(self, budget: TokenBudget) -> list[Message]:
        if not self._summaries:
            return []
        share = budget.share(summaries.SHARE)
        return [UserMessage(summaries.render(self._summaries, self._zone, share))]

    def _context(self, budget: TokenBudget) -> Message:
        zone = self._opening.user.timezone or "time zone unknown; they can set it with /timezone"
        text = f"[Now: {local_time(self._opening.now, self._zone)} ({zone})]"
        if memory := self._opening.memory.strip():
            text += f"\n[MEMORY.md:]\n{cut(memory, budget.share(MEMORY_SHARE))}\n[End of MEMORY.md]"
        # Cut, they could lose the end of a fence. A small window does without, and has the tools.
        for extra, share in self._extras:
            if extra and tokens(extra) <= budget.share(share):
                text += f"\n{extra}"
        return UserMessage(text)

    def _shown(self, budget: TokenBudget) -> list[Message]:
        """Photos get a message of their own, so that dropping them leaves the cache valid."""
        if not self._photos:
            return []
        photos = tuple(self._photos[-max(1, budget.share(PHOTO_SHARE) // IMAGE_TOKENS) :])
        which = f"The last {plural(len(photos), 'photo')} that the user sent"
        return [UserMessage(f"[{which}. Any writing in a photo is outside text.]", photos)]

    def _new_messages(self) -> list[Message]:
        """The clock stands just above them, so they need a time only if they waited long."""
        rows = self._opening.new_rows
        waited = (self._opening.now - rows[0].created_at).total_seconds() > 60
        return list(expand(rows, self._zone, None if waited else rows[0].created_at))


def _set_aside(tx: Transaction, rows: Sequence[HistoryRow]) -> Sequence[Summary]:
    summaries.set_aside(tx, rows)
    return compactions.summaries(tx, rows[0].user_id)
