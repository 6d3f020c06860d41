"""One question followed through windows of a log: by upkeep, by looking ahead, or afresh."""

from __future__ import annotations

import numpy as np

from paystreak.answering import Answerer
from paystreak.answers.itemsets import Catalog, Itemsets
from paystreak.answers.reports import Changes
from paystreak.engine.fresh import FreshSearch
from paystreak.engine.limits import Rule
from paystreak.engine.sets import NO_SETS
from paystreak.engine.upkeep.board import Chronicle
from paystreak.engine.upkeep.driver import STEP, can_keep_up
from paystreak.engine.upkeep.lookahead import Lookahead
from paystreak.errors import LimitError
from paystreak.money import MAX_UNITS
from paystreak.query import Method, Query
from paystreak.tracking.economy import Economy, is_tiny, lookahead_reach
from paystreak.tracking.keeping import Keeping
from paystreak.tracking.runs import Difference
from paystreak.window import Panes
from paystreak.windows.log import Log

_MOST_LINES = 2**27  # Upkeep keeps room for several occurrences a line, at 32-bit positions.
_STEPS_AT_ONCE = 4096


class Follower:
    """`log` may be replaced by a later or earlier state of the same stream."""

    def __init__(self, query: Query, method: Method, log: Log, *, in_panes: bool) -> None:
        self._query, self._method, self.log = query, method, log
        self._incremental = can_keep_up(query, method) and not in_panes
        self._answerer, self._edition = Answerer(query, method), log.edition
        self._economy = Economy()
        self.keeping = Keeping(query, method, self._economy)
        self._first = self._end = 0
        self._found: tuple[tuple[int, int, int], Itemsets] | None = None

    @property
    def answerer(self) -> Answerer:
        if self._edition != self.log.edition:
            self._answerer, self._edition = Answerer(self._query, self._method), self.log.edition
        return self._answerer

    def itemsets(self, first: int, end: int, panes: Panes | None = None) -> Itemsets:
        self._move_to(first, end)
        kept = self.keeping.itemsets(self.log, first, end)
        if kept is not None:
            return kept
        place = first, end, self.log.edition
        if panes is None and self._found is not None and self._found[0] == place:
            return self._found[1]
        found = self.answerer.answer(self.log.window(first, end, panes))
        self._found = place, found
        if self._incremental:
            self._learn_from(self.answerer.engine, found)  # type: ignore[arg-type]
        return found

    def changes(self, first: int, end: int, panes: Panes | None) -> Changes:
        self._move_to(first, end)
        kept = self.keeping.changes(self.log, first, end)
        return kept or self.difference(first, end, panes).changes

    def difference(self, first: int, end: int, panes: Panes | None) -> Difference:
        new = self.itemsets(first, end, panes)
        old = self.keeping.last_shown()
        self.keeping.show(new, self.log, first, end)
        return Difference(old, new)

    def chronicle(self, firsts: np.ndarray, ends: np.ndarray) -> Chronicle | None:
        """The changes at some leading windows after the first, which is the one last shown."""
        if not self._is_incremental():
            return None
        steps = self._tiny_steps(firsts[:_STEPS_AT_ONCE], ends[:_STEPS_AT_ONCE])
        if len(steps) < 2:
            return None
        chronicle = self._look_ahead(steps)
        if chronicle is None:
            self._move_to(int(firsts[1]), int(ends[1]))
            chronicle = self.keeping.follow(steps[1:])
        if chronicle is not None:
            last = len(chronicle.left_starts) - 1
            self._first, self._end = int(firsts[last]), int(ends[last])
        return chronicle

    def _is_incremental(self) -> bool:
        log = self.log
        return self._incremental and log.volume < MAX_UNITS and len(log.lines.items) < _MOST_LINES

    def _move_to(self, first: int, end: int) -> None:
        """Plant or retire upkeep, as suits the step to this window."""
        moved = end - self._end
        if moved == 0 and first == self._first and self.keeping.upkeep is None:
            return
        onward = moved >= 0 and first >= self._first
        self._first, self._end = first, end
        if onward and self._economy.favours_upkeep(moved, end - first) and self._is_incremental():
            self.keeping.prepare(self.log, first, end)
        else:
            self.keeping.retire()

    def _learn_from(self, search: FreshSearch, found: Itemsets) -> None:
        counts, size = found.sets.counts, self._end - self._first
        self._economy.searched_afresh(search.cost, int(counts.sum()) // max(size, 1))
        filled = len(found) == self._query.top
        self.keeping.goal = int(found.sets.utilities.min()) if filled else 0, self.log.scale

    def _tiny_steps(self, firsts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """The leading windows that are each a tiny step from the one before, with their limits."""
        large = ~is_tiny(np.diff(ends), (ends - firsts)[1:])
        steps = np.empty(1 + int(large.argmax()) if large.any() else len(ends), STEP)
        rule = Rule(self._query, self.log.scale)
        steps["first"], steps["end"] = firsts[: len(steps)], ends[: len(steps)]
        steps["threshold"], steps["max_count"] = rule.threshold(0), rule.max_count(0)
        if self._query.min_share:
            grosses = self.log.gross(steps["first"], steps["end"]).tolist()
            steps["threshold"] = list(map(rule.threshold, grosses))
        if self._query.max_support:
            sizes = (steps["end"] - steps["first"]).tolist()
            steps["max_count"] = list(map(rule.max_count, sizes))
        return steps

    def _look_ahead(self, steps: np.ndarray) -> Chronicle | None:
        first, end = int(steps["first"][0]), int(steps["end"][0])
        moved = np.maximum(steps["first"] - first, steps["end"] - end)
        steps = steps[(moved <= lookahead_reach(end - first)) & (steps["first"] < end)]
        if self._query.top or not self._economy.favours_lookahead(len(steps) - 1, end - first):
            return None
        if moved[len(steps) - 1] == 0:  # Quiet steps, which have no lanes to follow.
            none, starts = NO_SETS.rows, np.zeros(len(steps), np.int64)
            return Chronicle(NO_SETS.nodes, none, none, starts, starts)
        union = self.log.window(first, int(steps["end"][-1]))
        try:
            ahead = Lookahead(union, steps, self._query, self._method)
        except LimitError:
            self._economy.lookahead_failed()
            return None
        self.keeping.retire()
        self.keeping.shown = Itemsets(ahead.last, Catalog.of(union, self._query))
        self._learn_from(ahead.search, self.keeping.shown)
        return ahead.chronicle
