"""Showing a long list a page at a time. The `pager` macro draws its count and its links."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlencode

T = TypeVar("T")

PAGE_SIZE = 20


@dataclass(frozen=True)
class Paging:
    total: int
    asked_for: int
    query: Mapping[str, str]
    field: str = "page"
    """The query field that holds the page's number. Each list on a page has its own."""

    size: int = PAGE_SIZE

    @property
    def last(self) -> int:
        return max(1, -(-self.total // self.size))

    @property
    def number(self) -> int:
        """A list may have shrunk since the link was made, so this is the nearest page it has."""
        return min(max(1, self.asked_for), self.last)

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size

    def of(self, everything: Sequence[T]) -> Sequence[T]:
        """For a list that is read whole. A query takes `size` and `offset` instead."""
        return everything[self.offset : self.offset + self.size]

    def link(self, number: int) -> str:
        return "?" + urlencode({**self.query, self.field: number})
