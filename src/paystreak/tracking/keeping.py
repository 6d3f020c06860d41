"""Upkeep's life along a stream: planted when it pays, retired when it is stale or beaten."""

from __future__ import annotations

import numpy as np

from paystreak.answers.itemsets import Catalog, Itemsets
from paystreak.answers.reports import Changes
from paystreak.engine.limits import Rule
from paystreak.engine.sets import NO_SETS, Sets
from paystreak.engine.upkeep.board import Chronicle
from paystreak.engine.upkeep.driver import STEP, Upkeep
from paystreak.engine.upkeep.settling import DONE, PAUSED
from paystreak.query import Method, Query
from paystreak.tracking.economy import Economy
from paystreak.windows.log import Log


class Keeping:
    """Where a method returns None, upkeep has retired and a fresh search must answer."""

    def __init__(self, query: Query, method: Method, economy: Economy) -> None:
        self._query, self._method, self._economy = query, method, economy
        self.upkeep: Upkeep | None = None
        self.goal = (0, 0)
        """What a set last needed to be in the answer, and the scale of that."""
        self.shown: Itemsets | None = Itemsets(NO_SETS, Catalog([], {}, 0, query))
        """The answer when changes were last asked for, or None while upkeep's board knows it."""
        self._newcomers = 0
        self._margins = np.zeros(0)
        self._one_step = np.zeros(1, STEP)

    def prepare(self, log: Log, first: int, end: int) -> None:
        """Have an upkeep that can move to this window."""
        upkeep, vocabulary = self.upkeep, log.vocabulary
        if upkeep is None or upkeep.stream is not log.lines:
            self.retire()
            if self.goal[1] == log.scale:
                self._plant(log, first, end)
        elif len(vocabulary.newcomers) > self._newcomers:
            upkeep.spell(vocabulary.newcomers[self._newcomers :], vocabulary.names)
        self._newcomers = len(vocabulary.newcomers)

    def itemsets(self, log: Log, first: int, end: int) -> Itemsets | None:
        upkeep = self._step_to(log, first, end, reporting=False)
        if upkeep is None:
            return None
        window = log.window(first, end)
        return Itemsets(upkeep.answer(), self._catalog, lambda: window)

    def changes(self, log: Log, first: int, end: int) -> Changes | None:
        upkeep = self._step_to(log, first, end, reporting=True) if self.shown is None else None
        if upkeep is None or not upkeep.keeper.changed:
            return None if upkeep is None else self._no_changes
        (nodes, entered, left), window = upkeep.take_changes(), log.window(first, end)
        return Changes(
            Itemsets(Sets(nodes, entered), self._catalog, lambda: window),
            Itemsets(Sets(nodes, left), self._catalog),
        )

    def follow(self, steps: np.ndarray) -> Chronicle | None:
        """The changes at one or more of these steps."""
        upkeep = self.upkeep
        if upkeep is None or self.shown is not None:
            return None
        upkeep.take_journal()
        upkeep.keeper.steps, upkeep.keeper.reporting = steps, True
        going_on = self._proceed(upkeep)
        upkeep.keeper.steps = self._one_step
        chronicle = upkeep.take_journal()
        if not going_on:
            self.retire()
        return chronicle if len(chronicle.left_starts) > 1 else None

    def last_shown(self) -> Itemsets:
        if self.shown is not None:
            return self.shown
        assert self.upkeep is not None
        return Itemsets(self.upkeep.answer(shown=True), self._catalog)

    def show(self, answer: Itemsets, log: Log, first: int, end: int) -> None:
        """Count changes from this answer on, which is that of the window last asked about."""
        self.shown = answer
        if upkeep := self._step_to(log, first, end, reporting=True):
            upkeep.take_journal()
            self.shown = None

    def retire(self) -> None:
        if self.upkeep is not None:
            self.upkeep.take_journal()
            self.shown, self._margins = self.last_shown(), self.upkeep.margins()
            self.upkeep = None

    def _plant(self, log: Log, first: int, end: int) -> None:
        window = log.window(first, end)
        self.upkeep = Upkeep(window, self._query, self._method, self.goal[0], self._margins)
        self.upkeep.keeper.steps = self._one_step
        self._rule = Rule(self._query, window.scale)
        self._catalog = Catalog.of(window, self._query)
        self._no_changes = Changes(*[Itemsets(NO_SETS, self._catalog, ordered=True)] * 2)
        self._economy.planted()

    def _step_to(self, log: Log, first: int, end: int, *, reporting: bool) -> Upkeep | None:
        if self.upkeep is not None:
            rule, gross = self._rule, int(log.gross(first, end)) if self._query.min_share else 0
            self._one_step[0] = first, end, rule.threshold(gross), rule.max_count(end - first)
            self.upkeep.keeper.reporting = reporting
            if not self._proceed(self.upkeep):
                self.retire()
        return self.upkeep

    def _proceed(self, upkeep: Upkeep) -> bool:
        """Take the keeper's steps, until its journal is full. Returns False if it must retire."""
        keeper, economy = upkeep.keeper, self._economy
        keeper.step, status = 0, PAUSED
        if economy.order_is_old or keeper.littered:
            return False
        try:
            while status == PAUSED:
                answers = keeper.step
                status = upkeep.proceed()
                if not economy.kept_up(keeper.step - answers, keeper.spent):
                    break
        except BaseException:  # A repair that is half done cannot go on at another window.
            self.retire()
            raise
        self.goal = keeper.goal, self._catalog.scale
        if status != DONE:
            economy.failed()
        return status == DONE
