"""What the settings say about web search."""

from dataclasses import dataclass, field
from typing import Literal

Engine = Literal["searxng", "brave", "tavily", "ddgs"]
LIST_PRICES: dict[Engine, float] = {"brave": 0.005, "tavily": 0.008}
"""USD for one search. These are also the engines that need a key."""


@dataclass(frozen=True)
class SearchService:
    engine: Engine
    url: str | None = None
    key: str | None = field(default=None, repr=False)
    price: float | None = None

    @property
    def usd(self) -> float:
        return LIST_PRICES.get(self.engine, 0) if self.price is None else self.price

    @property
    def problem(self) -> str | None:
        if self.engine == "searxng" and not self.url:
            return "TIDINGS_SEARCH needs TIDINGS_SEARCH_URL, the address of your SearXNG."
        if self.engine in LIST_PRICES and not self.key:
            return f"TIDINGS_SEARCH needs TIDINGS_SEARCH_KEY, your key for {self.engine}."
        return None
