"""Choosing what leaves the prompt."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.agent.token_budget import message_tokens
from bot.conversation.rebuild import PastTurn

REFILL = 0.5
"""A trim leaves this share of the space in use, so that the next one is many turns away."""

MOST_TURNS_KEPT = 10


@dataclass(frozen=True)
class PromptSize:
    """What the provider counted for the last prompt, beside what we had estimated for it."""

    reported: int = 0
    estimated: int = 0

    def estimate_at(self, limit: int) -> int:
        """The estimate at which a prompt reaches `limit` real tokens."""
        if self.reported * 2 <= self.estimated:
            return limit  # No count yet, or one from a server that cut the prompt unasked.
        if self.reported <= limit:
            return self.estimated + limit - self.reported
        return self.estimated * limit // self.reported


def turns_to_drop(turns: Sequence[PastTurn], space: int) -> int:
    """How many of the oldest turns must go for the rest to fit in `space` tokens."""
    sizes = [message_tokens(turn.messages) for turn in turns]
    size = sum(sizes)
    if size <= space:
        return 0
    dropped, droppable = 0, _latest_exchange(turns)
    while dropped < droppable and size > space * REFILL:
        size -= sizes[dropped]
        dropped += 1
    return dropped


def _latest_exchange(turns: Sequence[PastTurn]) -> int:
    """Where the turns that always stay begin: at our last reply, unless much has happened since."""
    recent = range(max(0, len(turns) - MOST_TURNS_KEPT), len(turns))
    return max((n for n in recent if turns[n].answered), default=max(0, len(turns) - 1))
