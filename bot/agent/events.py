"""What the loop reports while it works."""

from dataclasses import dataclass

from bot.agent.models.partial import PartialAnswer
from bot.agent.models.prices import Billed


@dataclass
class Tally:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    charged_usd: float = 0
    estimated_usd: float = 0

    @property
    def usd(self) -> float:
        return self.charged_usd + self.estimated_usd

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: n + getattr(other, name) for name, n in vars(self).items()})

    def __str__(self) -> str:
        return (
            f"calls={self.calls} input_tokens={self.input_tokens} "
            f"output_tokens={self.output_tokens} cached_tokens={self.cached_tokens} "
            f"usd={self.usd:.6f}"
        )


@dataclass(frozen=True)
class CostUpdated:
    purpose: str
    spec: Billed
    call: Tally
    so_far: Tally


@dataclass(frozen=True)
class ToolStarted:
    tool: str


@dataclass(frozen=True)
class ToolFinished:
    tool: str
    failed: bool


@dataclass(frozen=True)
class Writing:
    """The model has been asked for words that the user will read."""

    answer: PartialAnswer


Event = CostUpdated | ToolStarted | ToolFinished | Writing
