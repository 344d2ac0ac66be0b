"""One user's chunks as arrays in RAM: their vectors, and which read on from which."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from storage.stores.memory import points
from storage.transaction import Transaction

Scores = NDArray[np.float32]

PLACE = ("id", "row", "item", "strand", "time")
POINT = np.dtype([*((name, np.int64) for name in PLACE), ("slot", np.int32), ("norm", np.float32)])
PAUSE_MS = 6 * 3600 * 1000
"""A silence this long ends a stretch of conversation."""

GROWTH = 1.25
BLOCK = 512
"""Vectors widened to floats at a time: few enough to stay in the processor's cache."""


@dataclass(frozen=True)
class VectorSpace:
    """A snapshot, which threads may read while the next one is being made."""

    points: NDArray[np.void]
    """By rising id. One without a vector has a norm of 0."""

    vectors: NDArray[np.int8]
    """By the points' slots. The next snapshot shares it, as a copy takes longer than a search."""

    @classmethod
    def empty(cls) -> "VectorSpace":
        return cls(np.empty(0, POINT), np.empty((0, 0), np.int8))

    @property
    def rows(self) -> NDArray[np.int64]:
        return self.points["row"]

    @property
    def embedded(self) -> NDArray[np.bool_]:
        return self.points["norm"] > 0

    @cached_property
    def reading_order(self) -> NDArray[np.intp]:
        return np.lexsort([self.points[name] for name in ("row", "item", "time", "strand")])

    @cached_property
    def stretches(self) -> NDArray[np.intp]:
        """In reading order, the number of the unbroken stretch that each point is in."""
        strand, time = (self.points[name][self.reading_order] for name in ("strand", "time"))
        breaks = (np.diff(strand) != 0) | (np.diff(time) > PAUSE_MS)
        return np.concatenate([[0], np.cumsum(breaks)])

    def before(self, rows: Collection[int]) -> dict[int, int]:
        """For each of these rows, that of the chunk which it reads on from, if there is one."""
        in_order = self.rows[self.reading_order]
        places = np.flatnonzero(np.isin(in_order[1:], list(rows)))
        places = places[self.stretches[places] == self.stretches[places + 1]]
        return dict(zip(in_order[places + 1].tolist(), in_order[places].tolist(), strict=True))

    def similarities(self, query: bytes) -> Scores:
        """Cosines, and 0 for a point without a vector."""
        direction = np.frombuffer(query, np.int8).astype(np.float32)
        products = np.zeros(len(self.vectors), np.float32)
        if self.vectors.shape[1] == len(direction):
            for start in range(0, self._next("slot"), BLOCK):
                block = slice(start, start + BLOCK)
                products[block] = self.vectors[block].astype(np.float32) @ direction
        cosines: Scores = products[self.points["slot"]]
        cosines /= np.maximum(self.points["norm"] * np.linalg.norm(direction), 1)
        return cosines

    def nearest(self, query: bytes, k: int, also: Collection[int]) -> dict[int, float]:
        """Cosines by row: the `k` highest, and those of the rows in `also` that have a vector."""
        cosines = self.similarities(query)
        named = np.flatnonzero(np.isin(self.rows, list(also)) & self.embedded)
        places = np.concatenate([highest(cosines, k), named])
        return dict(zip(self.rows[places].tolist(), cosines[places].tolist(), strict=True))

    def caught_up(self, tx: Transaction, user_id: int, model: str) -> "VectorSpace":
        """With what any process has added since, and without what any has removed."""
        space = self
        newer = _read(tx, user_id, model, self._next("id"))
        if len(newer.points):
            space = space._keeping(~np.isin(space.rows, newer.rows))._joined(newer)
        count = points.count(tx, user_id)
        if len(space.points) > count:
            live = np.fromstring(points.ids(tx, user_id), np.int64, sep=",")
            space = space._keeping(np.isin(space.points["id"], live))
        # Where writers run side by side, a low id can commit after a higher one.
        return space if len(space.points) == count else _read(tx, user_id, model, 0)

    def _next(self, field: str) -> int:
        return int(self.points[field][-1]) + 1 if len(self.points) else 0

    def _keeping(self, kept: NDArray[np.bool_]) -> "VectorSpace":
        if kept.all():
            return self
        self.vectors[self.points["slot"][~kept]] = 0
        return VectorSpace(self.points.compress(kept), self.vectors)

    def _joined(self, newer: "VectorSpace") -> "VectorSpace":
        count, width = newer.vectors.shape
        space = self._with_room(count, width)
        first = space._next("slot")
        space.vectors[first : first + count, :width] = newer.vectors
        joined = np.concatenate([space.points, newer.points])
        joined["slot"][-count:] += first
        return VectorSpace(joined, space.vectors)

    def _with_room(self, count: int, width: int) -> "VectorSpace":
        capacity, old_width = self.vectors.shape
        if self._next("slot") + count <= capacity and width <= old_width:
            return self
        packed = self.points.copy()
        packed["slot"] = np.arange(len(packed))
        vectors = np.zeros((int(GROWTH * (len(packed) + count)), max(width, old_width)), np.int8)
        vectors[: len(packed), :old_width] = self.vectors[self.points["slot"]]
        return VectorSpace(packed, vectors)


def highest(scores: Scores, k: int) -> NDArray[np.intp]:
    """The places of the `k` highest above zero. Of equal ones, the last."""
    above = np.flatnonzero(scores > 0)
    if len(above) > k:
        above = above[scores[above] >= np.partition(scores[above], -k)[-k]]
    return above[np.argsort(scores[above], kind="stable")][-k:]


def _read(tx: Transaction, user_id: int, model: str, first_id: int) -> VectorSpace:
    places: list[tuple[int, ...]] = []
    blobs = []
    for *place, its_model, vector in points.starting_at(tx, user_id, first_id):
        places.append((*place, len(places), 0))
        blobs.append(vector if its_model == model else b"")
    width = max(map(len, blobs), default=0)
    packed = bytearray().join(blob.ljust(width, b"\0") for blob in blobs)
    vectors = np.frombuffer(packed, np.int8).reshape(len(blobs), width)
    found = np.array(places, POINT)
    found["norm"] = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.int32))
    return VectorSpace(found, vectors)
