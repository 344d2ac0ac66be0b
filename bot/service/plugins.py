"""Finding the installed extensions."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import EntryPoints, entry_points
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
    find = entry_points().select
    return Plugins(
        _load(find(group="tidings.tools"), _is_tool, "a Tool named with letters, digits, _ and -"),
        _load(find(group="tidings.stop_hooks"), callable, "a function"),
        _load(find(group="tidings.sources"), lambda kind: hasattr(kind, "poll"), "a SourceKind"),
    )


def _is_tool(value: object) -> bool:
    return isinstance(value, Tool) and bool(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", value.name))


def _load(found: EntryPoints, fits: Callable[[object], bool], what: str) -> list[Any]:
    loaded = []
    for entry in sorted(found, key=lambda entry: entry.name):
        try:
            loaded.append(entry.load())
        except Exception as error:
            raise SettingsError(f"The extension {entry.name} does not load: {error!r}") from None
        if not fits(loaded[-1]):
            raise SettingsError(f"The extension {entry.name} in {entry.group} must be {what}.")
    return loaded
