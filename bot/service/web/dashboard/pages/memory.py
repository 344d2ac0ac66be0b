"""Searching the memory tree, and browsing it by source and entity."""

from urllib.parse import urlencode

from starlette.responses import Response

from bot.service.web.dashboard.rendering import ROOT
from bot.service.web.dashboard.visit import Page, Visit, no_such
from bot.text.snippet import snippet

CHUNKS_SHOWN = 20
ENTITIES_SHOWN = 24
FILTERS = ("q", "kind", "source", "entity")


async def show(visit: Visit) -> Response:
    memory, user_id, offset = visit.app.memory, visit.user.id, visit.number("offset")
    chosen = {name: visit.text(name) for name in FILTERS}
    query, kind, source, entity = chosen.values()
    ranked = bool(query) and not (kind or source or entity)
    if ranked:
        chunks = [chunk for chunk, _ in await memory.recall(user_id, query, CHUNKS_SHOWN)]
        total = len(chunks)
    else:
        chunks, total = await memory.browse(
            user_id,
            source_kinds=[kind] if kind else [],
            source_ids=[source] if source else [],
            entity_ids=[entity] if entity else [],
            query=query,
            k=CHUNKS_SHOWN,
            offset=offset,
        )

    def link(**changes: object) -> str:
        kept = {name: value for name, value in {**chosen, **changes}.items() if value}
        return f"{ROOT}/memory?{urlencode(kept)}"

    return visit.page(
        "memory",
        chosen=chosen,
        link=link,
        ranked=ranked,
        results=[(chunk, snippet(chunk.content, query)) for chunk in chunks],
        total=total,
        newer=link(offset=max(offset - CHUNKS_SHOWN, 0)) if offset else None,
        older=link(offset=offset + CHUNKS_SHOWN) if offset + CHUNKS_SHOWN < total else None,
        sources=await memory.list_sources(user_id),
        entities=await memory.top_entities(user_id, k=ENTITIES_SHOWN),
    )


async def chunk(visit: Visit) -> Response:
    found = await visit.app.memory.read_chunk(visit.user.id, visit.text("id"))
    if found is None:
        raise no_such("passage")
    return visit.page("chunk", chunk=found)


PAGES = (
    Page("GET", "/memory", show),
    Page("GET", "/memory/chunk", chunk),
)
