"""Questions in the terminal. A script is asked nothing, and its first wrong answer ends the run."""

import getpass
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from bot.text.markdown import reveal

T = TypeVar("T")


class Rejected(Exception):
    """An answer did not work. The message says why, and never repeats a secret."""


class Asker:
    """Ctrl-C raises `KeyboardInterrupt`, and the end of the input `EOFError`."""

    def __init__(self, *, scripted: bool) -> None:
        self.scripted = scripted
        if sys.stdin.isatty() and not scripted:
            with suppress(ImportError):
                import readline  # noqa: F401  (gives `input` its line editing)

    def say(self, *lines: str) -> None:
        print(reveal("\n".join(lines)), flush=True)

    def text(self, question: str, default: str = "") -> str:
        shown = f"{question} [{default}]: " if default else f"{question}: "
        return input(reveal(shown)).strip() or default

    def secret(self, question: str) -> str:
        if sys.stdin.isatty():
            return getpass.getpass(f"{question}: ").strip()
        return input("" if self.scripted else f"{question}: ").strip()

    def confirm(self, question: str, *, default: bool) -> bool:
        while True:
            answer = self.text(f"{question} [{'Y/n' if default else 'y/N'}]").lower()
            if answer in ("", "y", "yes", "n", "no"):
                return answer.startswith("y") if answer else default

    def choose(self, question: str, options: Sequence[str], default: int = 0) -> int:
        numbers = [str(number) for number in range(1, len(options) + 1)]
        self.say(*(f"  {n}. {option}" for n, option in zip(numbers, options, strict=True)))
        while (answer := self.text(question, numbers[default])) not in numbers:
            self.say(f"Type a number from 1 to {len(options)}.")
        return numbers.index(answer)

    def until_accepted(self, attempt: Callable[[], T], *, optional: bool = False) -> T | None:
        """The user may give up on an `optional` step, which can fail for want of a network."""
        while True:
            try:
                return attempt()
            except Rejected as rejection:
                if self.scripted:
                    raise
                self.say(f"That did not work. {rejection}")
            if optional and not self.confirm("Try again?", default=True):
                return None


def checked(name: str, read: Callable[[str], T], text: str) -> T:
    """Read an answer as its setting will be read."""
    try:
        return read(text)
    except ValueError as error:
        raise Rejected(f"{name} {error}.") from None
