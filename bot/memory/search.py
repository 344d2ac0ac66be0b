"""Reading a user's memory: by keywords, by meaning, or by walking the tree."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from heapq import nlargest
from typing import TYPE_CHECKING

from bot.memory import entities, indexing, keywords, periods, terms, unasked
from bot.memory.embeddings import Embedder, SearchModels
from bot.memory.item import CONVERSATION, OWN_WORDS, QUOTING
from bot.memory.reranking import CANDIDATES, reranked
from bot.memory.variety import only_repeats, varied
from bot.text.i18n import ENGLISH
from bot.text.storable import storable
from storage.database import Database
from storage.stores.memory import browsing, mentions, points, sources
from storage.stores.memory.browsing import Chunk, Filter, SourceSummary
from storage.stores.memory.mentions import TopEntity
from storage.stores.users import User
from storage.transaction import Transaction

if TYPE_CHECKING:
    from bot.memory.space import VectorSpace

__all__ = ["Chunk", "Memory", "SourceSummary", "TopEntity"]

MOST_QUERY_CHARACTERS = 2000
MOST_SPACES = 64
"""How many users' vectors stay in RAM."""

# What one recall embeds itself when the background job has not: a few seconds' work at most.
CATCH_UP_CHUNKS = 1000
CATCH_UP_CHARACTERS = 250_000
CATCH_UP_HITS = 20


class Memory:
    def __init__(
        self,
        db: Database,
        english: SearchModels,
        others: SearchModels | None = None,
        language: str = ENGLISH,
    ) -> None:
        """`others` are for people of other languages, and `language` for those who have none."""
        self._db = db
        self._english, self._others, self._language = english, others or english, language
        self._spaces: dict[int, tuple[str, VectorSpace]] = {}
        """Each with the name of the model whose vectors it holds."""

        self._catching_up: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._wanted: set[int] = set()
        """The users whose vectors `refresh` should load."""

    def models_for(self, language: str | None) -> SearchModels:
        return self._english if (language or self._language) == ENGLISH else self._others

    async def search(self, user_id: int, query: str, k: int = 10) -> list[Chunk]:
        return await self._db.read(keywords.search, user_id, query, k)

    async def recall(self, user_id: int, query: str, k: int = 10) -> list[tuple[Chunk, float]]:
        """The best chunks, each with a score up to 1 that compares only within this answer."""
        from bot.memory import ranking

        query, models = storable(query[:MOST_QUERY_CHARACTERS]), await self._models_of(user_id)
        embedder = models.embedder
        hits, space = await asyncio.gather(
            self._db.read(keywords.scores, user_id, query), self._space(user_id, embedder)
        )
        if not len(space.points):
            return []
        vectors = await embedder.run([query])
        if vectors and await self._embed_for_recall(user_id, embedder, space, hits):
            space = await self._space(user_id, embedder)
        vector, when = vectors[0] if vectors else None, periods.named_in(query)
        most, chat = max(k, CANDIDATES), await self._db.read(_chat_strands, user_id)
        scores = await asyncio.to_thread(ranking.best, space, hits, vector, when, most, chat)
        before = space.before(scores) if models.reranker else {}
        chunks = await self._db.read(browsing.at_rows, user_id, [*scores, *before.values()])
        found = {chunks[row]: score for row, score in scores.items() if row in chunks}
        ranked = varied(found.items(), query)
        if models.reranker:
            lead_ins = {chunks[a]: chunks[b] for a, b in before.items() if {a, b} <= chunks.keys()}
            likeliest = [(chunk, found[chunk]) for chunk, _ in ranked]
            ranked = varied(await reranked(models.reranker, query, likeliest, lead_ins), query)
        return [(chunk, round(score, 4)) for chunk, score in ranked[:k]]

    async def bearing_on(self, user: User, message: str) -> list[Chunk]:
        """The passages that fit a message well, the best first. It waits for nothing to load."""
        message = storable(message[: unasked.LONGEST_MESSAGE]).strip()
        wanted = unasked.telling_terms(message, user.language or self._language)
        if not wanted:
            return []
        embedder = self.models_for(user.language).embedder
        name, space = self._spaces.get(user.id, ("", None))
        if name != embedder.name or not embedder.is_loaded:
            space = None
            if embedder.enabled:
                self._wanted.add(user.id)
        covered = await self._db.read(unasked.coverage, user.id, wanted)
        if not covered and space is None:
            return []
        vectors = await embedder.run([message]) if space else None
        vector = vectors[0] if vectors else None
        score = partial(unasked.good_enough, covered, space, vector)
        scores = await asyncio.to_thread(score) if vector else score()
        chunks = await self._db.read(browsing.at_rows, user.id, list(scores)) if scores else {}
        asked = set(terms.of_query(message))
        hits = ((one, scores[row]) for row, one in chunks.items() if not only_repeats(one, asked))
        return [chunk for chunk, _ in varied(hits, message)]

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

    async def refresh(self) -> None:
        """Keep this process's vectors fit for `bearing_on`, and drop those of erased chunks."""
        wanted, self._wanted = self._wanted, set()
        for user_id in [*self._spaces, *wanted]:
            embedder = (await self._models_of(user_id)).embedder
            if len((await self._space(user_id, embedder)).points) and user_id in wanted:
                await embedder.ready()

    async def embed_pending(self, limit: int) -> int:
        """Embed up to `limit` chunks, whoever's, and say how many. It is cheap with none."""
        done = 0
        for models, is_english in ((self._english, True), (self._others, False)):
            among = points.owners_using(ENGLISH, self._language, is_theirs=is_english)
            embedder, waiting = models.embedder, defaultdict[int, list[int]](list)
            if embedder.enabled:
                found = await self._db.read(points.unembedded, embedder.name, limit - done, among)
                for user_id, row in found:
                    waiting[user_id].append(row)
            for user_id, rows in waiting.items():
                chunks = await self._db.read(browsing.at_rows, user_id, rows)
                done += await self._embed(user_id, embedder, chunks)
        return done

    async def _models_of(self, user_id: int) -> SearchModels:
        user = await self._db.read_inline(lambda tx: tx.by_key(User, user_id))
        return self.models_for(user.language if user else None)

    async def _space(self, user_id: int, embedder: Embedder) -> "VectorSpace":
        from bot.memory.space import VectorSpace

        async with self._catching_up[user_id]:
            name, known = self._spaces.get(user_id, ("", None))
            start = known if known and name == embedder.name else VectorSpace.empty()
            space = await self._db.read(start.caught_up, user_id, embedder.name)
            self._spaces.pop(user_id, None)  # So that it counts as the newest.
            self._spaces[user_id] = embedder.name, space
            if len(self._spaces) > MOST_SPACES:
                del self._spaces[next(iter(self._spaces))]
            return space

    async def _embed_for_recall(
        self, user_id: int, embedder: Embedder, space: "VectorSpace", hits: dict[int, float]
    ) -> int:
        """All that is waiting if that is little, and otherwise only the best keyword hits."""
        waiting = space.rows[~space.embedded]
        if not len(waiting):
            return 0
        if len(waiting) <= CATCH_UP_CHUNKS:
            chunks = await self._db.read(browsing.at_rows, user_id, waiting.tolist())
            if sum(len(chunk.content) for chunk in chunks.values()) <= CATCH_UP_CHARACTERS:
                return await self._embed(user_id, embedder, chunks)
        rows = [
            row for row in nlargest(CATCH_UP_HITS, hits, key=hits.__getitem__) if row in waiting
        ]
        chunks = await self._db.read(browsing.at_rows, user_id, rows)
        return await self._embed(user_id, embedder, chunks)

    async def _embed(self, user_id: int, embedder: Embedder, chunks: dict[int, Chunk]) -> int:
        texts = [
            f"{indexing.heading(chunk.title, chunk.author)}: {chunk.content}".removeprefix(": ")
            for chunk in chunks.values()
        ]
        vectors = await embedder.run(texts)
        if not vectors:
            return 0
        by_row = dict(zip(chunks, vectors, strict=True))
        await self._db.write(user_id, points.set_vectors, embedder.name, by_row)
        return len(vectors)


def _chat_strands(tx: Transaction, user_id: int) -> list[int]:
    found = (sources.find(tx, user_id, CONVERSATION, name) for name in (OWN_WORDS, QUOTING))
    return [indexing.strand(source.id) for source in found if source]


def _without_address(source: SourceSummary, address: str) -> SourceSummary:
    whole = rf"(?<![\w.+-])[<(]?{re.escape(address.strip())}(?![\w-]|\.\w)[>)]?"
    rest = re.sub(whole, "", source.display_name, flags=re.IGNORECASE)
    name = " ".join(rest.split()).strip(" ,:;|/-")
    return replace(source, display_name=name or source.source_kind)
