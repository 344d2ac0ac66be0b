"""The kinds of source that come built in. A new one needs only its place in `BUILT_IN`."""

from collections.abc import Iterable, Mapping

from bot.settings.oauth import OAuthClient
from bot.sources.contract import SourceError, SourceKind
from bot.sources.kinds.accounts.account import Account
from bot.sources.kinds.accounts.google import Google
from bot.sources.kinds.accounts.microsoft import Microsoft
from bot.sources.kinds.calendars import CalDav, Ics
from bot.sources.kinds.folder import Folder
from bot.sources.kinds.imap import Imap
from bot.sources.kinds.web import Feed, Page
from storage.stores.sources import Source

BUILT_IN: list[SourceKind] = [Imap(), Ics(), CalDav(), Feed(), Page(), Folder()]
PROVIDERS = (Google, Microsoft)
"""Each makes a kind too, once it is given the owner's OAuth client."""


def all_kinds(
    extra: Iterable[SourceKind] = (), clients: Mapping[str, OAuthClient] | None = None
) -> dict[str, SourceKind]:
    """By name. A built-in kind wins, so that no extension is handed its sources' passwords."""
    accounts = [Account(one((clients or {}).get(one.name, OAuthClient()))) for one in PROVIDERS]
    kinds: list[SourceKind] = [*extra, *BUILT_IN, *accounts]
    return {kind.name: kind for kind in kinds}


def sends_mail(kind: SourceKind) -> bool:
    return isinstance(kind, Imap | Account)


def can_write(kind: SourceKind) -> bool:
    return sends_mail(kind) or isinstance(kind, CalDav)


def item_kinds(kind: SourceKind, settings: Mapping[str, str]) -> list[str]:
    return kind.item_kinds(settings) if isinstance(kind, Account) else [kind.source_kind]


def yields(source: Source, item_kind: str) -> bool:
    """An account at one of the providers may bring both mail and events."""
    return source.source_kind == item_kind or any(source.kind == one.name for one in PROVIDERS)


def kind_of(name: str, kinds: Mapping[str, SourceKind]) -> SourceKind:
    if name not in kinds:
        raise SourceError(
            f"There is no kind of source called “{name}”: "
            f"use {', '.join(kinds)}, or install the extension that provides it."
        )
    return kinds[name]
