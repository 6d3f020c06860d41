"""The answer as a window slides, and what entered and left: by upkeep where that pays."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from paystreak.answering import Answerer
from paystreak.answers.itemsets import Catalog, Itemset, Itemsets
from paystreak.answers.reports import Changes, Run
from paystreak.answers.runs import Difference
from paystreak.baskets import starts_of
from paystreak.engine.fresh import FreshSearch
from paystreak.engine.sets import NO_SETS, Sets
from paystreak.keeping import Keeping
from paystreak.money import places
from paystreak.query import Method, Query
from paystreak.window import Panes
from paystreak.windows.steps import Cutter
from paystreak.windows.stream import Stream


class Tracker:
    """Follows one question along a stream."""

    def __init__(self, query: Query, method: Method, cutter: Cutter) -> None:
        self._query, self._method = query, method
        self.stream = Stream(cutter, self._codes_in_use)
        self._log = self.stream.log
        self._named = list(map(self._log.vocabulary.code, query.include + query.exclude))
        self._answerer, self._edition = Answerer(query, method), self._log.edition
        self._keeping = Keeping(query, method, self._log, in_panes=cutter.has_panes)
        self._keeping.shown = Itemsets(NO_SETS, Catalog([], {}, 0, query))

    @property
    def answerer(self) -> Answerer:
        if self._edition != self._log.edition:
            self._answerer, self._edition = Answerer(self._query, self._method), self._log.edition
        return self._answerer

    @property
    def shown(self) -> Itemsets:
        """The answer when changes were last asked for."""
        return self._keeping.last_shown()

    def catch_up(self) -> None:
        """Let go of the baskets before the current window. Call it after baskets arrive."""
        place = self.stream.now()
        if self._method.algorithm != "auto":
            self.answerer.engine.slide(self._log.window(*place))

    def itemsets(self, first: int, end: int, panes: Panes | None) -> Itemsets:
        kept = self._keeping.itemsets(first, end)
        if kept is not None:
            return kept
        answerer = self.answerer
        found = answerer.answer(self._log.window(first, end, panes))
        if isinstance(answerer.engine, FreshSearch):
            self._keeping.searched_afresh(answerer.engine, found)
        return found

    def changes(self, first: int, end: int, panes: Panes | None) -> Changes:
        return self._keeping.changes(first, end) or self._difference(first, end, panes).changes

    def follow(
        self,
        firsts: np.ndarray,
        ends: np.ndarray,
        panes_at: Callable[[int], Panes | None],
        whole: bool,
    ) -> Iterator[Run]:
        """The answers for these windows, in runs. Unless `whole`, only changes will be read."""
        done = 0
        while done < len(ends):
            run: Run | None = self._keeping.follow(firsts[done:], ends[done:], whole)
            run = run or self._difference(int(firsts[done]), int(ends[done]), panes_at(done))
            done += len(run)
            yield run

    def restore(self, shown: Iterable[Itemset]) -> None:
        rows, vocabulary = list(shown), self._log.vocabulary
        scale = max((places(row.utility) for row in rows), default=0)
        sets = Sets.of_lists(
            starts_of(np.array([len(row.items) for row in rows], np.int64)),
            np.array([vocabulary.code(item) for row in rows for item in row.items]),
            np.array([int(row.utility.scaleb(scale)) for row in rows]),
            np.array([row.count for row in rows]),
        )
        catalog = Catalog(vocabulary.names, vocabulary.labels, scale, self._query)
        self._keeping.shown = Itemsets(sets, catalog)

    def _difference(self, first: int, end: int, panes: Panes | None) -> Difference:
        new = self.itemsets(first, end, panes)
        old = self.shown
        self._keeping.show(new, first, end)
        return Difference(old, new)

    def _codes_in_use(self) -> list[np.ndarray]:
        self._keeping.retire()
        return [np.array(self._named, np.int32), self.shown.sets.nodes["item"]]
