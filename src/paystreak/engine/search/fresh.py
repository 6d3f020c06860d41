"""A fresh search of one window, on all cores.

Threads take classes from a queue. When it is empty, they share out the children of the classes that
are still open.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.machine import shared_add, shared_max, shared_read
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.compiled.threads import in_parallel
from paystreak.engine.limits import NO_LIMIT, Limits, limits_of
from paystreak.engine.routes import EARLY_REFUSAL, SEARCH
from paystreak.engine.search.cliff import (
    guess_from_one_basket,
    refuse_certain_excess,
    too_many_results,
)
from paystreak.engine.search.cover import FREE, Cover
from paystreak.engine.search.database import Database, Indexing
from paystreak.engine.search.depth_first import advance, open_class
from paystreak.engine.search.sieve import Sieve
from paystreak.engine.search.state import Ancestors, Search, TopK
from paystreak.engine.sets import NO_SETS, Sets
from paystreak.model import progress
from paystreak.model.baskets import NO_NUMBERS
from paystreak.model.errors import OptionError
from paystreak.model.query import Method, Query
from paystreak.model.window import Window

TAKEN, THRESHOLD = 0, 8
"""Places in `ClassQueue.counters`, a cache line apart."""

_SWEEP_AT = 1 << 16
_MOST_PASSING, _PASSING_A_PLACE = 1 << 17, 50


class ClassQueue(Record):
    """The classes still to be searched, which all threads share."""

    classes: Vector[Int32]  # Ranks, in the order in which they are handed out.
    counters: Vector[int]
    latest: Vector[int]  # By thread: the place in `classes` that it last opened, from 1.
    opened_at: Vector[int]  # By that place: the threshold at which its children were made.


class Worker(Record):
    """One thread's search, and its place in the queue."""

    search: Search
    queue: ClassQueue
    number: int
    helped: int  # How many threads it has offered help to.
    swept: int  # How many nodes the last sweep left.


@kernel
def work(worker: Worker, amount: int) -> bool:
    """Search for about this much work. Returns whether nothing is left to do."""
    search, queue = worker.search, worker.queue
    until = search.work + amount
    while True:
        share_threshold(search, queue)
        if not advance(search, until) or search.work >= until:
            return False
        if search.top_k.top > 0 and len(search.nodes) > 2 * worker.swept + _SWEEP_AT:
            sweep(search)
            worker.swept = len(search.nodes)
        if not open_next(worker):
            return True


@step
def share_threshold(search: Search, queue: ClassQueue) -> None:
    """Each thread's top k are different sets, so the highest threshold of any holds for all."""
    if search.top_k.top > 0:
        shared = shared_max(queue.counters, THRESHOLD, search.threshold)
        search.threshold = max(search.threshold, shared)


@step
def open_next(worker: Worker) -> bool:
    """Open the next class, or else help with another thread's. Returns False if all is done."""
    search, queue = worker.search, worker.queue
    place = shared_add(queue.counters, TAKEN, 1)
    helping = place >= len(queue.classes)
    while place >= len(queue.classes) or place < 0:
        if worker.helped == len(queue.latest) - 1:
            return False
        worker.helped += 1
        other = (worker.number + worker.helped) % len(queue.latest)
        place = shared_read(queue.latest, other) - 1
    if helping:
        # At the same threshold the class has the same children, so claims mean the same.
        search.threshold = shared_read(queue.opened_at, place)
    open_class(search, queue.classes[place], helping)
    if len(search.frames) > 0 and not helping:
        shared_max(queue.opened_at, place, search.threshold)
        shared_max(queue.latest, worker.number, place + 1)
    return True


@step
def sweep(search: Search) -> None:
    """Drop the nodes that a risen threshold has made useless. No class may be open."""
    nodes, moved = search.nodes, search.keys
    moved.resize(0)
    moved.pad(len(nodes))
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        node.wanted = node.wanted and node.utility >= search.threshold
        moved[index] |= node.wanted
        moved[index - node.back] |= moved[index]
    kept = 0
    for index in range(len(nodes)):
        if moved[index]:
            moved[index] = kept
            nodes[index].back = kept - moved[index - nodes[index].back]
            nodes[kept] = nodes[index]
            kept += 1
    nodes.resize(kept)


@kernel
def absorb(search: Search, other: Search) -> None:
    """Add another thread's nodes to ours."""
    size = len(search.nodes)
    search.nodes.resize(size + len(other.nodes))
    for index in range(len(other.nodes)):
        search.nodes[size + index] = other.nodes[index]


SLICE = 4_000_000
"""Work between two returns to Python, where Ctrl-C and limits are seen: some milliseconds."""

_SOLO_WORK = 100_000  # A search this small is over before another thread would have started.
_STACK_LINES = 16_000_000


class Cost(NamedTuple):
    """What a search took, in units of `Search.work`."""

    indexing: int  # For each thread.
    searching: int  # For all threads together.
    threads: int


class _CrowdedTop(Exception):
    """Very many sets tie or pass through the top, so the search must cut ties by name."""

    def __init__(self, least: int) -> None:
        self.least = least
        """A threshold that the answer is sure to reach."""


class FreshSearch:
    """The engine that searches each window afresh.

    `part` picks some of the classes. Parts that cover them all give all the sets between them.
    """

    def __init__(self, query: Query, method: Method, part: slice = slice(None)) -> None:
        SEARCH.require(query)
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
        indexing = Indexing(window, query, limits, method.thread_count)
        self.cost = Cost(indexing.work, 0, method.thread_count)
        # In a window of a few baskets or panes, nothing is rare.
        too_rare = limits.max_count < limits.min_count or limits.max_panes < 1
        if too_rare or len(set(indexing.included) - set(indexing.excluded)) < limits.included:
            return NO_SETS
        sieve = Sieve(window, query)
        if EARLY_REFUSAL.supports(query) and not sieve.is_needed:
            refuse_certain_excess(window, query, limits, method.max_results)
        # The last window's answer is a guess at this one's. A guess that is too high shows.
        least, guess = limits.threshold, self._last_goal - self._last_goal // 16
        name_order = None if limits.top and not (cover or sieve.is_needed) else NO_NUMBERS
        while True:
            limits.threshold = max(least, guess)
            try:
                sets = sieve.scored(self._search(indexing, cover, sieve, name_order))
            except _CrowdedTop as crowded:
                least, name_order = max(least, crowded.least), _name_order(window)
                guess = guess_from_one_basket(window, query, limits)
                continue
            is_full = 0 < limits.top <= len(sets)
            self._last_goal = sieve.in_units(sets.least_of_best(limits.top)) if is_full else 0
            if self._last_goal >= guess or guess <= least:
                return sets
            guess = 0

    def _search(
        self,
        indexing: Indexing,
        cover: dict[str, np.ndarray],
        sieve: Sieve,
        name_order: np.ndarray | None,
    ) -> Sets:
        """With a `name_order` of None, it may raise `_CrowdedTop`."""
        limits, method = indexing.limits, self._method
        code_of = indexing.ranked(limits.threshold, limits.min_count, by_gain=sieve.is_averaging)
        classes = np.arange(1 if limits.included else len(code_of))
        # The last classes are small and rich, and so raise the threshold cheaply.
        if limits.top and not sieve.is_averaging:
            classes = classes[::-1]
        threads = _Threads(indexing.database(code_of), limits, cover, classes[self._part], method)
        for search in threads.searches if sieve.is_needed else ():
            sieve.equip(search)
        for search in threads.searches:
            search.name_order = NO_NUMBERS if name_order is None else name_order
        if name_order is None:
            threads.max_results = _MOST_PASSING + _PASSING_A_PLACE * limits.top
        if not threads.search():
            if name_order is None:
                raise _CrowdedTop(threads.least_in_top)
            raise too_many_results(
                self._window, self._query, limits, method.max_results, threads.found
            )
        self.cost = self.cost._replace(searching=self.cost.searching + threads.work)
        return threads.sets()


def new_search(database: Database, limits: Limits, cover: dict[str, np.ndarray]) -> Search:
    """The state for one thread. `cover` holds the fields of a `Cover`, if one is needed."""
    return Search(
        database=database,
        limits=limits,
        top_k=TopK(top=limits.top),
        cover=Cover(database=database, **{name: array.copy() for name, array in cover.items()}),
        covering=bool(cover),
        kin=Ancestors(),
        threshold=limits.threshold,
        max_count=limits.max_count,
    )


def _name_order(window: Window) -> np.ndarray:
    """By code, the place of an item's name among all the names."""
    names = list(window.names)
    return np.argsort(sorted(range(len(names)), key=names.__getitem__))


def _cover_of(window: Window, limits: Limits) -> dict[str, np.ndarray]:
    """The fields of a `Cover`, if the question needs one."""
    if not (
        limits.closed or limits.min_customers or limits.min_panes or limits.max_panes != NO_LIMIT
    ):
        return {}
    starts = window.lines.starts
    cover = {
        "starts": starts,
        "basket_of": np.repeat(np.arange(len(window), dtype=np.int32), np.diff(starts)),
        "slots": np.zeros(len(window.names), np.int32),
        "roles": np.full(len(window.names), FREE, np.int32),
        "bounds": np.zeros(len(window.names), np.int64),
    }
    groups = len(window) + 1
    if window.panes is not None:
        cover["panes"] = window.panes.of_baskets()
        groups += len(window.panes.edges)
    if limits.min_customers and len(window):
        if window.customers is None:
            raise OptionError("`min_customers` needs each basket's customer: name it by `customer`")
        cover["customers"] = window.customers
    return cover | {"seen": np.zeros(groups, np.int64)}


class _Threads:
    """The threads of one search. This thread is the first of them, so Ctrl-C reaches it."""

    def __init__(
        self,
        database: Database,
        limits: Limits,
        cover: dict[str, np.ndarray],
        classes: np.ndarray,
        method: Method,
    ) -> None:
        threads = method.thread_count
        self._queue = ClassQueue(
            classes=classes,
            counters=np.zeros(2 * THRESHOLD),
            latest=np.zeros(threads),
            opened_at=np.zeros(len(classes)),
        )
        self.searches = [new_search(database, limits, cover) for _ in range(threads)]
        if threads > 1:
            claims = np.zeros(len(database.code_of), np.int64)
            for search in self.searches:
                search.claims = claims
        self.max_results = NO_LIMIT if limits.top else method.max_results
        self._max_nodes = 2 * max(method.max_results, Method.max_results)
        self._max_lines = 4 * len(database.items) + _STACK_LINES
        self._stopped = False

    @property
    def found(self) -> int:
        return sum(search.found for search in self.searches)

    @property
    def work(self) -> int:
        return sum(search.work for search in self.searches)

    @property
    def least_in_top(self) -> int:
        """The highest score that any thread has `top` sets at, or 0."""
        heaps = (search.top_k for search in self.searches)
        return max(
            (own.heap.view()["score"].item(0) for own in heaps if len(own.heap) == own.top),
            default=0,
        )

    def search(self) -> bool:
        """Returns whether the search stayed within its limits, and so is complete."""
        workers = [
            Worker(search=search, queue=self._queue, number=number)
            for number, search in enumerate(self.searches)
        ]
        if not work(workers[0], _SOLO_WORK):
            in_parallel(self._keep_working, workers, self._show_progress, self._stop)
        return self._within_limits()

    def _stop(self) -> None:
        self._stopped = True
        progress.searching(1)

    def _keep_working(self, worker: Worker) -> None:
        while not self._stopped and not work(worker, SLICE):
            if not self._within_limits():
                self._stopped = True
                self.max_results = -1
            if worker.number == 0:
                self._show_progress()

    def _show_progress(self) -> None:
        taken, classes = self._queue.counters.view()[TAKEN], len(self._queue.classes)
        progress.searching(min(taken, classes) / (classes + 1))

    def _within_limits(self) -> bool:
        return (
            self.found <= self.max_results
            and sum(len(search.nodes) for search in self.searches) <= self._max_nodes
            and sum(len(search.items) for search in self.searches) <= self._max_lines
        )

    def sets(self) -> Sets:
        first = max(self.searches, key=lambda search: len(search.nodes))
        for other in self.searches:
            if other is not first:
                absorb(first, other)
                other.nodes.take()
        return Sets.of_tree(first.nodes.take())


def search_window(window: Window, query: Query, method: Method, part: slice = slice(None)) -> Sets:
    """One fresh search. Under `top`, it gives at least the best sets."""
    search = FreshSearch(query, method, part)
    search.slide(window)
    return search.answer()
