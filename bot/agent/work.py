"""One piece of paid work: a turn, a tick or a compaction, with any sub-agents that it starts."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from bot.agent.events import Event, Tally
from bot.agent.links import Links
from bot.agent.tool import Approval
from channels.messages import Chat
from storage.users import User

log = logging.getLogger(__name__)


@dataclass
class Taint:
    """How much outside text could be steering the model, and what the user has said themselves."""

    in_prompt: bool = False
    """Outside text, or a reply, summary or fact that may retell some."""

    this_turn: bool = False
    typed: Sequence[str] = ()
    """The user's own words in this turn."""

    links: Links = field(default_factory=Links)

    def read_outside_text(self) -> None:
        self.in_prompt = self.this_turn = True

    def demands_tap(self, approval: Approval) -> bool:
        return {
            Approval.NEVER: False,
            Approval.AFTER_READING: self.this_turn,
            Approval.WHEN_TAINTED: self.in_prompt,
            Approval.ALWAYS: True,
        }[approval]


def _log_event(event: Event) -> None:
    log.debug("progress %s", event)


@dataclass
class Work:
    user: User
    chat: Chat | None = None
    """Where the user is waiting. Work without one is background work."""

    tally: Tally = field(default_factory=Tally)
    taint: Taint = field(default_factory=Taint)
    emit: Callable[[Event], None] = _log_event

    @property
    def background(self) -> bool:
        return self.chat is None
