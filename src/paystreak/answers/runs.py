"""The two kinds of `Run`: two answers side by side, and upkeep's journal of many steps."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from paystreak.answers.itemsets import Catalog, Itemsets
from paystreak.answers.reports import Changes, Segments
from paystreak.engine.registry import compare
from paystreak.engine.sets import Sets
from paystreak.engine.upkeep import Chronicle
from paystreak.window import Window


class Difference:
    """One step: an answer beside the one before it."""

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


class Replay:
    """Many steps. An answer is put together from the journal only when it is read."""

    def __init__(
        self, chronicle: Chronicle, catalog: Catalog, window_at: Callable[[int], Window]
    ) -> None:
        self._chronicle, self._catalog, self._window_at = chronicle, catalog, window_at
        self._rows = np.full(chronicle.updates["entry"].max(initial=-1) + 1, -1)
        self._replayed = 0

    def __len__(self) -> int:
        return len(self._chronicle.marks)

    def itemsets(self, report: int) -> Itemsets:
        end = int(self._chronicle.marks["updates"][report])
        if end < self._replayed:
            self._rows[:], self._replayed = -1, 0
        updates = self._chronicle.updates[self._replayed : end]
        self._rows[updates["entry"]] = updates["row"]  # Of repeated indexes, the last one wins.
        self._replayed = end
        sets = Sets(self._chronicle.nodes, self._rows[self._rows >= 0])
        return Itemsets(sets, self._catalog, partial(self._window_at, report))

    @cached_property
    def entered(self) -> Segments:
        return self._segments("entered")

    @cached_property
    def left(self) -> Segments:
        return self._segments("left")

    def _segments(self, which: str) -> Segments:
        sets = Sets(self._chronicle.nodes, getattr(self._chronicle, which))
        return Segments(Itemsets(sets, self._catalog), [0, *self._chronicle.marks[which].tolist()])
