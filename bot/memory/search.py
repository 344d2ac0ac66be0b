"""Reading a user's memory: by keywords, by meaning, or by walking the tree."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from heapq import nlargest
from typing import TYPE_CHECKING

from bot.memory import entities, indexing, keywords, periods, terms
from bot.memory.embeddings import Embedder
from bot.text.storable import storable
from storage.database import Database
from storage.stores.memory import browsing, mentions, points
from storage.stores.memory.browsing import Chunk, Filter, SourceSummary
from storage.stores.memory.mentions import TopEntity

if TYPE_CHECKING:
    from bot.memory.space import Space

__all__ = ["Chunk", "Memory", "SourceSummary", "TopEntity"]

MOST_QUERY_CHARACTERS = 2000
MOST_SPACES = 64
"""How many users' vectors stay in RAM."""

# What one recall embeds itself when the background job has not: a few seconds' work at most.
CATCH_UP_CHUNKS = 1000
CATCH_UP_CHARACTERS = 250_000
CATCH_UP_HITS = 20


class Memory:
    def __init__(self, db: Database, embedder: Embedder) -> None:
        self.embedder = embedder
        self._db = db
        self._spaces: dict[int, Space] = {}
        self._catching_up: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def search(self, user_id: int, query: str, k: int = 10) -> list[Chunk]:
        return await self._db.read(keywords.search, user_id, query, k)

    async def recall(self, user_id: int, query: str, k: int = 10) -> list[tuple[Chunk, float]]:
        """The best chunks, each with a score up to 1 that compares only within this answer."""
        from bot.memory import ranking

        query = storable(query[:MOST_QUERY_CHARACTERS])
        hits, space = await asyncio.gather(
            self._db.read(keywords.scores, user_id, query), self._space(user_id)
        )
        if not len(space.points):
            return []
        vectors = await self.embedder.embed([query])
        if vectors and await self._embed_for_recall(user_id, space, hits):
            space = await self._space(user_id)
        vector = vectors[0] if vectors else None
        when = periods.named_in(query)
        scores = await asyncio.to_thread(ranking.best, space, hits, vector, when, k)
        found = await self._db.read(browsing.at_rows, user_id, list(scores))
        return [(chunk, scores[row]) for row, chunk in found.items()]

    async def read_chunk(self, user_id: int, chunk_id: str) -> Chunk | None:
        return await self._db.read(browsing.with_id, user_id, chunk_id)

    async def browse(
        self,
        user_id: int,
        *,
        source_kinds: Sequence[str] = (),
        source_ids: Sequence[str] = (),
        entity_ids: Sequence[str] = (),
        since_ms: int | None = None,
        until_ms: int | None = None,
        query: str | None = None,
        k: int = 10,
        offset: int = 0,
    ) -> tuple[list[Chunk], int]:
        """A page of chunks, newest first, and how many there are in all."""
        words = terms.of_query(query or "")
        if query and not words:
            return [], 0
        entity_ids = [entities.normal_id(entity_id) for entity_id in entity_ids]
        wanted = Filter(source_kinds, source_ids, entity_ids, since_ms, until_ms, words)
        return await self._db.read(browsing.newest, user_id, wanted, k, offset)

    async def top_entities(
        self, user_id: int, kind: str | None = None, k: int = 10
    ) -> list[TopEntity]:
        """By how many items name them."""
        kind = kind and entities.normal_kind(kind)
        return await self._db.read(mentions.most_named, user_id, kind, k)

    async def list_sources(
        self, user_id: int, user_email_hint: str | None = None
    ) -> list[SourceSummary]:
        found = await self._db.read(browsing.sources, user_id)
        if not user_email_hint:
            return found
        return [_without_address(source, user_email_hint) for source in found]

    async def embed_pending(self, limit: int) -> int:
        """Embed up to `limit` chunks, whoever's, and say how many. It is cheap with none."""
        # So that an erased chunk's vector leaves RAM even if its user never searches again.
        for user_id in list(self._spaces):
            await self._space(user_id)
        if not self.embedder.enabled:
            return 0
        waiting: defaultdict[int, list[int]] = defaultdict(list)
        for user_id, row in await self._db.read(points.unembedded, self.embedder.name, limit):
            waiting[user_id].append(row)
        done = 0
        for user_id, rows in waiting.items():
            done += await self._embed(user_id, await self._db.read(browsing.at_rows, user_id, rows))
        return done

    async def _space(self, user_id: int) -> "Space":
        from bot.memory.space import Space

        async with self._catching_up[user_id]:
            space = self._spaces.pop(user_id, None) or Space.empty()
            space = await self._db.read(space.caught_up, user_id, self.embedder.name)
            self._spaces[user_id] = space
            if len(self._spaces) > MOST_SPACES:
                del self._spaces[next(iter(self._spaces))]
            return space

    async def _embed_for_recall(self, user_id: int, space: "Space", hits: dict[int, float]) -> int:
        """All that is waiting if that is little, and otherwise only the best keyword hits."""
        waiting = space.rows[~space.embedded]
        if not len(waiting):
            return 0
        if len(waiting) <= CATCH_UP_CHUNKS:
            chunks = await self._db.read(browsing.at_rows, user_id, waiting.tolist())
            if sum(len(chunk.content) for chunk in chunks.values()) <= CATCH_UP_CHARACTERS:
                return await self._embed(user_id, chunks)
        rows = [
            row for row in nlargest(CATCH_UP_HITS, hits, key=hits.__getitem__) if row in waiting
        ]
        return await self._embed(user_id, await self._db.read(browsing.at_rows, user_id, rows))

    async def _embed(self, user_id: int, chunks: dict[int, Chunk]) -> int:
        texts = [
            f"{indexing.heading(chunk.title, chunk.author)}: {chunk.content}".removeprefix(": ")
            for chunk in chunks.values()
        ]
        vectors = await self.embedder.embed(texts)
        if not vectors:
            return 0
        by_row = dict(zip(chunks, vectors, strict=True))
        await self._db.write(user_id, points.set_vectors, self.embedder.name, by_row)
        return len(vectors)


def _without_address(source: SourceSummary, address: str) -> SourceSummary:
    whole = rf"(?<![\w.+-])[<(]?{re.escape(address.strip())}(?![\w-]|\.\w)[>)]?"
    rest = re.sub(whole, "", source.display_name, flags=re.IGNORECASE)
    name = " ".join(rest.split()).strip(" ,:;|/-")
    return replace(source, display_name=name or source.source_kind)
