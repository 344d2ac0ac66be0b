"""Which URLs may be fetched without a tap while outside text is in the prompt.

A URL that the model composed could carry the user's data to whoever steered it. So could its
choice among many links, which is why a turn follows only a few.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from bot.net.sites import site_of

FETCH_TOOL, SEARCH_TOOL = "web_fetch", "web_search"
MOST_FOLLOWED = 3
URL = re.compile(
    r"""(?:https?://|(?<![\w@.-])(?=[\w-]{1,63}\.[a-z0-9]))[^\s<>"'\]]+""", re.IGNORECASE
)


@dataclass(frozen=True)
class FetchedPage:
    request: str
    """What the model wrote to get it."""

    text: str

    @classmethod
    def of_search(cls, query: str, results: str) -> "FetchedPage":
        return cls(f"search?{query}", results)


@dataclass
class Links:
    typed: Sequence[str] = ()
    """The user's own messages in the prompt."""

    fetched_as_typed: set[str] = field(default_factory=set)
    allowed_sites: frozenset[str] = frozenset()
    pages: list[FetchedPage] = field(default_factory=list)
    followed: int = 0
    """How many links from pages this turn has followed."""

    confined: set[str] = field(default_factory=set)
    """The URLs that were admitted only for their site, and so may not redirect away from it."""

    def admit(self, url: str) -> bool:
        """Whether this fetch needs no tap. Call it once for each, since it counts them."""
        # Only once, since even the presence of a last slash could carry a bit each time.
        is_typed = any(_stands_in(url, text) for text in self.typed)
        if is_typed and _without_scheme(url) not in self.fetched_as_typed:
            self.fetched_as_typed.add(_without_scheme(url))
            return True
        # Only once, so that trying again after a refused redirect asks the user.
        if site_of(url) in self.allowed_sites and url not in self.confined:
            self.confined.add(url)
            return True
        if self.followed < MOST_FOLLOWED and (
            is_typed or any(_links_to(url, p) for p in self.pages)
        ):
            self.followed += 1
            self.confined.discard(url)
            return True
        return False


def _links_to(url: str, page: FetchedPage) -> bool:
    """Not if the page may only be echoing a URL that the model put into its request."""
    after_host = re.split(r"(?<![:/])[/?]", page.request, maxsplit=1)[1:]
    echoed = _without_scheme(url).casefold() in unquote("".join(after_host)).casefold()
    return not echoed and _stands_in(url, page.text)


def _stands_in(url: str, text: str) -> bool:
    """Whether the text has exactly this URL. Even added punctuation could carry data away."""
    wanted = _without_scheme(url)
    found = map(_without_scheme, URL.findall(text)) if wanted in text else ()
    return any(wanted in (seen, seen.rstrip(".,;:!?)").removesuffix("/")) for seen in found)


def _without_scheme(url: str) -> str:
    return re.sub("^https?://", "", url.strip()).removesuffix("/")
