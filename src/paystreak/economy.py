"""When upkeep pays. Either way the answer is the same; only the time differs.

Costs are counted in `Search.work`, not seconds, so a stream is always treated the same way.
"""

from typing import Any

_FEW_BASKETS = 8
_SMALL_STEP = 32  # A step of under a window over this is worth trying with upkeep.
_LEAST_ALLOWANCE = 2_000_000
_REST = 8
_ORDER_LIFE = 40


class Economy:
    """Upkeep earns a fresh search's cost with each answer, and is stopped when it is in debt."""

    def __init__(self) -> None:
        self._fresh_cost = 0
        self._allowance = self._credit = self._saved = 0
        self._failures = 0
        self._rest = 0
        self._planting = self._spent = 0

    def searched_afresh(self, cost: int, total_work: int) -> None:
        self._fresh_cost = cost
        self._allowance = 4 * total_work + _LEAST_ALLOWANCE
        self._rest -= cost

    def suits(self, moved: int, size: int) -> bool:
        """Whether to use upkeep for a window of `size` baskets, `moved` of them new."""
        return self.is_small(moved, size) and self._fresh_cost > 0 and self._rest <= 0

    @staticmethod
    def is_small(moved: Any, size: Any) -> Any:
        """For one step or for arrays of them."""
        return (moved <= _FEW_BASKETS) | (moved * _SMALL_STEP <= size)

    def planted(self) -> None:
        self._credit = self._allowance << self._failures
        self._saved = self._planting = self._spent = 0

    def kept_up(self, answers: int, work: int) -> bool:
        """Returns whether upkeep is still in credit."""
        saving = answers * self._fresh_cost - work
        self._credit = min(self._credit + saving, self._allowance << self._failures)
        self._saved += saving
        self._spent += work
        if answers and not self._planting:
            self._planting = self._spent + _LEAST_ALLOWANCE
        return self._credit >= 0

    @property
    def order_is_old(self) -> bool:
        """Whether ranking the items anew would be cheap beside the work done since."""
        return 0 < self._planting * _ORDER_LIFE < self._spent

    def failed(self) -> None:
        """Search afresh for a while: long enough that trying upkeep again costs little in all."""
        if self._saved > self._allowance:
            self._failures = 0
        self._rest = _REST * (self._allowance << self._failures) if self._failures else 1
        self._failures = min(self._failures + 1, 6)
