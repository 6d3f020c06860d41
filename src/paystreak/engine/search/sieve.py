"""What `sifting` needs of one window and one question, and the scores of the sets that it finds."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

import numpy as np

from paystreak.engine.categories import CrossLevelWindow
from paystreak.engine.limits import least_parts
from paystreak.engine.search.correlation import correlation_fields, correlation_of
from paystreak.engine.search.state import Search
from paystreak.engine.sets import Sets
from paystreak.engine.surplus import ChanceModel
from paystreak.model.errors import LimitError
from paystreak.model.query import Query
from paystreak.model.window import Window


class Sieve:
    """It is made once for a search, and `equip`s each of its threads."""

    def __init__(self, window: Window, query: Query) -> None:
        self._window, self._groups, self._by_average = (
            window,
            window.groups(),
            query.rank == "average",
        )
        self._chance = ChanceModel(window) if query.by_surplus else None
        is_correlated = query.min_bond or query.min_all_confidence
        self._correlation = correlation_fields(window, query) if is_correlated else None
        self._least_by_size, self._shift = least_parts(None, 0), 0
        self.is_averaging = self._by_average or query.min_average is not None
        if query.min_average:
            longest = int(np.diff(window.lines.starts).max(initial=1))
            self._least_by_size = least_parts(
                Fraction(query.min_average) * 10**window.scale, longest
            )
        if self._by_average:
            self._shift = 62 - max(window.gross, 1).bit_length()
        has_kin = isinstance(window, CrossLevelWindow)
        self.is_needed = bool(
            self._chance or self._correlation or self.is_averaging or len(self._groups) or has_kin
        )

    def equip(self, search: Search) -> None:
        search.sifting, search.groups = self.is_needed, self._groups
        search.by_average, search.average_shift = self._by_average, self._shift
        search.least_by_size = self._least_by_size
        if self._chance is not None:
            search.chance, search.by_surplus = self._chance.for_a_thread(), True
        if self._correlation is not None:
            search.correlation, search.correlating = correlation_of(self._correlation), True
        if isinstance(self._window, CrossLevelWindow):
            search.kin_starts, search.kin = self._window.kin

    def scored(self, sets: Sets) -> Sets:
        """The sets with the scores that the search gave them, unless those are their utilities."""
        if self._chance is None and not self._by_average:
            return sets
        scores = np.zeros(len(sets.nodes), np.int64)
        if self._chance is not None:
            scores[sets.rows] = self._chance.surpluses(*sets.lists()).scores
        elif int(sets.sizes.max(initial=0)) ** 2 <= 2**self._shift:
            # Two averages that differ do so by at least 1 over the product of their sizes.
            scores[sets.rows] = (sets.utilities << self._shift) // sets.sizes
        else:
            raise LimitError(
                "the window's values are too large to rank such long sets by average: give"
                " `max_size`, or use a larger unit of money"
            )
        return replace(sets, node_scores=scores)

    def in_units(self, score: int) -> int:
        """A score in the units of a utility, rounded down."""
        return int(score / self._chance.score_per_unit) if self._chance else score >> self._shift
