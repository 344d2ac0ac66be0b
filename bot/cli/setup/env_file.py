"""Reading and editing a .env file, also a broken one, leaving every other line as it is."""

import io
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from bot.settings import SettingsError
from bot.text.decode import NotText, decode

BARE = re.compile(r"[\w:/.,@+=*-]+", re.ASCII)


class EnvFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    def values(self) -> dict[str, str]:
        """Whatever can be made out."""
        try:
            entries = self._entries()
        except SettingsError:
            return {}
        return {e.key: value for e in entries if e.key and (value := (e.value or "").strip())}

    def update(self, changes: Mapping[str, str | None]) -> None:
        """None removes a setting."""
        waiting = {name: value for name, value in changes.items() if value is not None}
        text = ""
        for entry in self._entries():
            if entry.key not in changes:
                text += entry.original.string
            else:
                text += _blank_lines(entry)
                text += _line(entry.key, waiting.pop(entry.key)) if entry.key in waiting else ""
        # In a broken file new lines go first, since an unclosed quote would swallow them.
        added = "".join(_line(name, value) for name, value in waiting.items())
        is_broken = any(entry.error for entry in self._entries())
        self._write(added + text if is_broken else text + added)

    def line_behind(self, fault: str) -> int | None:
        """The number of the line that an error from loading the settings is about."""
        try:
            entries = self._entries()
        except SettingsError:
            return None
        for entry in reversed(entries):
            number = _number(entry)
            if fault.startswith((f"{entry.key} ", f"Line {number} of {self.path} ")):
                return number
        return None

    def comment_out(self, number: int) -> None:
        self._write(
            "".join(
                re.sub(r"(?m)^(?=.)", "# ", entry.original.string)
                if _number(entry) == number
                else entry.original.string
                for entry in self._entries()
            )
        )

    def _entries(self) -> list[Binding]:
        try:
            text = decode(self.path.read_bytes())
        except FileNotFoundError:
            return []
        except (OSError, NotText) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise SettingsError(f"Cannot read {self.path}: {cause}.") from None
        return list(parse_stream(io.StringIO(text.removesuffix("\n") + "\n" if text else "")))

    def _write(self, text: str) -> None:
        """Whole or not at all, and private from its first byte."""
        path = self.path.resolve()
        if not text and not path.exists():
            return
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                draft = Path(scratch, "draft")
                draft.touch(0o600)
                with draft.open("wb") as file:
                    file.write(text.encode())
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(path)
        except OSError as error:
            raise SettingsError(f"Cannot write {self.path}: {error.strerror}.") from None


def _line(name: str, value: str) -> str:
    escaped = value.replace("\\", "\\\\").replace("'", "\\'")
    return f"{name}={value}\n" if BARE.fullmatch(value) else f"{name}='{escaped}'\n"


def _blank_lines(entry: Binding) -> str:
    """The parser counts the blank lines above an entry as part of it."""
    written = entry.original.string
    return "\n" * written[: len(written) - len(written.lstrip())].count("\n")


def _number(entry: Binding) -> int:
    return entry.original.line + len(_blank_lines(entry))
