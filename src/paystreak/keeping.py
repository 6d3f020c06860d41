"""Upkeep's life along a stream: planted when it pays, retired when it is stale or beaten.

It is only ever a faster route. Where a method here returns None, a fresh search must answer.
"""

from __future__ import annotations

import numpy as np

from paystreak.answers.itemsets import Catalog, Itemsets
from paystreak.answers.reports import Changes
from paystreak.answers.runs import Replay
from paystreak.economy import Economy
from paystreak.engine.fresh import FreshSearch
from paystreak.engine.limits import Rule
from paystreak.engine.sets import NO_SETS, Sets
from paystreak.engine.settling import DONE, PAUSED
from paystreak.engine.upkeep import STEP, Upkeep, can_keep_up
from paystreak.money import MAX_UNITS
from paystreak.query import Method, Query
from paystreak.windows.log import Log

_MOST_LINES = 2**27  # Upkeep keeps room for several occurrences a line, at 32-bit positions.
_STEPS_AT_ONCE = 4096


class Keeping:
    shown: Itemsets | None
    """The answer when changes were last asked for, or None while upkeep's board knows it."""

    def __init__(self, query: Query, method: Method, log: Log, *, in_panes: bool) -> None:
        self._query, self._method, self._log = query, method, log
        self._possible = can_keep_up(query, method) and not in_panes
        self._economy = Economy()
        self._upkeep: Upkeep | None = None
        self._end = self._newcomers = 0
        self._goal = (0, 0)  # What a set last needed to be in the answer, and its scale.
        self._margins = np.zeros(0)
        self._one_step = np.zeros(1, STEP)

    def searched_afresh(self, search: FreshSearch, found: Itemsets) -> None:
        self._economy.searched_afresh(search.work, search.total_work)
        filled = len(found) == self._query.top
        self._goal = int(found.sets.utilities.min()) if filled else 0, self._log.scale

    def itemsets(self, first: int, end: int) -> Itemsets | None:
        upkeep = self._ready(first, end)
        self._end = end
        if upkeep is None or not self._step_to(upkeep, first, end, reporting=False):
            return None
        window = self._log.window(first, end)
        return Itemsets(upkeep.answer(), self._catalog, lambda: window)

    def changes(self, first: int, end: int) -> Changes | None:
        upkeep = self._ready(first, end) if self.shown is None else None
        if upkeep is None or self.shown is not None:
            return None
        if not self._step_to(upkeep, first, end, reporting=True):
            return None
        if not upkeep.keeper.changed:
            return self._no_changes
        nodes, entered, left = upkeep.take_changes()
        catalog, view = self._catalog, self._log.viewer()
        return Changes(
            Itemsets(Sets(nodes, entered), catalog, lambda: view(first, end, None)),
            Itemsets(Sets(nodes, left), catalog),
        )

    def follow(self, firsts: np.ndarray, ends: np.ndarray, whole: bool) -> Replay | None:
        """A run of one or more of these windows."""
        upkeep = self._ready(int(firsts[0]), int(ends[0])) if self.shown is None else None
        if upkeep is None or self.shown is not None:
            return None
        steps = self._steps(firsts[:_STEPS_AT_ONCE], ends[:_STEPS_AT_ONCE])
        upkeep.open_journal(whole=whole)
        upkeep.keeper.steps, upkeep.keeper.reporting = steps, True
        going_on = self._proceed(upkeep)
        upkeep.keeper.steps = self._one_step
        chronicle, view = upkeep.take_journal(), self._log.viewer()
        if not going_on:
            self.retire()
        if len(chronicle.marks) == 0:
            return None
        self._end = int(ends[len(chronicle.marks) - 1])
        return Replay(
            chronicle, self._catalog, lambda at: view(int(firsts[at]), int(ends[at]), None)
        )

    def last_shown(self) -> Itemsets:
        if self.shown is not None:
            return self.shown
        assert self._upkeep is not None
        return Itemsets(self._upkeep.answer(shown=True), self._catalog)

    def show(self, answer: Itemsets, first: int, end: int) -> None:
        """Count changes from this answer on, which `itemsets` has just been asked for."""
        self.shown = answer
        if self._upkeep is not None and self._step_to(self._upkeep, first, end, reporting=True):
            self._upkeep.take_journal()
            self.shown = None

    def retire(self) -> None:
        if self._upkeep is not None:
            self._upkeep.take_journal()
            self.shown, self._margins = self.last_shown(), self._upkeep.margins()
            self._upkeep = None

    def _ready(self, first: int, end: int) -> Upkeep | None:
        log, upkeep = self._log, self._upkeep
        safe = log.volume < MAX_UNITS and len(log.lines.items) < _MOST_LINES
        if not (self._possible and safe and self._economy.suits(end - self._end, end - first)):
            self.retire()
        elif upkeep is None or upkeep.stream is not log.lines:
            self.retire()
            if self._goal[1] == log.scale:
                self._plant(first, end)
        elif len(log.vocabulary.newcomers) > self._newcomers:
            upkeep.spell(log.vocabulary.newcomers[self._newcomers :], log.vocabulary.names)
            self._newcomers = len(log.vocabulary.newcomers)
        return self._upkeep

    def _plant(self, first: int, end: int) -> None:
        window = self._log.window(first, end)
        self._upkeep = Upkeep(window, self._query, self._method, self._goal[0], self._margins)
        self._upkeep.keeper.steps = self._one_step
        self._newcomers = len(self._log.vocabulary.newcomers)
        self._rule = Rule(self._query, window.scale)
        self._catalog = Catalog.of(window, self._query)
        self._no_changes = Changes(*[Itemsets(NO_SETS, self._catalog, ordered=True)] * 2)
        self._economy.planted()

    def _steps(self, firsts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """The leading windows that are each a small step from the one before."""
        large = ~self._economy.is_small(np.diff(ends), (ends - firsts)[1:])
        steps = np.empty(1 + int(large.argmax()) if large.any() else len(ends), STEP)
        steps["first"], steps["end"] = firsts[: len(steps)], ends[: len(steps)]
        steps["threshold"], steps["max_count"] = self._rule.threshold(0), self._rule.max_count(0)
        if self._query.min_share:
            grosses = self._log.gross(steps["first"], steps["end"]).tolist()
            steps["threshold"] = list(map(self._rule.threshold, grosses))
        if self._query.max_support:
            sizes = (steps["end"] - steps["first"]).tolist()
            steps["max_count"] = list(map(self._rule.max_count, sizes))
        return steps

    def _step_to(self, upkeep: Upkeep, first: int, end: int, *, reporting: bool) -> bool:
        gross = int(self._log.gross(first, end)) if self._query.min_share else 0
        rule, self._end = self._rule, end
        self._one_step[0] = first, end, rule.threshold(gross), rule.max_count(end - first)
        upkeep.keeper.reporting = reporting
        if self._proceed(upkeep):
            return True
        self.retire()
        return False

    def _proceed(self, upkeep: Upkeep) -> bool:
        """Take the keeper's steps, until its journal is full. Returns False if it must retire."""
        keeper, economy = upkeep.keeper, self._economy
        keeper.step, status = 0, PAUSED
        if economy.order_is_old or upkeep.is_littered:
            return False
        try:
            while status == PAUSED:
                answers, work = keeper.step, upkeep.work
                status = upkeep.proceed()
                if not economy.kept_up(keeper.step - answers, upkeep.work - work):
                    break
        except BaseException:  # A repair that is half done cannot go on at another window.
            self.retire()
            raise
        self._goal = keeper.goal, self._log.scale
        if status != DONE:
            economy.failed()
        return status == DONE
