"""Upkeep that follows a log: what it must be told of the log, and its sets as answers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from paystreak.analysis.subsets import outermost
from paystreak.engine.categories import with_categories
from paystreak.engine.search.sieve import by_average
from paystreak.engine.sets import NO_SETS, Sets
from paystreak.engine.upkeep.keeping import MOST_HIDDEN_FACTOR, Upkeep, searched_question
from paystreak.model.money import MAX_UNITS
from paystreak.model.query import Method, Query
from paystreak.model.window import Lines, Panes, Window
from paystreak.output.answer import Catalog
from paystreak.results import Changes, Itemsets
from paystreak.stream.log import Log
from paystreak.stream.targets import Extent, Targets

_MOST_LINES = 2**26  # Upkeep keeps room for several occurrences a line, at 32-bit positions.
_MOST_PANES = 256


def most_volume(log: Log, query: Query, panes: Panes | None) -> float:
    """The `volume` up to which upkeep can follow a log as it now is. It is 0 if it cannot."""
    taxonomy = log.vocabulary.taxonomy
    if (
        log.vocabulary.traits
        or _is_too_long(log.lines, log)
        or (panes is not None and len(panes.edges) > _MOST_PANES)
        or (query.min_customers and log.cells("customers", 0, 0) is None)
        or (taxonomy and (query.closed or query.maximal or taxonomy.tree is None))
        or (query.only_level and not taxonomy)
    ):
        return 0
    heaviest = 1 if panes is None or panes.weights is None else int(panes.weights.max())
    headroom = MOST_HIDDEN_FACTOR if query.rank == "average" else 1
    return MAX_UNITS / (heaviest * (1 + taxonomy.depth) * headroom)


def _is_too_long(lines: Lines, log: Log) -> bool:
    return len(lines.items) * (1 + log.vocabulary.taxonomy.depth) >= _MOST_LINES


class KeptAnswer(Upkeep):
    """Upkeep from one window of a log on, for as long as the log's baskets keep their values."""

    def __init__(
        self, log: Log, start: Extent, query: Query, method: Method, goal: int, margins: np.ndarray
    ) -> None:
        window = log.stored(start.first, start.end, start.panes)
        super().__init__(window, query, method, goal, margins)
        self._targets = Targets(searched_question(query), log.scale, start.panes)
        self._most_volume = most_volume(log, query, start.panes)
        self._newcomers = len(log.vocabulary.newcomers)
        self._name_by(Catalog.of(window, query))

    def _name_by(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.no_changes = Changes(*[Itemsets(NO_SETS, catalog, ordered=True)] * 2)

    def catch_up(self, log: Log) -> bool:
        """Learn of the log's new items, amendments and customers. Returns False if it cannot."""
        vocabulary, catalog = log.vocabulary, self.catalog
        if (
            self.lines is not log.lines
            or log.volume >= self._most_volume
            or vocabulary.traits
            or vocabulary.taxonomy is not catalog.taxonomy
        ):
            return False
        if len(vocabulary.newcomers) > self._newcomers:
            self.learn_items(vocabulary.newcomers[self._newcomers :], vocabulary.names)
            self._newcomers = len(vocabulary.newcomers)
        if vocabulary.names is not catalog.names:
            self._name_by(catalog._replace(names=vocabulary.names, labels=vocabulary.labels))
        if log.version != log.moved_at:
            self.read_amendments_from(log.amendments.lines, log.amendments.places)
        if self._query.min_customers:
            known, amended = self.customers_known
            later = [details["customers"] for details in log.amendments.details[amended:]]
            self.learn_customers(log.cells("customers", known, log.end) or [], later)
        return True

    def aim(self, log: Log, edges: list[int], version: int) -> None:
        """Point the loop's one step at the window whose panes have these edges."""
        self.one_step[0] = self._targets.one(log, edges, version)
        if len(edges) > 2:
            self.one_step_edges[:] = edges[1:-1]

    def move_with(self, log: Log, lines: Lines) -> bool:
        """Go over to the log's next arrays. Returns False if they leave out what it still needs."""
        end, amended = self.reached
        is_behind = end < log.needed_from or log.moved_at + amended != log.version
        if is_behind or _is_too_long(lines, log) or not self.catch_up(log):
            return False
        self.read_from(lines, log.needed_from)
        self._newcomers = 0
        return True

    def sets(self, *, shown: bool = False) -> Sets:
        """For `maximal`, upkeep keeps the whole answer, from which the shorter list is drawn."""
        sets = self.answer(shown=shown)
        if self._query.maximal:
            sets = sets[outermost(sets)]
        return by_average(sets) if self._query.rank == "average" else sets

    def window(self, log: Log, extent: Extent) -> Window | Callable[[], Window]:
        """The baskets behind an answer. Any work on them is put off until they are read."""
        plain = log.window_when_read(extent.first, extent.end, extent.panes, extent.version)
        if self.categories is None:
            return plain
        query = self._query

        def with_levels() -> Window:
            own = plain() if callable(plain) else plain
            return with_categories(replace(own, new_code=None), query)

        return cache(with_levels)


def sides_of(nodes: np.ndarray, entered: np.ndarray, left: np.ndarray, query: Query) -> list[Sets]:
    """What entered and what left, from the arrays of a journal."""
    scores = None
    if query.rank == "average":
        scores = by_average(Sets(nodes, np.append(entered, left))).node_scores
    return [Sets(nodes, entered, scores), Sets(nodes, left, scores)]
