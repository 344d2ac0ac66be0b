"""Finding the installed extensions."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any

from bot.extensions import SourceKind, StopHook, Tool
from bot.settings import SettingsError


@dataclass(frozen=True)
class Plugins:
    tools: list[Tool[Any]]
    stop_hooks: list[StopHook]
    sources: list[SourceKind]


def installed() -> Plugins:
    """One that will not load stops start-up, since it may be a limit that someone relies on."""
    return Plugins(
        _load("tidings.tools", _is_tool, "a Tool named with letters, digits, _ and -"),
        _load("tidings.stop_hooks", callable, "a function"),
        _load("tidings.sources", lambda kind: hasattr(kind, "poll"), "a SourceKind"),
    )


def _is_tool(value: object) -> bool:
    return isinstance(value, Tool) and bool(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", value.name))


def _load(group: str, fits: Callable[[object], bool], what: str) -> list[Any]:
    loaded = []
    for entry in sorted(entry_points(group=group), key=lambda entry: entry.name):
        try:
            loaded.append(entry.load())
        except Exception as error:
            raise SettingsError(f"The extension {entry.name} does not load: {error!r}") from None
        if not fits(loaded[-1]):
            raise SettingsError(f"The extension {entry.name} in {group} must be {what}.")
    return loaded
