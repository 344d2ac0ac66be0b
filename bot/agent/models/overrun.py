"""Holds an answer to the reply limit when its server does not."""

from dataclasses import replace

from bot.agent.models.messages import AssistantMessage
from bot.agent.models.partial import PartialAnswer
from bot.agent.models.protocol import Response, Usage
from bot.agent.models.wire import OnDelta, Overrun
from bot.text.size import pieces, tokens

CHARACTERS_PER_TOKEN = 6
"""More than prose averages in any language, so an answer within the limit is never cut."""


def guarded(partial: PartialAnswer, limit: int) -> OnDelta:
    """Passes a stream on, and ends it by raising `Overrun`."""

    def add(text: str, hidden: str) -> None:
        partial.add(text, hidden)
        if partial.characters > limit * CHARACTERS_PER_TOKEN:
            raise Overrun

    return add


def within_limit(response: Response, limit: int) -> Response:
    """Cut an answer that came in one piece, if it is far past the limit."""
    if len(response.message.written) <= limit * CHARACTERS_PER_TOKEN:
        return response
    written = response.usage.output_tokens or tokens(response.message.written)
    return _cut(response.message.text, replace(response.usage, output_tokens=written), limit)


def as_far_as_read(overrun: Overrun, partial: PartialAnswer, limit: int) -> Response:
    """No usage has come, so the output is estimated from what was read."""
    # Not the sum: what could be salvaged from the unparsed bytes is in the partial answer too.
    read = max(partial.tokens, tokens(overrun.unparsed.decode(errors="ignore")))
    return _cut(partial.raw_text, Usage(output_tokens=read), limit)


def _cut(text: str, usage: Usage, limit: int) -> Response:
    start = next(iter(pieces(text, limit)), "")
    return Response(AssistantMessage(start), usage, cut_off=True, overran=True)
