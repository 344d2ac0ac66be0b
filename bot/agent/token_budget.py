"""How much fits in a model's window, and making a request fit."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from bot.agent.fallback import ModelOrFallback
from bot.agent.models.messages import AssistantMessage, Message, ToolResult, ToolSpec, UserMessage
from bot.agent.models.prices import is_free
from bot.agent.models.prompt import alternating
from bot.agent.models.protocol import Request
from bot.settings.models import REPLY_TOKENS, ModelSpec
from bot.text.size import cut, fair_share, tokens

FRAME_TOKENS = 5
"""What a chat template wraps around each message or call."""

IMAGE_TOKENS = 1600
SHORTEST_CUT = 30
SMALLEST_PROMPT = 1000
TOOLS_SHARE = 0.35
OVERFLOW_TRIES = 5
SMALL_PARAMETERS = 6_000_000_000
ROUNDS_CUT = UserMessage("[cut to fit: earlier tool calls not shown]")


@dataclass(frozen=True)
class TokenBudget:
    prompt: int
    reply: int
    after_overflow: bool = False
    """The provider has just refused a prompt, so its earlier counts promise nothing."""

    def share(self, fraction: float) -> int:
        return int(self.prompt * fraction)


class SizedModel:
    """A model, with what we know or have learnt about its window."""

    def __init__(self, model: ModelOrFallback, most_prompt_tokens: int) -> None:
        self.model = model
        self._usual = most_prompt_tokens, model.spec.reply_tokens
        self._shrunk: dict[ModelSpec, tuple[int, int]] = {}
        """Most tokens in a prompt and in a reply. A fallback's limits are not the first model's."""

    async def is_small(self) -> bool:
        """Such a model needs shorter instructions and simpler questions."""
        size = await self.model.parameters() if is_free(self.model.spec) else None
        return size is not None and size < SMALL_PARAMETERS

    async def budget(self) -> TokenBudget:
        most, most_reply = self._shrunk.get(self.model.spec, self._usual)
        window = await self.model.window()
        if window is None:
            return TokenBudget(most, most_reply)
        # A limit that the owner has raised may take all that the prompt does not need.
        spare = window - most if most_reply > REPLY_TOKENS else 0
        reply = min(most_reply, max(window // 4, spare))
        return TokenBudget(min(most, window - reply), reply)

    async def budget_after(self, refused: Request) -> TokenBudget:
        """A budget whose prompt is clearly smaller than the request that was refused."""
        budget = await self.budget()
        prompt = min(budget.prompt, int(request_tokens(refused) * 0.75))
        return TokenBudget(prompt, min(budget.reply, max(256, prompt // 3)), after_overflow=True)

    async def shrink(self, refused: Request) -> None:
        """Use the smaller budget of `budget_after` from now on."""
        budget = await self.budget_after(refused)
        _most, most_reply = self._shrunk.get(self.model.spec, self._usual)
        reply = min(most_reply, max(SMALLEST_PROMPT // 2, budget.reply))
        self._shrunk[self.model.spec] = max(SMALLEST_PROMPT, budget.prompt), reply


def message_tokens(messages: Iterable[Message]) -> int:
    total = 0
    for message in messages:  # Not nested generators, which take twice as long on a long history.
        total += _image_tokens(message)
        for text in _texts(message):
            total += tokens(text) + FRAME_TOKENS
    return total


def tool_tokens(tools: Iterable[ToolSpec]) -> int:
    return sum(tokens(tool.text) + 4 * FRAME_TOKENS for tool in tools)


def request_tokens(request: Request) -> int:
    return tokens(request.system) + tool_tokens(request.tools) + message_tokens(request.messages)


def tools_that_fit(tools: Sequence[ToolSpec], budget: TokenBudget) -> list[ToolSpec]:
    """In a small window the later tools are left out, to keep room for the conversation."""
    kept, left = [], budget.share(TOOLS_SHARE)
    for tool in tools:
        if (size := tool_tokens([tool])) <= left:
            kept.append(tool)
            left -= size
    return kept


def squeeze(messages: Sequence[Message], most_tokens: int) -> list[Message]:
    """Cut the longest texts until all fit. A call is never parted from its result."""
    if message_tokens(messages) <= most_tokens:
        return list(messages)
    most_tokens -= sum(map(_image_tokens, messages))
    if _least_tokens(messages) > most_tokens:
        messages = _fewer(messages, most_tokens)
    sizes = [tokens(text) for message in messages for text in _texts(message)]
    cap = max(SHORTEST_CUT, fair_share(sizes, most_tokens - FRAME_TOKENS * len(sizes)))
    return [_cut_message(message, cap) for message in messages]


def _least_tokens(messages: Iterable[Message]) -> int:
    texts = (text for message in messages for text in _texts(message))
    return sum(min(tokens(text), SHORTEST_CUT) + FRAME_TOKENS for text in texts)


def _fewer(messages: Sequence[Message], most_tokens: int) -> list[Message]:
    """For too many messages to fit however short: drop the oldest rounds, and join a burst."""
    kept = alternating(messages)
    excess = _least_tokens([ROUNDS_CUT, *kept]) - most_tokens
    dropping = False
    for position, message in enumerate(kept):
        if not isinstance(message, ToolResult):
            dropping = excess > 0 and isinstance(message, AssistantMessage) and bool(message.calls)
        if dropping:
            excess -= _least_tokens([message])
            kept[position] = ROUNDS_CUT
    return alternating(message for message, _ in groupby(kept))


def _image_tokens(message: Message) -> int:
    return IMAGE_TOKENS * len(message.images) if isinstance(message, UserMessage) else 0


def _texts(message: Message) -> list[str]:
    if isinstance(message, AssistantMessage) and message.calls:
        return [message.text, *(call.name + call.arguments for call in message.calls)]
    return [message.text]


def _cut_message(message: Message, cap: int) -> Message:
    if isinstance(message, AssistantMessage):
        # Half a JSON object would be refused.
        gone = json.dumps({"cut_to_fit": "arguments not shown"})
        calls = (
            c if tokens(c.arguments) <= cap else replace(c, arguments=gone) for c in message.calls
        )
        message = replace(message, calls=tuple(calls))
    return replace(message, text=cut(message.text, cap))
