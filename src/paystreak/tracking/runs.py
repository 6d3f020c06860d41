"""The two kinds of `Run`: two answers side by side, and a journal of many steps."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from paystreak.answers.itemsets import Catalog, Itemsets
from paystreak.answers.reports import Changes, Segments
from paystreak.engine.registry import compare
from paystreak.engine.sets import Sets
from paystreak.engine.upkeep.board import Chronicle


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


class Journalled:
    """Many steps, of which only the changes were written down. An answer is found when read."""

    def __init__(
        self, chronicle: Chronicle, catalog: Catalog, itemsets: Callable[[int], Itemsets]
    ) -> None:
        nodes, entered, left, entered_starts, left_starts = chronicle
        self.entered = Segments(Itemsets(Sets(nodes, entered), catalog), entered_starts.tolist())
        self.left = Segments(Itemsets(Sets(nodes, left), catalog), left_starts.tolist())
        self._itemsets = itemsets

    def __len__(self) -> int:
        return len(self.left.starts) - 1

    def itemsets(self, report: int) -> Itemsets:
        return self._itemsets(report)
