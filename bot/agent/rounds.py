"""A round is one answer of the model that calls tools, together with their results."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from bot.agent.models.messages import AssistantMessage, Message, ToolCall, ToolResult
from bot.settings.models import ModelSpec
from bot.text.fence import fenced
from bot.text.storable import storable

UNKNOWN = "Interrupted: it is unknown whether this call took effect. It was not run again."
NOT_RUN = "Not run: the turn ended first."


class State(StrEnum):
    NEW = "new"
    APPROVED = "approved"
    STARTED = "started"
    PENDING = "pending"
    """It waits for the user's tap, and the turn ends."""

    DONE = "done"


@dataclass
class Step:
    call: ToolCall
    state: State = State.NEW
    result: str = ""
    outside: bool = False
    """The result holds outside text."""

    @property
    def settled(self) -> bool:
        return self.state in (State.DONE, State.PENDING)

    def finish(self, result: str, *, outside: bool = False) -> None:
        self.state, self.result, self.outside = State.DONE, storable(result), outside

    def abandon(self) -> None:
        self.finish(UNKNOWN if self.state == State.STARTED else NOT_RUN)


@dataclass
class Round:
    text: str
    steps: list[Step]
    reasoning: object = field(default=None, repr=False)
    author: ModelSpec | None = field(default=None, repr=False)

    @classmethod
    def of(cls, message: AssistantMessage) -> "Round":
        steps = [Step(ToolCall(c.id, c.name, storable(c.arguments))) for c in message.calls]
        return cls(storable(message.text), steps, message.reasoning, message.author)

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> "Round":
        steps = [
            Step(ToolCall(**step["call"]), State(step["state"]), step["result"], step["outside"])
            for step in stored["steps"]
        ]
        return cls(stored["text"], steps)

    def dump(self) -> dict[str, Any]:
        return {"text": self.text, "steps": [asdict(step) for step in self.steps]}

    @property
    def pending(self) -> list[Step]:
        return [step for step in self.steps if step.state == State.PENDING]

    def messages(self) -> Iterator[Message]:
        calls = tuple(step.call for step in self.steps)
        yield AssistantMessage(self.text, calls, self.reasoning, self.author)
        for step in self.steps:
            yield ToolResult(step.call, fenced(step.result) if step.outside else step.result)


def messages_of(rounds: Sequence[Round]) -> list[Message]:
    return [message for round in rounds for message in round.messages()]


def identity(call: ToolCall) -> tuple[str, str]:
    """The same for two calls that differ only in spacing or in the order of their arguments."""
    try:
        return call.name, json.dumps(json.loads(call.arguments), sort_keys=True)
    except (ValueError, RecursionError):
        return call.name, call.arguments


def repeats(rounds: Sequence[Round]) -> int:
    """In how many rounds the most repeated of the latest calls has been made."""
    calls = [{identity(step.call) for step in round.steps} for round in rounds]
    made = Counter(call for round in calls for call in round)
    return max((made[call] for call in calls[-1]), default=0) if calls else 0
