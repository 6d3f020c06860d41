"""From a window to a store: weigh the items, rank them, and file the baskets."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from paystreak.baskets import starts_of
from paystreak.compiled.threads import in_parallel
from paystreak.engine.limits import Limits
from paystreak.engine.store import (
    DROPPED,
    Clerk,
    Occurrence,
    Source,
    Store,
    Weight,
    file_baskets,
    weigh_items,
)
from paystreak.query import Query
from paystreak.window import Lines, Window

_LINES_A_THREAD = 50_000
_FIXED_WORK = 100_000
_LINE_WORK = 6


def codes_of(names: tuple[str, ...], window: Window) -> list[int]:
    """The codes of those of the items that have one."""
    return [code for code in map(window.code_of, names) if code is not None]


def source_of(lines: Lines, included: list[int]) -> Source:
    return Source(starts=lines.starts, items=lines.items, values=lines.values, included=included)


class Filing:
    """A window whose items have been weighed."""

    def __init__(self, window: Window, query: Query, limits: Limits, threads: int) -> None:
        self.lines, self.limits = window.lines, limits
        self.included = codes_of(query.include, window)
        self.excluded = codes_of(query.exclude, window)
        source = source_of(self.lines, self.included)
        size = len(self.lines.items)
        parts = min(threads, 1 + size // _LINES_A_THREAD)
        cuts = np.searchsorted(self.lines.starts, np.arange(parts) * size // parts).tolist()
        self._clerks = [
            Clerk(source=source, limits=limits, first=first, end=end)
            for first, end in pairwise([*cuts, len(window)])
        ]
        self._weights = np.zeros((parts, len(window.names)), np.dtype(Weight))
        for clerk, weights in zip(self._clerks, self._weights, strict=True):
            clerk.weights = weights
        in_parallel(weigh_items, self._clerks)
        self.worths, self.gains, self.counts = (
            self._weights[field].sum(axis=0) for field in ("worth", "gain", "count")
        )
        self.has_losses = any(clerk.has_losses for clerk in self._clerks)
        self.work = _FIXED_WORK + _LINE_WORK * size // parts

    def ranked(self, threshold: int, min_count: int) -> np.ndarray:
        """The codes of the items that an answer may hold, in rank order.

        A set earns no more than the worth of the baskets that hold any one of its items. Light
        items come first, which keeps their classes short, and those that never gain come last.
        """
        kept = (self.worths >= threshold) & (self.counts >= min_count)
        kept[self.excluded + self.included] = False
        codes = np.flatnonzero(kept)
        keys = np.where(self.gains[codes] > 0, self.worths[codes], np.iinfo(np.int64).max)
        return np.concatenate([self.included, codes[np.argsort(keys)]]).astype(np.int32)

    def first_loser(self, code_of: np.ndarray) -> int:
        return len(code_of) - int(np.count_nonzero(self.gains[code_of[len(self.included) :]] == 0))

    def store(self, code_of: np.ndarray) -> Store:
        """File every basket, with the items that have a rank."""
        rank_of = np.full(len(self.counts), DROPPED, np.int32)
        rank_of[code_of] = np.arange(len(code_of))
        starts = starts_of(self.counts[code_of])
        cursors = starts[:-1]
        for clerk, weights in zip(self._clerks, self._weights, strict=True):
            clerk.cursors = cursors.copy()
            cursors = cursors + weights["count"][code_of]
        store = Store(
            rank_of=rank_of,
            code_of=code_of,
            items=np.empty_like(self.lines.items),
            values=np.empty_like(self.lines.values),
            occurrences=np.empty(starts[-1], np.dtype(Occurrence)),
            firsts=starts[:-1],
            ends=starts[1:],
            has_losses=self.has_losses,
            first_loser=self.first_loser(code_of),
        )
        in_parallel(lambda clerk: file_baskets(store, clerk), self._clerks)
        return store
