"""The messages and tools in a prompt, the same for every provider."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from bot.settings.models import ModelSpec

JsonSchema = Mapping[str, Any]


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: JsonSchema

    @cached_property
    def text(self) -> str:
        """All that a prompt holds of it. Kept, since every turn measures it several times."""
        return self.name + self.description + json.dumps(self.parameters)


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """As the model wrote them, which need not be valid JSON."""


@dataclass(frozen=True)
class UserMessage:
    text: str
    images: tuple[bytes, ...] = field(default=(), repr=False)
    """Each is a JPEG."""


@dataclass(frozen=True)
class AssistantMessage:
    text: str
    calls: tuple[ToolCall, ...] = ()
    reasoning: object = field(default=None, repr=False, compare=False)
    """What the provider wants back during a tool loop. Opaque, and never stored."""

    author: ModelSpec | None = field(default=None, repr=False, compare=False)
    """The model whose reasoning that is."""

    @property
    def written(self) -> str:
        return self.text + "".join(call.name + call.arguments for call in self.calls)


@dataclass(frozen=True)
class ToolResult:
    call: ToolCall
    text: str


Message = UserMessage | AssistantMessage | ToolResult
