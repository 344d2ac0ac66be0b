from bot.agent.models.messages import AssistantMessage, ToolCall, ToolResult, ToolSpec, UserMessage
from bot.agent.models.protocol import Request

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "days": {"type": "integer"}},
    "required": ["city"],
}
WEATHER = ToolSpec("weather", "The forecast for a city.", SCHEMA)
CALL = ToolCall("call_old", "weather", '{"city": "Oslo"}')
TOOL_TURN = [
    UserMessage("Weather in Oslo?"),
    AssistantMessage("", (CALL,)),
    ToolResult(CALL, "Sleet."),
    AssistantMessage("It is sleeting."),
]


def ask(text="Hello", *, after=(), **options):
    return Request("Be brief.", [*after, UserMessage(text)], **options)
