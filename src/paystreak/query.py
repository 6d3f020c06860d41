"""The question, and the means of answering it."""

import os
import shlex
from dataclasses import dataclass
from decimal import Decimal

from paystreak.errors import OptionError, flag
from paystreak.money import plain
from paystreak.options import fraction, keywords_of, positive_number, settle, whole_number

ALGORITHMS = ("auto", "mhui-bit", "mhui-tid", "mhui-bit-nip", "mhui-tid-nip", "htwrui")

_MOST_THREADS_A_CORE = 8
_CHECKS = {
    "min_utility": positive_number,
    "min_share": fraction,
    "top": whole_number,
    "min_size": whole_number,
    "max_size": whole_number,
    "min_count": whole_number,
    "min_customers": whole_number,
    "max_support": fraction,
    "max_presence": fraction,
}


@dataclass(frozen=True, kw_only=True)
class Query:
    """Which sets to report. With no threshold and no `top`, it asks the starter question."""

    min_utility: Decimal | None = None
    """Sets that earn at least this much."""
    min_share: Decimal | None = None
    """Sets that earn at least this fraction of the window's positive values."""
    top: int | None = None
    """Only the best this many."""
    min_size: int | None = None
    """Sets of at least this many items."""
    max_size: int | None = None
    """Sets of at most this many items."""
    min_count: int | None = None
    """Sets that are in at least this many baskets."""
    min_customers: int | None = None
    """Sets that at least this many known customers bought."""
    include: tuple[str, ...] = ()
    """Sets that hold this item. May repeat."""
    exclude: tuple[str, ...] = ()
    """Sets without this item. May repeat."""
    max_support: Decimal | None = None
    """Rare sets: in less than this fraction of the window's baskets."""
    max_presence: Decimal | None = None
    """Rare sets: in less than this fraction of the window's non-empty panes."""
    closed: bool = False
    """Leave out a set if a superset is in the same baskets and earns as much."""
    maximal: bool = False
    """Leave out a set if a superset is in the answer."""
    diverse: bool = False
    """Pick sets by what they add on lines that no earlier row covers."""

    def __post_init__(self) -> None:
        for name, check in _CHECKS.items():
            if getattr(self, name) is not None:
                settle(self, name, check(name, getattr(self, name)))
        for name in ("include", "exclude"):
            given = getattr(self, name) or ()
            items = [given] if isinstance(given, str | int) else given
            settle(self, name, tuple(sorted(set(map(str, items)))))
        if self.min_utility is None and self.min_share is None and self.top is None:
            self._ask_starter_question()
        self._refuse_contradictions()

    def _ask_starter_question(self) -> None:
        settle(self, "top", 20)
        settle(self, "min_count", self.min_count or 5)
        settle(self, "max_size", self.max_size or max(3, self.min_size or 0, len(self.include)))
        settle(self, "min_size", self.min_size or min(2, self.max_size or 2))

    def _refuse_contradictions(self) -> None:
        if self.min_utility is not None and self.min_share is not None:
            raise OptionError("give --min-utility or --min-share, not both")
        if self.max_size is not None and (self.min_size or 1) > self.max_size:
            raise OptionError(f"--min-size {self.min_size} is above --max-size {self.max_size}")
        if self.max_size is not None and len(self.include) > self.max_size:
            raise OptionError(f"--include names more items than --max-size {self.max_size}")
        for item in set(self.include) & set(self.exclude):
            raise OptionError(f"{item!r} is in both --include and --exclude")

    def __str__(self) -> str:
        """The whole question as flags, to copy and edit."""
        words = []
        for name, value in keywords_of(self).items():
            if value is True:
                words.append(flag(name))
                continue
            for each in value if isinstance(value, tuple) else [value]:
                words += [flag(name), plain(each) if isinstance(each, Decimal) else str(each)]
        return shlex.join(words)


@dataclass(frozen=True, kw_only=True)
class Method:
    """How to answer. None of it changes an answer."""

    algorithm: str = "auto"
    """auto, mhui-bit, mhui-tid or htwrui: the same answers by another route."""
    threads: int | None = None
    """How many threads may search. All cores by default."""
    cluster: str | None = None
    """Address of a Dask scheduler to spread the work over, or local. Python may give a client."""
    max_results: int = 20_000_000
    """Refuse an answer of more sets than this."""

    def __post_init__(self) -> None:
        settle(self, "algorithm", str(self.algorithm).lower())
        if self.algorithm not in ALGORITHMS:
            known = ", ".join(ALGORITHMS)
            raise OptionError(f"--algorithm is one of {known}, not {self.algorithm!r}")
        if self.threads is not None:
            settle(self, "threads", whole_number("threads", self.threads))
        settle(self, "max_results", whole_number("max_results", self.max_results))

    @property
    def thread_count(self) -> int:
        return min(self.threads or cores(), _MOST_THREADS_A_CORE * cores())


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
