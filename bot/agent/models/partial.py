"""An answer while it is being written."""

import re

from bot.agent.models.markup import extract_calls, without_thinking
from bot.text.size import tokens
from bot.text.storable import storable

_MAY_BE_A_CALL = re.compile(r"(?:`{1,3}\w*\s*)?\[?\s*(?:\{|\Z)")
_MAY_BE_A_TAG = re.compile(r"[<\[][^\s>\]]{0,30}\Z")


class PartialAnswer:
    """Deltas come far more often than anyone looks, so the text is cleaned when it is read."""

    def __init__(self) -> None:
        self.restart()

    def restart(self, *, inside_thinking: bool = False) -> None:
        """A failed attempt's words go. Some chat templates open the thinking block themselves."""
        self._deltas = ["<think>"] if inside_thinking else []
        self._hidden: list[str] = []
        self.characters = 0

    def add(self, text: str, hidden: str = "") -> None:
        """Thinking and tool calls are hidden: they are counted, but never shown."""
        self._deltas.append(text)
        self._hidden.append(hidden)
        self.characters += len(text) + len(hidden)

    @property
    def tokens(self) -> int:
        return tokens("".join([*self._deltas, *self._hidden]))

    @property
    def raw_text(self) -> str:
        return "".join(self._deltas)

    @property
    def text(self) -> str:
        """What can be shown so far: no thinking, and nothing that may become a tool call."""
        text = without_thinking(storable(self.raw_text))
        if _MAY_BE_A_CALL.match(text):
            return ""
        return _MAY_BE_A_TAG.sub("", extract_calls(text, {})[0]).rstrip()
