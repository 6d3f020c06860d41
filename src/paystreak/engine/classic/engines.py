"""MHUI and HTWRUI behind the engine's protocol. They differ in where a query gets its pairs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import partial
from typing import NamedTuple

import numpy as np

from paystreak.engine.classic.candidates import Candidates
from paystreak.engine.classic.levels import LevelTest
from paystreak.engine.classic.lextree import UNBUILT, Pairs, new_tree, pairs_of
from paystreak.engine.classic.occurrences import OccurrenceStack
from paystreak.engine.classic.sliding import WindowIndex
from paystreak.engine.limits import NO_LIMIT, Limits, limits_of
from paystreak.engine.sets import Sets
from paystreak.model.query import Method, Query
from paystreak.model.window import Window

_LEAST_MAX_PAIRS = 1_000_000


class Outcome(NamedTuple):
    """A query's verified candidates."""

    candidates: Candidates
    threshold: int
    wanted: np.ndarray
    """By row: whether the set answers the question."""


class Levelwise(ABC):
    """Without `drops_negatives`, all-negative sets are stored and verified like any others."""

    def __init__(
        self, query: Query, method: Method, *, as_bits: bool = False, drops_negatives: bool = True
    ) -> None:
        self._query, self._max_candidates = query, method.max_results
        # A pair is held in the tree, in the sorting of the tree and as a candidate.
        max_pairs = min(max(method.max_results // 4, _LEAST_MAX_PAIRS), NO_LIMIT)
        self._new_index = partial(
            WindowIndex, as_bits=as_bits, drops_negatives=drops_negatives, max_pairs=max_pairs
        )
        self.window_index = self._new_index()
        self.candidate_count = 0
        """How many candidates the last answer verified."""

    def slide(self, window: Window) -> None:
        if not self.window_index.can_reach(window):
            self.window_index = self._new_index()
        self.window_index.slide(window)
        self.window = window

    def answer(self) -> Sets:
        candidates, _, wanted = self.query()
        self.candidate_count = len(candidates)
        return candidates.sets(wanted)

    def query(self) -> Outcome:
        """Under `top` the threshold comes down in steps, until enough sets reach it."""
        gross, limits = self.window.gross, limits_of(self._query, self.window)  # May refuse.
        threshold = max(gross, limits.threshold) if limits.top else limits.threshold
        tus = self._tus()
        while True:
            candidates = self._candidates(threshold, limits, tus)
            utilities, wanted = candidates.table["utility"], self._eligible(candidates, limits)
            # The utilities are exact, so the best sets are at least as good as these.
            reached = limits.threshold
            if 0 < limits.top <= np.count_nonzero(wanted):
                reached = int(np.partition(utilities[wanted], -limits.top)[-limits.top])
            if reached >= threshold:
                return Outcome(candidates, threshold, wanted & (utilities >= reached))
            threshold = max(reached, threshold * 2 // 3)

    @property
    def _weights(self) -> np.ndarray | None:
        return self.window.panes.weights if self.window.panes else None

    @property
    def _heaviest(self) -> int:
        return 1 if self._weights is None else int(self._weights.max())

    @property
    def _is_plain(self) -> bool:
        """Whether the TWU that slides keep is all that decides on a candidate."""
        query = self._query
        return self._weights is None and not query.include and (query.min_count or 1) == 1

    def _tus(self) -> np.ndarray:
        """By slot: the most that a transaction can add to an answer's utility."""
        window_index, window = self.window_index, self.window
        tus = window_index.tus.copy()
        if window.panes is not None and self._weights is not None:
            tus[window_index.slots] *= self._weights[window.panes.of_baskets()]
        if include := self._query.include:
            held = window_index.holdings(window.codes_of(include))
            tus[window_index.slots] *= held == len(include)
        return tus

    def _candidates(self, threshold: int, limits: Limits, tus: np.ndarray) -> Candidates:
        window_index, twus = self.window_index, self.window_index.items["twu"]
        sieve = LevelTest(
            index=window_index.index,
            tus=tus,
            threshold=threshold,
            min_count=limits.min_count,
            path=OccurrenceStack(),
        )
        candidates = Candidates(sieve, limits.max_size, self._max_candidates)
        items = np.flatnonzero(twus >= self._unweighted(threshold))
        items = items[~np.isin(items, self.window.excluded(self._query))]
        negative = window_index.negative
        candidates.add_items(items, twus, negative, weigh=not self._is_plain)
        if limits.max_size > 1:
            pairs = self._pairs(candidates.items, threshold, tus)
            candidates.add_pairs(pairs, weigh=not self._is_plain)
        # The partial window: every candidate begins with an item that is not negative.
        holds_any = window_index.holdings(candidates.items[~negative[candidates.items]])
        candidates.verify(self.window, np.flatnonzero(holds_any))
        return candidates

    def _unweighted(self, threshold: int) -> int:
        """The least plain TWU that the heaviest weight can lift to the threshold."""
        return -(-threshold // self._heaviest)

    def _eligible(self, candidates: Candidates, limits: Limits) -> np.ndarray:
        table = candidates.table
        eligible = (table["utility"] >= limits.threshold) & (table["count"] <= limits.max_count)
        eligible &= table["panes"] <= limits.max_panes
        eligible &= candidates.sizes >= limits.min_size
        if include := self._query.include:
            eligible &= candidates.holding(self.window.codes_of(include)) == len(include)
        return eligible

    @abstractmethod
    def _pairs(self, items: np.ndarray, threshold: int, tus: np.ndarray) -> Pairs:
        """At least the candidate pairs of these items. Under a plain question, no others."""


class Mhui(Levelwise):
    """MHUI-BIT or MHUI-TID. The first query builds the tree, and every slide keeps it up."""

    def query(self) -> Outcome:
        outcome = super().query()
        # A tree far below a threshold that has risen is right, but dear to keep.
        if UNBUILT < 2 * self.window_index.tree.floor < self._unweighted(outcome.threshold):
            self._rebuild(self._unweighted(outcome.threshold))
        return outcome

    def ensure_tree(self) -> None:
        """Make sure of a tree that serves the current window's threshold."""
        limits = limits_of(self._query, self.window)
        self._reach_down_to(self.query().threshold if limits.top else limits.threshold)

    def _reach_down_to(self, threshold: int) -> None:
        if not UNBUILT < self.window_index.tree.floor <= self._unweighted(threshold):
            self._rebuild(self._unweighted(threshold))

    def _pairs(self, items: np.ndarray, threshold: int, tus: np.ndarray) -> Pairs:
        self._reach_down_to(threshold)
        pairs = pairs_of(self.window_index.tree)
        high = pairs.twus >= self._unweighted(threshold)
        return Pairs(*(column[high] for column in pairs))

    def _rebuild(self, threshold: int) -> None:
        """A threshold that moves gets a floor a tenth below it, so that rebuilds are rare."""
        is_constant = self._query.min_share is None and self._query.top is None
        floor = threshold if is_constant else threshold - threshold // 10
        items = np.flatnonzero(self.window_index.items["twu"] >= floor)
        self.window_index.build(self.window_index.tree, items, floor)


class Htwrui(Levelwise):
    """A pane step reweighs every pair, so slides keep only the TID lists and the tus."""

    def _pairs(self, items: np.ndarray, threshold: int, tus: np.ndarray) -> Pairs:
        tree = new_tree(self.window_index.index, tus, self.window_index.tree.max_pairs)
        self.window_index.build(tree, items, threshold)
        return pairs_of(tree)
