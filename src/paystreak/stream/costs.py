"""The cost model, which says which route pays. Only the time depends on it, never the answer.

Costs are counted in `Search.work` and not in seconds, so a stream is always treated the same way.
"""

from typing import Any

import numpy as np

from paystreak.engine.search.fresh import Cost

_FEW_BASKETS = 8
_LEAST_ALLOWANCE = 2_000_000
_REST = 8
_ORDER_LIFE = 40

# Measured on dense data, where the choice matters: upkeep searches everything about this many
# times while the window turns over once, and a look ahead costs about this many fresh searches.
_SEARCHES_A_WINDOW = 90
_SEARCHES_A_LOOK = 4
_WORK_A_TOUCH = 16

# Starting upkeep costs as much as moving its window by a third, and by this many baskets more.
_STARTS_A_WINDOW = 3
_LEAST_START = 1000


def _is_small(moved: Any, size: Any) -> Any:
    """Whether a step of so many baskets, or each of several, is worth trying with upkeep."""
    return (moved <= _FEW_BASKETS) | (moved * 32 <= size)


def is_tiny(moved: Any, size: Any) -> Any:
    """Whether a step is so small that coming back to Python after it would be felt."""
    return (moved <= _FEW_BASKETS) | (moved * 512 <= size)


def lookahead_reach(size: int) -> int:
    """How many baskets may come or go in one look ahead. Beyond that, too many sets qualify."""
    return min(max(size // 8, _FEW_BASKETS), 256)


class CostModel:
    """Upkeep is credited with a fresh search's cost for each answer, and stops when in debt."""

    def __init__(self) -> None:
        self._fresh_cost = self._searching = self._size = self._touches = 0
        self._allowance = self._credit = self._saved = 0
        self._failures = self._rest = 0
        self._start_cost = self._spent = 0
        self._answers = self._no_lookahead_until = 0
        self._dense = False

    def searched_afresh(self, cost: Cost, size: int, touches: int) -> None:
        """Learn from a fresh search of `size` baskets, each of which holds about `touches` sets."""
        self._fresh_cost = cost.indexing + cost.searching // cost.threads
        self._searching, self._size, self._touches = cost.searching, size, touches
        self._dense = cost.searching > 4 * cost.indexing * cost.threads
        self._allowance = 4 * (cost.indexing * cost.threads + cost.searching) + _LEAST_ALLOWANCE
        self._rest -= self._fresh_cost
        self._answers += 1

    def favours_upkeep(self, moved: int, size: int) -> bool:
        """Whether to try upkeep for a window of `size` baskets, `moved` of them new."""
        if self._fresh_cost == 0 or self._rest > 0 or not _is_small(moved, size):
            return False
        return moved <= 1 or not self._dense or moved * self._upkeep_cost(size) < self._fresh_cost

    def knows(self, size: int) -> bool:
        """Whether a window about this large has been searched, so that upkeep can be budgeted."""
        return size <= 2 * self._size + _LEAST_START

    def _upkeep_cost(self, size: int) -> int:
        """The work of upkeep for one basket, if the data is dense."""
        return _SEARCHES_A_WINDOW * self._searching // max(size, 1) + _WORK_A_TOUCH * self._touches

    def started_upkeep(self, spent: int = 0) -> None:
        """`spent` is the work that has gone into it already."""
        self._credit, self._spent = self._allowance << self._failures, spent
        self._saved = self._start_cost = 0

    def kept_up(self, answers: int, work: int) -> bool:
        """Book some answers and their work. Returns whether upkeep is still in credit."""
        saving = answers * self._fresh_cost - work
        self._credit = min(self._credit + saving, self._allowance << self._failures)
        self._saved += saving
        self._spent += work
        self._answers += answers
        if answers and not self._start_cost:
            self._start_cost = self._spent + _LEAST_ALLOWANCE
        return self._credit >= 0

    @property
    def order_is_old(self) -> bool:
        """Whether ranking the items anew would be cheap beside the work done since."""
        return 0 < self._start_cost * _ORDER_LIFE < self._spent

    def failed(self) -> None:
        """Search afresh for a while: long enough that trying upkeep again costs little in all."""
        wasted = (self._allowance << self._failures) - self._credit
        if self._saved > 0:
            self._rest, self._failures = 1, 0
        else:
            self._rest, self._failures = _REST * wasted + 1, min(self._failures + 1, 6)

    def cuts(
        self, firsts: np.ndarray, ends: np.ndarray, threads: int, *, is_running: bool
    ) -> list[int]:
        """The windows at which to cut these into stretches for threads, if that pays.

        Each thread must start upkeep anew, except that for the first it may be running already.
        """
        moved, size = int(ends[-1] - ends[0]), int(ends[-1] - firsts[-1])
        start = size // _STARTS_A_WINDOW + _LEAST_START
        lead, step = start * is_running, moved // len(ends)
        parts = min(threads, (moved - lead) // start)
        if (
            parts < 2
            or self._dense
            or not (is_tiny(step, size) and self.favours_upkeep(step, size))
        ):
            return []
        places = ends[0] + lead + np.arange(1, parts) * (moved - lead) // parts
        return sorted(set(ends.searchsorted(places).tolist()) - {0, len(ends) - 1})

    def favours_lookahead(self, steps: int, size: int) -> bool:
        """Whether one look ahead over these steps should cost less than upkeep through them."""
        upkeep = self._upkeep_cost(size)
        look = _SEARCHES_A_LOOK * self._fresh_cost
        return (
            self._answers >= self._no_lookahead_until
            and look < min(upkeep, self._fresh_cost) * steps
        )

    def lookahead_failed(self) -> None:
        self._no_lookahead_until = 2 * self._answers + 1000
