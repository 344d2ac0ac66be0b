"""Getting a small local model to call a tool, where it only says that it has, or that it cannot."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bot.agent.loop import Agent
from bot.agent.models.json_answer import record
from bot.agent.models.messages import JsonSchema, ToolSpec, UserMessage
from bot.agent.models.protocol import Request, Response
from bot.agent.models.repair import repair
from bot.agent.rounds import Round

CLAIM = re.compile(
    r"\b(?:I(?:['’]ve| have)?(?: now| just)? (?:set|saved|noted|added|created|remembered|cancell?ed"
    r"|removed|updated|changed|scheduled|written|sent)|I(?:['’]ll| will) (?:remind|remember|notify"
    r"|let you know|watch|keep)|you(?:['’]ll| will) be (?:reminded|notified)"
    r"|(?:reminder|zone|task|file)\b[^.\n]{0,60}\b(?:set|saved|added|created|cancell?ed|updated))\b",
    re.IGNORECASE,
)
REFUSAL = re.compile(
    r"\bI(?: (?:do not|don['’]t) have (?:the (?:cap)?ability|access)"
    r"| (?:cannot|can['’]t)|['’]m (?:unable|not able|not sure how))"
)
INSISTENCE = UserMessage(
    '[Which function does that need? Give its name and arguments as JSON, or {"name": "none"}.]'
)
MOST_TOKENS = 300


def evades(response: Response) -> bool:
    text = response.message.text
    return not response.message.calls and bool(CLAIM.search(text) or REFUSAL.search(text))


def changed_anything(agent: Agent, rounds: Sequence[Round]) -> bool:
    writers = {tool.name for tool in agent.tools if not tool.read_only}
    return any(
        step.call.name in writers and not step.result.startswith(("Error:", "Not run:"))
        for round in rounds
        for step in round.steps
    )


async def insist(agent: Agent, request: Request) -> Response | None:
    """Ask again, for an answer that can only be a call. None if it still makes none.

    This is not how it is asked at first, since it then finds a tool for "how are you?" too.
    """
    if not request.tools:
        return None
    choices = [*map(_call_of, request.tools), record(name={"const": "none"})]
    forced = replace(
        request,
        messages=[*request.messages, INSISTENCE],
        schema={"anyOf": choices},
        max_output_tokens=MOST_TOKENS,
    )
    response = await agent.ask(forced, [])
    # Some servers leave the call in the text, where it is looked for only without a schema.
    response = response and repair(response, request)
    return response if response and response.message.calls else None


def _call_of(tool: ToolSpec) -> JsonSchema:
    """It would leave out every argument that it may, so each plain text is required."""
    properties = tool.parameters.get("properties", {})
    texts = [name for name, schema in properties.items() if schema == {"type": "string"}]
    required = list(dict.fromkeys([*tool.parameters.get("required", ()), *texts]))
    return record(name={"const": tool.name}, arguments={**tool.parameters, "required": required})
