"""What a waiting user is shown: the answer so far, and in plain words what is being done."""

import logging

from bot.agent.events import Event, ToolFinished, ToolStarted, Writing
from bot.agent.models.partial import PartialAnswer
from bot.text.deferred import translated
from bot.text.i18n import N_
from bot.text.markdown import escape

log = logging.getLogger(__name__)

READING = N_("Reading what you sent")
DOING = {
    "web_fetch": N_("Reading a web page"),
    "web_search": N_("Searching the web"),
    "shell": N_("Running a command"),
    "delegate": N_("Looking into it"),
    "calendar": N_("Checking your calendar"),
    "file_write": N_("Writing a file"),
    **dict.fromkeys(("file_read", "glob", "grep"), N_("Looking through your files")),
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
        status = f"*{escape(translated(self.doing[-1]))}…*" if self.doing else ""
        return f"{self._answer.text}\n\n{status}".strip()


def _in_words(tool: str) -> str:
    if tool.startswith(("memory_", "tree_")):
        return N_("Searching my memory")
    return DOING.get(tool) or N_("Using {tool}", tool=" ".join(tool.replace("_", " ").split()))
