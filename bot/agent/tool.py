"""What a tool declares about itself."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from bot.agent.models.messages import JsonSchema, ToolSpec
from bot.agent.taint import Approval
from bot.agent.work import Work

A = TypeVar("A", bound=BaseModel)

ROOMY = 1000
"""Characters. A model seldom writes a longer argument unasked."""


class Arguments(BaseModel):
    """A base for a tool's arguments. A misspelt one goes back to the model as an error."""

    model_config = ConfigDict(extra="forbid")


class ToolError(Exception):
    """A failure that the model should hear of. Its message must hold no outside text."""


class OwnText(str):
    """A result in our words or the user's. Any other result is treated as outside text."""


@dataclass(frozen=True)
class ToolContext:
    user_name: str
    folder: Path
    work: Work = field(repr=False)
    """Internal."""


@dataclass(frozen=True)
class Tool(Generic[A]):
    name: str
    description: str
    arguments: type[A]
    run: Callable[[A, ToolContext], Awaitable[str]]
    cap: int | None = None
    """Most characters in a result. Without a cap, a large result is summarised."""

    concurrent: bool | Callable[[A], bool] = False
    approval: Approval | Callable[[A, ToolContext], Approval] = Approval.WHEN_TAINTED
    read_only: bool = False
    """It has no side effects: it may run again after a crash, and a sub-agent may use it."""

    users: frozenset[str] | None = None
    """The names of those who may use it. None is everyone."""

    schema: JsonSchema | None = None
    """Shown to the model in place of the one made from `arguments`."""

    @cached_property
    def spec(self) -> ToolSpec:
        schema = self.schema or _compact(self.arguments.model_json_schema())
        return ToolSpec(self.name, self.description, schema)


read_only_tool = partial(Tool, concurrent=True, approval=Approval.NEVER, read_only=True)


def _compact(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Drop what pydantic adds and no model needs, since every request pays for it."""
    kept = {key: value for key, value in schema.items() if not _goes_without_saying(key, value)}
    if kept.get("default", ...) is None:
        del kept["default"]
        choices = [choice for choice in kept.get("anyOf", ()) if choice != {"type": "null"}]
        if len(choices) == 1:
            del kept["anyOf"]
            kept |= choices[0]
    for group in ("properties", "$defs"):
        if group in kept:
            kept[group] = {name: _compact(inner) for name, inner in kept[group].items()}
    return kept


def _goes_without_saying(key: str, value: Any) -> bool:
    """The arguments are still checked against it, and a breach goes back to the model."""
    match key, value:
        case ("title", _) | ("additionalProperties", False) | ("default", "" | False):
            return True
        case ("pattern", r"\S" | r"\w"):  # Not blank.
            return True
    return key == "maxLength" and value >= ROOMY
