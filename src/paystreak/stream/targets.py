"""Consecutive windows of a log, and the limits that a question sets in each."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from paystreak.engine.limits import MovingLimits
from paystreak.engine.upkeep.repair import TARGET
from paystreak.model.query import Query
from paystreak.model.window import Panes
from paystreak.stream.costs import is_tiny
from paystreak.stream.log import Log

_MOST_EDGES = 1 << 20


class Extent(NamedTuple):
    """Where a window lies in a log, and which version of it the window has."""

    first: int
    end: int
    version: int
    panes: Panes | None

    def edges(self) -> list[int]:
        """The places at which its panes start and the last one ends."""
        if self.panes is None:
            return [self.first, self.end]
        return (self.panes.edges + self.first).tolist()


class Extents(NamedTuple):
    """The places of some consecutive windows."""

    firsts: np.ndarray
    ends: np.ndarray
    versions: np.ndarray
    untils: np.ndarray
    cut: Callable[[Any, Any, Any], Panes | None]
    """Gives the panes from a window's first basket, its end and the time at which it ends."""

    def part(self, which: slice) -> Extents:
        firsts, ends, versions, untils = (own[which] for own in self[:4])
        return Extents(firsts, ends, versions, untils, self.cut)

    def at(self, index: int) -> Extent:
        first, end = self.firsts.item(index), self.ends.item(index)
        return Extent(
            first, end, self.versions.item(index), self.cut(first, end, self.untils.item(index))
        )

    def edges(self) -> np.ndarray:
        """A row for each window, with the places at which its panes start and the last one ends."""
        panes = self.cut(self.firsts[:, None], self.ends[:, None], self.untils[:, None])
        if panes is None:
            return np.stack([self.firsts, self.ends], axis=1)
        return panes.edges + self.firsts[:, None]

    def tiny(self) -> Extents:
        """The leading windows that are each a tiny step from the one before."""
        return self._while(is_tiny)

    def quiet(self) -> Extents:
        """The leading windows in which no basket comes, goes, changes or passes to another pane."""
        return self._while(lambda moved, size: moved == 0)

    def _while(self, is_small: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Extents:
        def leading(own: Extents, moved: np.ndarray) -> Extents:
            is_large = np.append(~is_small(moved, (own.ends - own.firsts)[1:]), True)
            return own.part(slice(1 + int(is_large.argmax())))

        own = leading(self, np.diff(self.ends + self.versions))
        if len(own.ends) < 2:
            return own
        panes = own.at(0).panes
        own = own.part(slice(2 + _MOST_EDGES // len(panes.edges) if panes else None))
        moved = np.diff(own.edges(), axis=0)
        return leading(own, np.where(moved.min(axis=1) < 0, 2**40, moved.max(axis=1)))


class Targets:
    """Turns places into upkeep's targets, for windows with the weights of one that is given."""

    def __init__(self, query: Query, scale: int, panes: Panes | None) -> None:
        self._query = query
        self._limits = MovingLimits(query, scale + (panes.scale if panes else 0))
        self._weights = None if panes is None or panes.weights is None else panes.weights.tolist()
        is_moving = query.min_share or query.max_support or query.needs_panes
        self._steady = None if is_moving else self._limits_for(0, 0, 0)

    def one(self, log: Log, edges: list[int], version: int) -> tuple[int, ...]:
        """The fields of a `Target`, for a window whose panes have these edges."""
        limits = self._steady or self._limits_for(*map(int, self._measures(log, edges, version)))
        return edges[0], edges[-1], version - log.moved_at, *limits

    def many(self, log: Log, edges: np.ndarray, versions: np.ndarray) -> np.ndarray:
        """The same, for a row of edges each."""
        limits: Any = self._steady
        if limits is None:
            measures = np.broadcast_arrays(*self._measures(log, list(edges.T), versions))
            limits = np.array(list(map(self._limits_for, *(own.tolist() for own in measures)))).T
        fields = edges[:, 0], edges[:, -1], versions - log.moved_at, *limits
        return np.stack(np.broadcast_arrays(*fields), axis=1).view(TARGET).ravel()

    def _measures(self, log: Log, edges: list[Any], version: Any) -> tuple[Any, Any, Any]:
        """The positive values, the baskets and the busy panes, where the question needs them."""
        query, end = self._query, edges[-1]

        def by_pane(measure: Any) -> list[Any]:
            return [a - b for a, b in pairwise(measure(edge, end, version) for edge in edges)]

        gross = baskets = busy = 0
        if query.min_share and self._weights:
            gross = sum(
                own * weight for own, weight in zip(by_pane(log.gross), self._weights, strict=True)
            )
        elif query.min_share:
            gross = log.gross(edges[0], end, version)
        if query.max_support:
            baskets = log.count(edges[0], end, version)
        if query.needs_panes:
            busy = sum(count > 0 for count in by_pane(log.count))
        return gross, baskets, busy

    def _limits_for(self, gross: int, baskets: int, busy: int) -> tuple[int, ...]:
        limits = self._limits
        return limits.threshold(gross), limits.max_count(baskets), *limits.panes(busy)
