"""When a tool call needs the user's tap, and the outside text that decides it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from bot.agent.links import Links


class Approval(Enum):
    """When a call needs the user's tap."""

    NEVER = auto()
    AFTER_READING = auto()
    """In a turn that itself read outside text, or that answers an alert."""

    WHEN_TAINTED = auto()
    """While outside text, or anything that may retell some, is in the prompt."""

    ALWAYS = auto()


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
