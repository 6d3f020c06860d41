"""A fresh search of one window, on all cores."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np

from paystreak import progress
from paystreak.engine.cliff import refuse_certain_excess, too_many_results
from paystreak.engine.cover import FREE, UNKNOWN, Cover
from paystreak.engine.filing import Filing
from paystreak.engine.leaders import Leaders
from paystreak.engine.limits import NO_LIMIT, Limits, limits_of
from paystreak.engine.sets import NO_SETS, Sets
from paystreak.engine.state import Search
from paystreak.engine.store import Store
from paystreak.engine.workers import TAKEN, THRESHOLD, Queue, Worker, absorb, work
from paystreak.errors import OptionError
from paystreak.query import Method, Query
from paystreak.window import Window

SLICE = 4_000_000
"""Work between two returns to Python, where Ctrl-C and limits are seen: some milliseconds."""

_SOLO_WORK = 100_000  # A search this small is over before another thread would have started.
_STACK_LINES = 16_000_000


class Cost(NamedTuple):
    """In units of `Search.work`."""

    filing: int  # For each thread.
    searching: int  # For all threads together.
    threads: int


class FreshSearch:
    """The engine that searches each window afresh.

    `part` picks some of the classes. Parts that cover them all give all the sets between them.
    """

    def __init__(self, query: Query, method: Method, part: slice = slice(None)) -> None:
        self._query, self._method, self._part = query, method, part
        self.cost = Cost(0, 0, 0)
        """Of the last answer."""
        self._last_goal = 0

    def slide(self, window: Window) -> None:
        self._window = window

    def answer(self) -> Sets:
        window, query, method = self._window, self._query, self._method
        limits = limits_of(query, window)
        cover = _cover_of(window, limits)
        filing = Filing(window, query, limits, method.thread_count)
        self.cost = Cost(filing.work, 0, method.thread_count)
        # In a window of a few baskets or panes, nothing is rare.
        too_rare = limits.max_count < limits.min_count or limits.max_panes < 1
        if too_rare or len(filing.included) < limits.included:
            return NO_SETS
        refuse_certain_excess(window, query, limits, method.max_results)
        # The last window's answer is a guess at this one's. A guess that is too high shows.
        least, guess = limits.threshold, self._last_goal - self._last_goal // 16
        for threshold in [guess, least] if guess > least else [least]:
            limits.threshold = threshold
            sets = self._search(filing, cover)
            if len(sets) >= limits.top:
                break
        if 0 < limits.top <= len(sets):
            self._last_goal = int(np.partition(sets.utilities, -limits.top)[-limits.top])
        else:
            self._last_goal = 0
        return sets

    def _search(self, filing: Filing, cover: dict[str, np.ndarray]) -> Sets:
        limits, method = filing.limits, self._method
        code_of = filing.ranked(limits.threshold, limits.min_count)
        classes = np.arange(1 if limits.included else len(code_of))
        if limits.top:  # The last classes are small and rich, and so raise the threshold cheaply.
            classes = classes[::-1]
        crew = _Crew(filing.store(code_of), limits, cover, classes[self._part], method)
        if not crew.search():
            raise too_many_results(
                self._window, self._query, limits, method.max_results, crew.found
            )
        self.cost = self.cost._replace(searching=self.cost.searching + sum(crew.works))
        return crew.sets()


def new_search(store: Store, limits: Limits, cover: dict[str, np.ndarray]) -> Search:
    return Search(
        store=store,
        limits=limits,
        leaders=Leaders(top=limits.top),
        cover=Cover(store=store, **{name: array.copy() for name, array in cover.items()}),
        covering=bool(cover),
        threshold=limits.threshold,
        max_count=limits.max_count,
    )


def _cover_of(window: Window, limits: Limits) -> dict[str, np.ndarray]:
    """The fields of a `Cover`, if the question needs one."""
    if not (limits.closed or limits.min_customers or limits.max_panes != NO_LIMIT):
        return {}
    starts = window.lines.starts
    cover = {
        "starts": starts,
        "basket_of": np.repeat(np.arange(len(window), dtype=np.int32), np.diff(starts)),
        "slots": np.zeros(len(window.names), np.int32),
        "roles": np.full(len(window.names), FREE, np.int32),
        "worths": np.zeros(len(window.names), np.int64),
    }
    groups = len(window) + 1
    if window.panes is not None:
        cover["panes"] = window.panes.of_baskets()
        groups += len(window.panes.edges)
    if limits.min_customers and len(window):
        if window.baskets.customers is None:
            raise OptionError("--min-customers needs each basket's customer: name it by --customer")
        ranks = window.baskets.customers.rank("dense").cast(int)
        cover["customers"] = ranks.fill_null(UNKNOWN).to_numpy()
    return cover | {"seen": np.zeros(groups, np.int64)}


class _Crew:
    """The threads of one search. This thread is the first of them, so Ctrl-C reaches it."""

    def __init__(
        self,
        store: Store,
        limits: Limits,
        cover: dict[str, np.ndarray],
        classes: np.ndarray,
        method: Method,
    ) -> None:
        threads = method.thread_count
        self._queue = Queue(
            classes=classes,
            counters=np.zeros(2 * THRESHOLD),
            latest=np.zeros(threads),
            opened_at=np.zeros(len(classes)),
        )
        self._searches = [new_search(store, limits, cover) for _ in range(threads)]
        if threads > 1:
            claims = np.zeros(len(store.code_of), np.int64)
            for search in self._searches:
                search.claims = claims
        self._max_results = NO_LIMIT if limits.top else method.max_results
        self._max_nodes = 2 * max(method.max_results, Method.max_results)
        self._max_lines = 4 * len(store.items) + _STACK_LINES
        self._stopped = False

    @property
    def found(self) -> int:
        return sum(search.found for search in self._searches)

    @property
    def works(self) -> list[int]:
        return [search.work for search in self._searches]

    def search(self) -> bool:
        """Returns whether the search stayed within its limits, and so is complete."""
        first, *others = (
            Worker(search=search, queue=self._queue, number=number)
            for number, search in enumerate(self._searches)
        )
        if work(first, _SOLO_WORK):
            return self._within_limits()
        with ThreadPoolExecutor(len(others) + 1) as pool:
            helpers = [pool.submit(self._keep_working, worker) for worker in others]
            try:
                self._keep_working(first)
                while wait(helpers, timeout=0.1).not_done:
                    self._show_progress()
            finally:
                self._stopped = True
                progress.searching(1)
        for helper in helpers:
            helper.result()
        return self._within_limits()

    def _keep_working(self, worker: Worker) -> None:
        while not self._stopped and not work(worker, SLICE):
            if not self._within_limits():
                self._stopped = True
                self._max_results = -1
            if worker.number == 0:
                self._show_progress()

    def _show_progress(self) -> None:
        taken, classes = self._queue.counters.view()[TAKEN], len(self._queue.classes)
        progress.searching(min(taken, classes) / (classes + 1))

    def _within_limits(self) -> bool:
        return (
            self.found <= self._max_results
            and sum(len(search.nodes) for search in self._searches) <= self._max_nodes
            and sum(len(search.items) for search in self._searches) <= self._max_lines
        )

    def sets(self) -> Sets:
        first = max(self._searches, key=lambda search: len(search.nodes))
        for other in self._searches:
            if other is not first:
                absorb(first, other)
                other.nodes.take()
        return Sets.of_tree(first.nodes.take())
