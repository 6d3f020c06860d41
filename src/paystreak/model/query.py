"""The question that is asked of a window, and the method by which it is answered."""

import os
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, get_args

from paystreak.model.checks import fraction, keywords_of, positive_number, settle, whole_number
from paystreak.model.errors import OptionError, spelt
from paystreak.model.ids import ids_of

ALGORITHMS = ("auto", "mhui-bit", "mhui-tid", "mhui-bit-nip", "mhui-tid-nip", "htwrui")

Rank = Literal["utility", "surplus", "average"]

_MOST_THREADS_A_CORE = 8
_CHECKS = {
    "min_utility": positive_number,
    "min_share": fraction,
    "min_average": positive_number,
    "top": whole_number,
    "min_size": whole_number,
    "max_size": whole_number,
    "min_count": whole_number,
    "min_customers": whole_number,
    "min_bond": fraction,
    "min_all_confidence": fraction,
    "min_presence": fraction,
    "max_support": fraction,
    "max_presence": fraction,
}


@dataclass(frozen=True, kw_only=True)
class Query:
    """Which sets to report. With no threshold and no `top`, it asks the starter question."""

    min_utility: Decimal | None = None
    min_share: Decimal | None = None
    min_average: Decimal | None = None
    top: int | None = None
    rank: Rank = "utility"
    min_size: int | None = None
    max_size: int | None = None
    min_count: int | None = None
    min_customers: int | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    only_level: tuple[str, ...] = ()
    min_bond: Decimal | None = None
    min_all_confidence: Decimal | None = None
    min_presence: Decimal | None = None
    max_support: Decimal | None = None
    max_presence: Decimal | None = None
    closed: bool = False
    maximal: bool = False
    diverse: bool = False
    varied: bool = False

    def __post_init__(self) -> None:
        for name, check in _CHECKS.items():
            if getattr(self, name) is not None:
                settle(self, name, check(name, getattr(self, name)))
        for name in ("include", "exclude", "only_level"):
            settle(self, name, ids_of(getattr(self, name)))
        if not self.has_threshold and self.top is None:
            for name, value in self.starter_parts().items():
                settle(self, name, value)
        self._refuse_contradictions()

    @property
    def by_surplus(self) -> bool:
        return self.rank == "surplus"

    @property
    def has_threshold(self) -> bool:
        return bool(self.min_utility or self.min_share or self.min_average)

    @property
    def needs_panes(self) -> bool:
        return bool(self.min_presence or self.max_presence)

    def starter_parts(self) -> dict[str, Any]:
        """The sizes, `top` and `min_count` of the starter question, or ours where they are set."""
        most = self.max_size or max(3, self.min_size or 0, len(self.include))
        sizes = {"min_size": self.min_size or min(2, most), "max_size": most}
        return sizes | {"top": self.top or 20, "min_count": self.min_count or 5}

    def _refuse_contradictions(self) -> None:
        if self.rank not in get_args(Rank):
            raise OptionError(f"`rank` is one of {', '.join(get_args(Rank))}, not {self.rank!r}")
        if self.by_surplus and self.max_size == 1:
            raise OptionError(
                "one item has no surplus, so `rank='surplus'` needs a larger `max_size`"
            )
        if self.by_surplus and self.maximal:
            raise OptionError(
                "a superset need not have more surplus: in place of `maximal`, give `varied`"
            )
        if self.min_presence and self.max_presence and self.min_presence >= self.max_presence:
            raise OptionError("no set is in `min_presence` of the panes and below `max_presence`")
        if self.varied and (self.maximal or self.diverse):
            raise OptionError(
                "`varied` shortens the list in its own way: give it without `maximal` or `diverse`"
            )
        if self.min_utility is not None and self.min_share is not None:
            raise OptionError("give `min_utility` or `min_share`, not both")
        if self.max_size is not None and (self.min_size or 1) > self.max_size:
            raise OptionError(f"`min_size={self.min_size}` is above `max_size={self.max_size}`")
        if self.max_size is not None and len(self.include) > self.max_size:
            raise OptionError(f"`include` names more items than `max_size={self.max_size}`")
        if both := set(self.include) & set(self.exclude):
            raise OptionError(f"{min(both)!r} is in both `include` and `exclude`")

    def __str__(self) -> str:
        """The whole question as a message names it, to be copied and edited."""
        return spelt(keywords_of(self))


@dataclass(frozen=True, kw_only=True)
class Method:
    """How to answer. None of it changes an answer."""

    algorithm: str = "auto"
    threads: int | None = None
    cluster: str | None = None
    max_results: int = 20_000_000

    def __post_init__(self) -> None:
        settle(self, "algorithm", str(self.algorithm).lower())
        if self.algorithm not in ALGORITHMS:
            known = ", ".join(ALGORITHMS)
            raise OptionError(f"`algorithm` is one of {known}, not {self.algorithm!r}")
        if self.threads is not None:
            settle(self, "threads", whole_number("threads", self.threads))
        settle(self, "max_results", whole_number("max_results", self.max_results))

    @property
    def thread_count(self) -> int:
        return min(self.threads or cores(), _MOST_THREADS_A_CORE * cores())


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
