"""Searching memory, and narrowing it to a source, a person or a topic."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from starlette.responses import Response

from bot.memory import entities, keywords, matches, terms
from bot.memory.item import is_bots_message
from bot.memory.search import MOST_QUERY_CHARACTERS, Chunk
from bot.service.web.dashboard.rendering import plain_text
from bot.service.web.dashboard.visit import Page, Visit
from storage.stores.memory import browsing, finding, items, mentions
from storage.stores.memory.browsing import Filter
from storage.stores.memory.items import StoredItem
from storage.transaction import Transaction

FILTERS = ("q", "kind", "source", "entity")
CHOICES_BESIDE = 12
CHOICES_ON_A_PAGE = 50
RELATED_PASSAGES = 12
GROUPS = {
    "": "Any name",
    "person": "People",
    "email": "Addresses",
    "organization": "Organisations",
    "topic": "Topics",
    "handle": "Handles",
    "url": "Links",
    "source": "Sources",
}


@dataclass(frozen=True)
class Choice:
    """A source or an entity that the list can be narrowed to."""

    name: str
    kind: str
    count: int
    filters: dict[str, str]


async def show(visit: Visit) -> Response:
    app, chosen = visit.app, _chosen(visit)
    values = await app.db.read(_search, visit, chosen)
    related = []
    if list(chosen) == ["q"] and values["paging"].last == 1:
        hits = await app.memory.recall(visit.user.id, chosen["q"], RELATED_PASSAGES)
        listed = [item.id for item, _ in values["results"]]
        related = await app.db.read(_related, visit, [chunk for chunk, _ in hits], listed)
    return _page(visit, "memory", related=related, **values)


async def browse(visit: Visit) -> Response:
    """Every source and entity, however rare, by a part of its name."""
    user_id, group = visit.user.id, visit.text("by") if visit.text("by") in GROUPS else ""
    words = terms.fold(visit.text("name")).replace(",", " ").split()

    def fits(name: str) -> bool:
        return all(word in terms.fold(name) for word in words)

    def gather(tx: Transaction) -> dict[str, Any]:
        if group == "source":
            found = [source for source in _sources(tx, user_id) if fits(source.name)]
            paging = visit.paging(len(found), size=CHOICES_ON_A_PAGE)
            return {"choices": paging.of(found), "paging": paging}
        counted = mentions.counted(tx, user_id, group or None)
        counted = [one for one in counted if fits(one[0].partition(":")[2])]
        paging = visit.paging(len(counted), size=CHOICES_ON_A_PAGE)
        return {"choices": _entities(tx, user_id, paging.of(counted)), "paging": paging}

    values = await visit.app.db.read(gather)
    return _page(visit, "browse", groups=GROUPS, group=group, name=visit.text("name"), **values)


def wanted_terms(visit: Visit) -> list[str]:
    return terms.of_query(visit.text("q")[:MOST_QUERY_CHARACTERS])


def readable(item: StoredItem, text: str) -> str:
    """The bot's own messages are stored as Markdown."""
    return plain_text(text) if is_bots_message(item.source_kind, item.author) else text


def _chosen(visit: Visit) -> dict[str, str]:
    return {name: visit.text(name) for name in FILTERS if visit.text(name)}


def _page(visit: Visit, template: str, **values: object) -> Response:
    chosen = _chosen(visit)

    def query(**changes: object) -> str:
        return urlencode({name: value for name, value in {**chosen, **changes}.items() if value})

    return visit.page(template, chosen=chosen, query=query, **values)


def _search(tx: Transaction, visit: Visit, chosen: dict[str, str]) -> dict[str, Any]:
    user_id, words = visit.user.id, wanted_terms(visit)
    wanted = Filter(
        source_kinds=[chosen["kind"]] if "kind" in chosen else (),
        source_ids=[chosen["source"]] if "source" in chosen else (),
        entity_ids=[entities.normal_id(chosen["entity"])] if "entity" in chosen else (),
        terms=words or (),
    )
    has_no_word = "q" in chosen and not words
    paging = visit.paging(0 if has_no_word else finding.count(tx, user_id, wanted))
    found: Sequence[StoredItem] = ()
    if paging.total:
        scores = keywords.scores(tx, user_id, chosen["q"][:MOST_QUERY_CHARACTERS]) if words else {}
        found = finding.page(tx, user_id, wanted, scores, paging.size, paging.offset)
    return {
        "results": [_hit(one, finding.best_passage(tx, one.id, words), words) for one in found],
        "paging": paging,
        "marked": lambda text: matches.pieces(text, words),
        "sources": _sources(tx, user_id),
        "entities": _entities(tx, user_id, mentions.counted(tx, user_id, None, CHOICES_BESIDE)),
        "most_choices": CHOICES_BESIDE,
    }


def _related(
    tx: Transaction, visit: Visit, chunks: Sequence[Chunk], listed: Sequence[int]
) -> list[tuple[StoredItem, str]]:
    """The items of these chunks, once each, less those that are listed already."""
    found: dict[int, tuple[StoredItem, str]] = {}
    for chunk in chunks:
        item_id = browsing.item_of_chunk(tx, visit.user.id, chunk.id) or 0
        if item_id not in listed and (item := items.get(tx, visit.user.id, item_id)):
            found.setdefault(item_id, _hit(item, chunk.content, wanted_terms(visit)))
    return list(found.values())


def _hit(item: StoredItem, passage: str, words: Sequence[str]) -> tuple[StoredItem, str]:
    return item, matches.around_first(readable(item, passage), words)


def _sources(tx: Transaction, user_id: int) -> list[Choice]:
    counts = finding.counts_by_source(tx, user_id)
    return [
        Choice(
            source.display_name,
            source.source_kind,
            counts.get((source.source_kind, source.source_id), 0),
            {"kind": source.source_kind, "source": source.source_id},
        )
        for source in browsing.sources(tx, user_id)
    ]


def _entities(tx: Transaction, user_id: int, counted: Sequence[tuple[str, int]]) -> list[Choice]:
    named = mentions.with_names(tx, user_id, counted)
    return [Choice(one.surface, one.kind, one.count, {"entity": one.entity_id}) for one in named]


PAGES = (Page("GET", "/memory", show), Page("GET", "/memory/browse", browse))
