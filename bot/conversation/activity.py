"""What a waiting user is shown: the answer so far, and in plain words what is being done."""

import logging

from bot.agent.events import Event, ToolFinished, ToolStarted, Writing
from bot.agent.models.partial import PartialAnswer
from bot.text.markdown import escape

log = logging.getLogger(__name__)

READING = "Reading what you sent"
DOING = {
    "web_fetch": "Reading a web page",
    "shell": "Running a command",
    "delegate": "Looking into it",
    "calendar": "Checking your calendar",
    "file_write": "Writing a file",
    **dict.fromkeys(("file_read", "glob", "grep"), "Looking through your files"),
}


class Activity:
    def __init__(self) -> None:
        self.doing: list[str] = []
        self._answer = PartialAnswer()

    def note(self, event: Event) -> None:
        log.debug("progress %s", event)
        match event:
            case Writing(answer):
                self._answer = answer
            case ToolStarted(tool):
                self.doing.append(_in_words(tool))
            case ToolFinished(tool):
                self.doing.remove(_in_words(tool))

    def markdown(self) -> str:
        status = f"*{escape(self.doing[-1])}…*" if self.doing else ""
        return f"{self._answer.text}\n\n{status}".strip()


def _in_words(tool: str) -> str:
    if tool.startswith(("memory_", "tree_")):
        return "Searching my memory"
    return DOING.get(tool) or f"Using {' '.join(tool.replace('_', ' ').split())}"
