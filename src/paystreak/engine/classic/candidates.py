"""One query's candidates: items, then pairs, then longer sets, and at last their true utilities."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from paystreak.engine.classic.levels import (
    NONE,
    Levels,
    LevelTest,
    Proposals,
    Scan,
    adopt,
    join,
    propose,
    sift,
    verify,
)
from paystreak.engine.classic.lextree import Pairs
from paystreak.engine.classic.sliding import SLICE, run
from paystreak.engine.limits import NO_LIMIT
from paystreak.engine.sets import NODE, Sets
from paystreak.model.errors import LimitError
from paystreak.model.window import Window

_JOINS_AT_ONCE = 50_000
_WORTH_FORESEEING = 10_000
_WHOLE_SLACK = 2**20


class Candidates:
    """Without a sieve, the subset test alone decides which longer sets are candidates."""

    def __init__(self, sieve: LevelTest | None, max_size: int, max_candidates: int) -> None:
        self._levels, self._sieve = Levels(), sieve
        self._max_size, self._max_candidates = max_size, min(max_candidates, NO_LIMIT // 2)
        self._starts = [0]

    def __len__(self) -> int:
        return len(self._levels.candidates) - len(self.items) + self._levels.gainers

    @property
    def table(self) -> np.ndarray:
        """A row per `Candidate`, with those of the negative items. It lives no longer than we."""
        return self._levels.candidates.view()

    @property
    def levels(self) -> list[range]:
        """The rows of the candidates of each size."""
        levels = [
            range(self._levels.gainers),
            *(range(*ends) for ends in pairwise(self._starts[1:])),
        ]
        return [level for level in levels if level]

    def add_items(
        self, items: np.ndarray, twus: np.ndarray, negative: np.ndarray, *, weigh: bool
    ) -> None:
        """`twus` and `negative` are by item. With `weigh`, the sieve decides and not the TWU."""
        items = items[np.argsort(negative[items], kind="stable")]
        self._propose(np.full(len(items), NONE), items, twus[items], weigh)
        self.items = self.table["item"].copy()
        ranks = np.full(len(negative), NONE, np.int32)
        ranks[self.items] = np.arange(len(self.items))
        self._ranks = self._levels.ranks = ranks
        self._levels.gainers = int(np.count_nonzero(~negative[self.items]))
        self._starts.append(len(self.items))
        self._refuse_above(0)

    def add_pairs(self, pairs: Pairs, *, weigh: bool) -> None:
        """Add those of the pairs whose items are both candidates, and grow all longer sets."""
        one, other = self._ranks[pairs.firsts], self._ranks[pairs.seconds]
        firsts, seconds = np.minimum(one, other), np.maximum(one, other)
        kept = np.flatnonzero(firsts != NONE)
        kept = kept[np.argsort(firsts[kept].astype(np.int64) << 32 | seconds[kept])]
        self._propose(firsts[kept], self.items[seconds[kept]], pairs.twus[kept], weigh)
        self._refuse_above(self._foresee(self._starts[-1]))
        while len(self._levels.candidates) > self._starts[-1]:
            adopt(self._levels, self._starts[-1])
            self._starts.append(len(self._levels.candidates))
            if len(self._starts) <= self._max_size:
                self._join_level()

    def verify(self, window: Window, transactions: np.ndarray) -> None:
        """Sum utilities over these of the window's transactions, which must hold all candidates."""
        self.table["count"] = 0
        panes = np.zeros(len(window)) if window.panes is None else window.panes.of_baskets()
        scan = Scan(
            **window.lines._asdict(),
            panes=panes + 1,
            transactions=transactions,
            lines=np.full(len(self._ranks), NONE),
        )
        while not verify(self._levels, scan, SLICE):
            pass

    @property
    def sizes(self) -> np.ndarray:
        """By row."""
        return np.repeat(np.arange(1, len(self._starts), dtype=np.int16), np.diff(self._starts))

    def holding(self, items: list[int]) -> np.ndarray:
        """By row: how many of these items the set holds."""
        table = self.table
        held = np.isin(table["item"], items).astype(np.int16)
        for start, end in pairwise(self._starts[1:]):
            held[start:end] += held[table["parent"][start:end]]
        return held

    def sets(self, wanted: np.ndarray) -> Sets:
        """The wanted rows, in order, as a tree that holds only them and their prefixes."""
        table, needed = self.table, wanted.copy()
        for start, end in reversed(list(pairwise(self._starts[1:]))):
            needed[table["parent"][start:end][needed[start:end]]] = True
        places = np.cumsum(needed, dtype=np.int32)
        nodes = np.zeros(np.count_nonzero(needed), NODE)
        for field in ("utility", "count", "item"):
            nodes[field] = table[field][needed]
        nodes["size"], nodes["wanted"] = self.sizes[needed], wanted[needed]
        nodes["back"] = (places[needed] - places[table["parent"][needed]]) * (nodes["size"] > 1)
        return Sets.of_tree(nodes)

    def _propose(
        self, parents: np.ndarray, items: np.ndarray, twus: np.ndarray, weigh: bool
    ) -> None:
        propose(self._levels, Proposals(parents=parents, items=items, twus=twus))
        if weigh:
            self._sift(self._starts[-1])

    def _sift(self, start: int) -> None:
        if self._sieve is not None:
            self._sieve.kept = self._sieve.next = start
            run(self._sieve.index, sift, self._levels, self._sieve)

    def _join_level(self) -> None:
        left, end = self._starts[-2:]
        foreseen = 0.0
        while left < end:
            start = len(self._levels.candidates)
            left = join(self._levels, left, end, _JOINS_AT_ONCE)
            self._sift(start)
            foreseen += self._foresee(start)
            self._refuse_above(foreseen)

    def _foresee(self, start: int) -> float:
        """How many longer candidates are certain to follow from the last ones, from `start` on.

        A child has lost some of its parent's TWU and count. A set of several children's items
        loses no more than they do together, so it is a candidate if the parent can spare that.
        """
        table = self.table
        if self._sieve is None or len(table) < _WORTH_FORESEEING or start == len(table):
            return 0
        children, parents = table[start:], table["parent"][start:]
        costs = _costs(table["twu"][parents], children["twu"], self._sieve.threshold)
        if self._sieve.min_count > 1:
            counts = table["count"][parents], children["count"]
            costs = np.maximum(costs, _costs(*counts, self._sieve.min_count))
        # One sort puts each family's cheapest children first.
        costs = np.sort(parents.astype(np.int64) << 32 | costs) & 2**32 - 1
        eldest = np.flatnonzero(np.diff(parents, prepend=NONE))
        spent = np.cumsum(costs)
        spent -= np.repeat((spent - costs)[eldest], np.diff(eldest, append=len(costs)))
        free = np.add.reduceat(spent <= _WHOLE_SLACK, eldest, dtype=float)
        ways, total = free, 0.0
        for added in range(2, min(self._max_size - len(self._starts) + 1, int(free.max()), 32) + 1):
            ways = ways * (free - added + 1) / added
            total += ways.sum()
        return total

    def _refuse_above(self, foreseen: float) -> None:
        if len(self) + foreseen > self._max_candidates:
            raise LimitError(
                f"there are more than {self._max_candidates:,} candidates (`max_results`)."
                " Try a higher threshold, `max_size`, `min_count`, or `algorithm='auto'`."
            )


def _costs(before: np.ndarray, after: np.ndarray, least: int) -> np.ndarray:
    """What each loss takes of the slack above `least`, in parts of _WHOLE_SLACK, rounded up."""
    losses = before - after
    return (losses / np.maximum(before - least, 1) * _WHOLE_SLACK).astype(np.int64) + (losses > 0)
