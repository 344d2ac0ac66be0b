"""Keeping a tool's result to a size that is worth its tokens."""

from bot.agent.hooks import Stopped
from bot.agent.meter import Meter
from bot.agent.models.messages import ToolCall, UserMessage
from bot.agent.models.protocol import ModelError, Request
from bot.agent.token_budget import SizedModel
from bot.agent.work import Work
from bot.text.fence import fenced
from bot.text.prompts import prompt
from bot.text.size import cut

SUMMARISE_ABOVE = 16_000
"""Characters, for a tool that declares no cap."""


def capped(result: str, cap: int) -> str:
    if len(result) <= cap:
        return result
    return f"{result[:cap]}\n[truncated by tool cap: {len(result) - cap} more chars not shown]"


async def summarised(
    meter: Meter, work: Work, sized: SizedModel, call: ToolCall, result: str
) -> str:
    """The summariser has no tools, so the text that it reads can make it do nothing."""
    if len(result) <= SUMMARISE_ABOVE:
        return result
    budget = await sized.budget()
    text = f"Call: {call.name} {cut(call.arguments, 200)}\n{fenced(cut(result, budget.share(0.7)))}"
    request = Request(
        prompt(__file__, "summariser"), [UserMessage(text)], max_output_tokens=budget.reply
    )
    try:
        response = await meter.call(work, "summary", sized.model, request)
        summary = "" if response.cut_off else response.message.text.strip()
    except (ModelError, Stopped):
        summary = ""
    if not summary or len(summary) > SUMMARISE_ABOVE:
        return cut(result, SUMMARISE_ABOVE // 4)
    return f"[summary of a result of {len(result)} chars]\n{summary}"
