"""Line editing, history and rendered Markdown, for a person at a terminal.

The history is not written to disk, so it leaves nothing that /forget would miss.
"""

from collections.abc import AsyncIterator
from typing import TextIO

from prompt_toolkit import PromptSession
from prompt_toolkit.application import in_terminal
from prompt_toolkit.input import create_input
from prompt_toolkit.output import create_output
from rich.console import Console
from rich.markdown import Markdown

from channels.markup.parse import parse
from channels.markup.render import render
from channels.markup.spans import plain, trimmed
from channels.terminal.links import with_whole_links


class _Interrupted(Exception):
    """Ctrl-C. A `KeyboardInterrupt` would tear through the event loop."""


class Screen:
    interactive = True

    def __init__(self, stdin: TextIO, stdout: TextIO) -> None:
        self._console = Console(file=stdout, markup=False, highlight=False, emoji=False)
        self._prompt: PromptSession[str] = PromptSession(
            "> ",
            input=create_input(stdin),
            output=create_output(stdout),
            interrupt_exception=_Interrupted,
        )

    async def lines(self) -> AsyncIterator[str]:
        while True:
            try:
                # Signals and the loop's exception handler belong to the application.
                yield await self._prompt.prompt_async(
                    handle_sigint=False, set_exception_handler=False
                )
            except EOFError:
                return
            except _Interrupted:
                # Ctrl-C drops the line being typed, and ends the chat if there is none.
                if not self._prompt.default_buffer.text:
                    return

    async def show(self, markdown: str, before: str, after: str) -> None:
        # This takes the prompt off the screen, and puts it back with what was being typed.
        async with in_terminal():
            self._console.print(before, end="")
            self._print(markdown)
            self._console.print(after, style="dim")

    def _print(self, markdown: str) -> None:
        # Addresses are shown, since not every terminal can open a hidden link.
        spans = trimmed(render(markdown))
        if "://" in plain(spans):
            self._console.print(with_whole_links(spans, self._console.width), soft_wrap=True)
            return
        document = Markdown("", hyperlinks=False)
        # Rich's own parser would drop anything that looks like HTML, and join lines.
        document.parsed = parse(markdown)
        self._console.print(document)
