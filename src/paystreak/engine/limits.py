"""A question in the whole numbers of one window."""

from __future__ import annotations

from decimal import Decimal
from fractions import Fraction
from math import ceil

import numpy as np

from paystreak.compiled.records import Record
from paystreak.errors import OptionError
from paystreak.money import MAX_UNITS
from paystreak.query import Query
from paystreak.window import Window

NO_LIMIT = 2**31 - 1


class Limits(Record):
    """What a set must meet. Every limit is inclusive."""

    threshold: int
    top: int  # 0 for all sets at the threshold.
    min_size: int
    max_size: int
    min_count: int
    max_count: int
    min_customers: int
    max_panes: int
    included: int  # How many items every set must hold.
    closed: bool


def limits_of(query: Query, window: Window) -> Limits:
    return Limits(
        threshold=threshold_of(query, window),
        top=min(query.top or 0, NO_LIMIT),
        min_size=min(max(query.min_size or 1, len(query.include)), NO_LIMIT),
        max_size=min(query.max_size or NO_LIMIT, NO_LIMIT),
        # A basket has one customer, so a set needs as many baskets as customers.
        min_count=min(max(query.min_count or 1, query.min_customers or 1), NO_LIMIT),
        max_count=_most_below(query.max_support, len(window)),
        min_customers=min(query.min_customers or 0, NO_LIMIT),
        max_panes=_most_below(query.max_presence, _busy_panes(query, window)),
        included=len(query.include),
        closed=query.closed,
    )


def threshold_of(query: Query, window: Window) -> int:
    """The least utility, in the window's units, that the question's threshold lets through."""
    if query.min_share is not None:
        threshold = ceil(Fraction(query.min_share) * window.gross)
    else:
        threshold = ceil(Fraction(query.min_utility or 0) * 10**window.scale)
    return min(max(threshold, 1), MAX_UNITS)


def _most_below(share: Decimal | None, whole: int) -> int:
    return NO_LIMIT if share is None else ceil(Fraction(share) * whole) - 1


def _busy_panes(query: Query, window: Window) -> int:
    if window.panes is not None:
        return int(np.count_nonzero(np.diff(window.panes.edges)))
    if query.max_presence is not None:
        raise OptionError(
            "--max-presence needs a window in panes: give --window with --weights,"
            " or with an --every that divides it"
        )
    return 0
