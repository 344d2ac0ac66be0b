"""Keeping what was worked out about a line, so that an edit costs only the lines it changes."""

from collections.abc import Callable
from functools import cache
from typing import Concatenate, ParamSpec, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")

CHARACTERS_CACHED = 1_000_000
ENTRY_CHARACTERS = 100
"""What an entry costs besides its text."""


def cached_by_line(read: Callable[Concatenate[str, P], T]) -> Callable[Concatenate[str, P], T]:
    """`functools.cache`, emptied when it holds too much text. A line can be of any length."""
    held = 0

    @cache
    def cached(text: str, /, *args: P.args, **kwargs: P.kwargs) -> T:
        nonlocal held
        if held > CHARACTERS_CACHED:
            cached.cache_clear()
            held = 0
        held += len(text) + ENTRY_CHARACTERS
        return read(text, *args, **kwargs)

    return cast(Callable[Concatenate[str, P], T], cached)
