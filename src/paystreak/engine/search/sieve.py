"""What `sifting` needs of one window and one question, and the scores of the sets that it finds."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

import numpy as np

from paystreak.engine.categories import CrossLevelWindow, ancestors_of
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
        self._window, self._groups = window, window.groups()
        self._by_average = query.rank == "average"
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
            self._shift = _shift_for(window.gross)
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
            search.kin = ancestors_of(*self._window.kin)

    def scored(self, sets: Sets) -> Sets:
        """The sets with the scores that the search gave them, unless those are their utilities."""
        if self._chance is not None:
            return _with_scores(sets, self._chance.surpluses(*sets.lists()).scores)
        return by_average(sets, self._shift) if self._by_average else sets

    def in_units(self, score: int) -> int:
        """A score in the units of a utility, rounded down."""
        return int(score / self._chance.score_per_unit) if self._chance else score >> self._shift


def by_average(sets: Sets, shift: int | None = None) -> Sets:
    """The sets with their averages as scores, in units that are `shift` bits finer than money."""
    utilities, sizes = sets.utilities, sets.sizes
    shift = _shift_for(int(utilities.max(initial=0))) if shift is None else shift
    # Two averages that differ do so by at least 1 over the product of their sizes.
    if int(sizes.max(initial=0)) ** 2 > 2**shift:
        raise LimitError(
            "the window's values are too large to rank such long sets by average: give"
            " `max_size`, or use a larger unit of money"
        )
    return _with_scores(sets, (utilities << shift) // sizes)


def _shift_for(most: int) -> int:
    return 62 - max(most, 1).bit_length()


def _with_scores(sets: Sets, scores: np.ndarray) -> Sets:
    by_node = np.zeros(len(sets.nodes), np.int64)
    by_node[sets.rows] = scores
    return replace(sets, node_scores=by_node)
