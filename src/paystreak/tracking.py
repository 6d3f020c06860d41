"""The answer as a window slides, and what entered and left."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np

from paystreak.answering import Answerer
from paystreak.answers.itemsets import Catalog, Itemset, Itemsets
from paystreak.answers.reports import Changes, Run, Segments
from paystreak.baskets import starts_of
from paystreak.engine.registry import compare
from paystreak.engine.sets import NO_SETS, Sets
from paystreak.money import places
from paystreak.query import Method, Query
from paystreak.window import Panes
from paystreak.windows.steps import Cutter
from paystreak.windows.stream import Stream


class Difference:
    """A run of one step: an answer beside the one before it."""

    def __init__(self, old: Itemsets, new: Itemsets) -> None:
        self._old, self._new = old, new

    def __len__(self) -> int:
        return 1

    def itemsets(self, report: int) -> Itemsets:
        return self._new

    @cached_property
    def changes(self) -> Changes:
        entered, left = compare(self._old.sets, self._new.sets)
        return Changes(self._new.having(entered), self._old.having(left))

    @property
    def entered(self) -> Segments:
        return Segments(self.changes.entered, [0, len(self.changes.entered)])

    @property
    def left(self) -> Segments:
        return Segments(self.changes.left, [0, len(self.changes.left)])


class Tracker:
    """Follows one question along a stream."""

    def __init__(self, query: Query, method: Method, cutter: Cutter) -> None:
        self._query, self._method = query, method
        self.stream = Stream(cutter, self._codes_in_use)
        self._log = self.stream.log
        self._named = list(map(self._log.vocabulary.code, query.include + query.exclude))
        self._answerer, self._edition = Answerer(query, method), self._log.edition
        self.shown = Itemsets(NO_SETS, Catalog([], {}, 0, query))
        """The answer when changes were last asked for."""

    @property
    def answerer(self) -> Answerer:
        if self._edition != self._log.edition:
            self._answerer, self._edition = Answerer(self._query, self._method), self._log.edition
        return self._answerer

    def catch_up(self) -> None:
        """Let go of the baskets before the current window. Call it after baskets arrive."""
        place = self.stream.now()
        if self._method.algorithm != "auto":
            self.answerer.engine.slide(self._log.window(*place))

    def itemsets(self, first: int, end: int, panes: Panes | None) -> Itemsets:
        return self.answerer.answer(self._log.window(first, end, panes))

    def changes(self, first: int, end: int, panes: Panes | None) -> Changes:
        return self._difference(first, end, panes).changes

    def follow(
        self,
        firsts: np.ndarray,
        ends: np.ndarray,
        panes_at: Callable[[int], Panes | None],
        whole: bool,
    ) -> Iterator[Run]:
        """The answers for these windows, in runs. Unless `whole`, only changes will be read."""
        for index, (first, end) in enumerate(zip(firsts.tolist(), ends.tolist(), strict=True)):
            yield self._difference(first, end, panes_at(index))

    def restore(self, shown: Iterable[Itemset]) -> None:
        rows, vocabulary = list(shown), self._log.vocabulary
        scale = max((places(row.utility) for row in rows), default=0)
        sets = Sets.of_lists(
            starts_of(np.array([len(row.items) for row in rows], np.int64)),
            np.array([vocabulary.code(item) for row in rows for item in row.items]),
            np.array([int(row.utility.scaleb(scale)) for row in rows]),
            np.array([row.count for row in rows]),
        )
        self.shown = Itemsets(
            sets, Catalog(vocabulary.names, vocabulary.labels, scale, self._query)
        )

    def _difference(self, first: int, end: int, panes: Panes | None) -> Difference:
        new = self.itemsets(first, end, panes)
        old, self.shown = self.shown, new
        return Difference(old, new)

    def _codes_in_use(self) -> list[np.ndarray]:
        return [np.array(self._named, np.int32), self.shown.sets.nodes["item"]]
