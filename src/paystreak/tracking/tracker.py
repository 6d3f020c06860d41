"""A stream and the question asked of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from paystreak.answering import Answerer
from paystreak.answers.itemsets import Catalog, Itemset, Itemsets
from paystreak.answers.reports import Changes, Run
from paystreak.baskets import starts_of
from paystreak.engine.sets import Sets
from paystreak.money import places
from paystreak.query import Method, Query
from paystreak.tracking.follower import Follower
from paystreak.tracking.runs import Journalled
from paystreak.window import Panes
from paystreak.windows.log import Log
from paystreak.windows.steps import Cutter
from paystreak.windows.stream import Stream


class Tracker:
    def __init__(self, query: Query, method: Method, cutter: Cutter) -> None:
        self._query, self._method = query, method
        self.stream = Stream(cutter, self._codes_in_use)
        self._log = self.stream.log
        self._named = list(map(self._log.vocabulary.code, query.include + query.exclude))
        self.follower = Follower(query, method, self._log, in_panes=cutter.has_panes)
        self._reader: Follower | None = None

    @property
    def answerer(self) -> Answerer:
        return self.follower.answerer

    @property
    def shown(self) -> Itemsets:
        """The answer when changes were last asked for."""
        return self.follower.keeping.last_shown()

    def catch_up(self) -> None:
        """Let go of the baskets before the current window. Call it after baskets arrive."""
        place = self.stream.now()
        if self._method.algorithm != "auto":
            self.answerer.engine.slide(self._log.window(*place))

    def itemsets(self, first: int, end: int, panes: Panes | None) -> Itemsets:
        return self.follower.itemsets(first, end, panes)

    def changes(self, first: int, end: int, panes: Panes | None) -> Changes:
        return self.follower.changes(first, end, panes)

    def follow(
        self, firsts: np.ndarray, ends: np.ndarray, panes_at: Callable[[int], Panes | None]
    ) -> Iterator[Run]:
        """The answers for these windows, in runs."""
        done = 0
        while done < len(ends):
            run: Run
            chronicle = done and self.follower.chronicle(firsts[done - 1 :], ends[done - 1 :])
            if chronicle:
                log = self._log.frozen()
                catalog = Catalog(
                    log.vocabulary.names, log.vocabulary.labels, log.scale, self._query
                )
                run = Journalled(
                    chronicle, catalog, partial(self._read, log, firsts[done:], ends[done:])
                )
            else:
                run = self.follower.difference(int(firsts[done]), int(ends[done]), panes_at(done))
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
        self.follower.keeping.shown = Itemsets(sets, catalog)

    def _read(self, log: Log, firsts: np.ndarray, ends: np.ndarray, report: int) -> Itemsets:
        """A past report's answer. A second follower trails the first, for readers who want them."""
        self._reader = self._reader or Follower(self._query, self._method, log, in_panes=False)
        self._reader.log = log
        return self._reader.itemsets(int(firsts[report]), int(ends[report]))

    def _codes_in_use(self) -> list[np.ndarray]:
        self.follower.keeping.retire()
        return [np.array(self._named, np.int32), self.shown.sets.nodes["item"]]
