"""A question in the whole numbers of one window, which is how kernels take it."""

from __future__ import annotations

from decimal import Decimal
from fractions import Fraction
from math import ceil
from typing import Any

import numpy as np

from paystreak.compiled.records import Record
from paystreak.engine.surplus import LEAST_BASKETS
from paystreak.model.errors import OptionError, option
from paystreak.model.money import MAX_UNITS
from paystreak.model.query import Query
from paystreak.model.window import Window

NO_LIMIT = 2**31 - 1


class Limits(Record):
    """What a set must meet. Every limit is inclusive."""

    threshold: int  # Where the threshold on the score starts, in the units of a utility.
    least_utility: int
    top: int  # How many sets are wanted, or 0 for all that reach the threshold.
    min_size: int
    max_size: int
    min_count: int
    max_count: int
    min_customers: int
    min_panes: int
    max_panes: int
    included: int  # How many items every set must hold.
    closed: bool


class MovingLimits:
    """The limits that depend on the window: the threshold, and numbers of baskets and of panes."""

    def __init__(self, query: Query, scale: int) -> None:
        by_average = Fraction(query.min_average or 0) * (query.min_size or 1)
        self._least = ceil(max(Fraction(query.min_utility or 0), by_average) * 10**scale)
        self._presence = _ratio(query.min_presence) or (0, 1), _ratio(query.max_presence)
        self._share = _ratio(query.min_share)
        self._support = _ratio(query.max_support)

    def threshold(self, gross: int) -> int:
        """The least utility that passes, in a window whose positive values add up to `gross`."""
        least = _part_of(self._share, gross) if self._share else 0
        return min(max(least, self._least, 1), MAX_UNITS)

    def max_count(self, baskets: int) -> int:
        return _most_below(self._support, baskets)

    def panes(self, busy: int) -> tuple[int, int]:
        """The least and the most panes of a set, where so many are not empty."""
        return _part_of(self._presence[0], busy), _most_below(self._presence[1], busy)


def limits_of(query: Query, window: Window) -> Limits:
    """The limits that a question sets in this window."""
    rule = MovingLimits(query, window.scale)
    least, by_surplus = rule.threshold(window.gross if query.min_share else 0), query.by_surplus
    min_panes, max_panes = rule.panes(_busy_panes(query, window))
    return Limits(
        threshold=least if query.rank == "utility" else 1,
        least_utility=least,
        top=min(query.top or 0, NO_LIMIT),
        min_size=min(max(query.min_size or 1, len(query.include), 1 + by_surplus), NO_LIMIT),
        max_size=min(query.max_size or NO_LIMIT, NO_LIMIT),
        # A basket has one customer, so a set needs as many baskets as customers.
        min_count=min(
            max(query.min_count or 1, query.min_customers or 1, LEAST_BASKETS * by_surplus),
            NO_LIMIT,
        ),
        max_count=rule.max_count(len(window)),
        min_customers=min(query.min_customers or 0, NO_LIMIT),
        min_panes=min_panes,
        max_panes=max_panes,
        included=len(query.include),
        closed=query.closed,
    )


def least_parts(share: Decimal | Fraction | None, most: int) -> np.ndarray:
    """For each whole from 0 to `most`, this share of it, rounded up. Empty for no share."""
    if share is None:
        return np.zeros(0, np.int64)
    ratio = share.as_integer_ratio()
    is_wide = max(ratio) * (most + 1) >= MAX_UNITS
    parts = _part_of(ratio, np.arange(most + 1, dtype=object if is_wide else np.int64))
    return np.minimum(parts, MAX_UNITS).astype(np.int64)


def _ratio(share: Decimal | None) -> tuple[int, int] | None:
    return None if share is None else share.as_integer_ratio()


def _part_of(share: tuple[int, int], whole: Any) -> Any:
    """A share of a whole number, rounded up."""
    return -(-share[0] * whole // share[1])


def _most_below(share: tuple[int, int] | None, whole: int) -> int:
    """The greatest count that is strictly below a share of the whole."""
    return NO_LIMIT if share is None else _part_of(share, whole) - 1


def _busy_panes(query: Query, window: Window) -> int:
    if window.panes is not None:
        return int(np.count_nonzero(np.diff(window.panes.edges)))
    if query.needs_panes:
        name = "min_presence" if query.min_presence else "max_presence"
        raise OptionError(
            f"{option(name)} needs a window in panes: give `window` with `weights`,"
            " or with an `every` that divides it"
        )
    return 0
