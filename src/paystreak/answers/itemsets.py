"""An answer: sets of items, best first."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from paystreak.engine.sets import Sets
from paystreak.money import from_units
from paystreak.query import Query
from paystreak.window import Window


class Itemset(NamedTuple):
    items: tuple[str, ...]
    utility: Decimal
    count: int  # type: ignore[assignment]


class Catalog(NamedTuple):
    """What turns codes and units into names and money, and the question that was asked."""

    names: Sequence[str]
    labels: Mapping[str, str]
    scale: int
    query: Query

    @staticmethod
    def of(window: Window, query: Query) -> Catalog:
        return Catalog(window.names, window.labels, window.scale, query)


def best_first(sets: Sets, names: Sequence[str], groups: np.ndarray | None = None) -> np.ndarray:
    """The indexes of the sets in the answer's order, within ascending `groups` if given."""
    starts, items = sets.lists()
    utilities = sets.utilities.tolist()

    def key(row: int) -> tuple[object, ...]:
        own = sorted(names[item] for item in items[starts[row] : starts[row + 1]].tolist())
        return 0 if groups is None else groups[row], -utilities[row], len(own), own

    return np.array(sorted(range(len(sets)), key=key), np.int64)


class Itemsets:
    """Sets by utility descending, then fewer items, then items ascending.

    Making one costs nothing: the order, the names and the window are worked out when asked for.
    """

    __slots__ = ("_ordered", "_window", "catalog", "sets")

    def __init__(
        self,
        sets: Sets,
        catalog: Catalog,
        window: Callable[[], Window] | None = None,
        *,
        ordered: bool = False,
    ) -> None:
        self.sets, self.catalog, self._window, self._ordered = sets, catalog, window, ordered

    def __len__(self) -> int:
        return len(self.sets)

    def __iter__(self) -> Iterator[Itemset]:
        if not self._ordered:
            self.sets, self._ordered = self.sets[best_first(self.sets, self.catalog.names)], True
        starts, items = self.sets.lists()
        names, scale = self.catalog.names, self.catalog.scale
        for row, (utility, count) in enumerate(
            zip(self.sets.utilities, self.sets.counts, strict=True)
        ):
            own = sorted(names[item] for item in items[starts[row] : starts[row + 1]].tolist())
            yield Itemset(tuple(own), from_units(int(utility), scale), int(count))

    def having(self, sets: Sets, *, ordered: bool = False) -> Itemsets:
        """Other sets of the same window."""
        return Itemsets(sets, self.catalog, self._window, ordered=ordered)

    def head(self, count: int) -> Itemsets:
        """The first `count` sets."""
        sets = self.sets
        if len(sets) <= count:
            return self
        utilities = sets.utilities
        sets = sets[utilities >= np.partition(utilities, -count)[-count]]
        return self.having(sets[best_first(sets, self.catalog.names)[:count]], ordered=True)
