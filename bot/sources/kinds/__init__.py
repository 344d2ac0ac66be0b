"""The kinds of source that come built in. A new one needs only its place in `BUILT_IN`."""

from collections.abc import Iterable, Mapping

from bot.sources.contract import SourceError, SourceKind
from bot.sources.kinds.calendars import CalDav, Ics
from bot.sources.kinds.folder import Folder
from bot.sources.kinds.imap import Imap
from bot.sources.kinds.web import Feed, Page

BUILT_IN: list[SourceKind] = [Imap(), Ics(), CalDav(), Feed(), Page(), Folder()]


def all_kinds(extra: Iterable[SourceKind] = ()) -> dict[str, SourceKind]:
    """By name. A built-in kind wins, so that no extension is handed its sources' passwords."""
    return {kind.name: kind for kind in [*extra, *BUILT_IN]}


def kind_of(name: str, kinds: Mapping[str, SourceKind]) -> SourceKind:
    if name not in kinds:
        raise SourceError(
            f"There is no kind of source called “{name}”: "
            f"use {', '.join(kinds)}, or install the extension that provides it."
        )
    return kinds[name]
