"""The settings of each experiment, and what one run of an algorithm on one of them costs."""

import signal
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

import paystreak as ps
from benchmarks.papers.thui import ThuiMine
from paystreak.answering import engine_for
from paystreak.engine.classic.engines import Mhui
from paystreak.model.query import Method, Query
from paystreak.model.schedule import Period, Schedule
from paystreak.model.window import last_windows

BIT, TID, THUI, MAIN = "MHUI-BIT", "MHUI-TID", "THUI-Mine", "main engine"
BIT_NIP, TID_NIP, HTWRUI = "MHUI-BIT-NIP", "MHUI-TID-NIP", "HTWRUI"

LENGTH, WINDOW, STEP = 100_000, 30_000, 10_000

_QUICK = 0.5
"""Seconds. A shorter run is timed twice."""

_PARTITIONS = 10_000, 2_000, 1_000, 500, 200, 100


class Setting(NamedTuple):
    query: Query
    windows: Callable
    """Makes the windows that are answered, in order."""
    window: int = 0
    partition: int = 0


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    candidates: int | None
    """The mean per answer. The main engine has none."""
    answers: tuple
    """Per window, the number of sets and the sum of their utilities."""


@dataclass
class Experiment:
    name: str
    title: str
    axis: str
    lines: list[str]
    settings: dict[str, Setting]
    costs: dict[str, list[Cost | None]] = field(default_factory=dict)
    """By line, then setting. None for a run that did not finish."""

    def run(self, cap):
        for label, setting in self.settings.items():
            costs = [measure(line, setting, cap) for line in self.lines]
            if len({cost.answers for cost in costs if cost}) > 1:
                raise AssertionError(f"the answers differ in {self.name} at {label}")
            for line, cost in zip(self.lines, costs, strict=True):
                self.costs.setdefault(line, []).append(cost)


def quest(basket_size, pattern_size, length, **options):
    shape = {"basket_size": basket_size, "pattern_size": pattern_size}
    return ps.generate(baskets=length, seed=1, **shape, **options)


def by_count(baskets, percent, window, partition, every):
    """Answers when the window is first full, and then after `every` baskets."""
    query, schedule = Query(min_share=f"{percent}e-2"), Schedule(window=window)

    def windows():
        for end in range(window, len(baskets) + 1, every):
            yield last_windows(baskets[:end], schedule, Period(), query)[None]

    return Setting(query, windows, window, partition)


def quest_experiments(length):
    percents, rivals = (0.2, 0.4, 0.6, 0.8, 1), [TID, BIT, THUI, MAIN]

    def in_thirds(baskets, percent):
        return by_count(baskets, percent, WINDOW, STEP, STEP)

    plain, small = quest(10, 6, length), quest(5, 4, length)
    negative = quest(10, 6, length, negatives=0.1)
    shapes = {f"T{t}I{i}": quest(t, i, length) for t, i in [(15, 10), (20, 15), (30, 20)]}
    return [
        Experiment(
            "sweep",
            "T10I6 at 1%, as THUI-Mine's partitions shrink",
            "partition",
            [TID, THUI],
            {f"{size:,}": by_count(plain, 1, WINDOW, size, STEP) for size in _PARTITIONS},
        ),
        Experiment(
            "thresholds",
            "T10I6 as the threshold rises",
            "threshold",
            rivals,
            {f"{percent}%": in_thirds(plain, percent) for percent in percents},
        ),
        Experiment(
            "lengths",
            "Longer baskets, at 1%",
            "data",
            rivals,
            {name: in_thirds(baskets, 1) for name, baskets in shapes.items()},
        ),
        Experiment(
            "partitions",
            "T5I4, with partitions of one basket",
            "threshold",
            [TID, THUI, MAIN],
            {f"{percent}%": by_count(small, percent, 5000, 1, 5000) for percent in range(1, 7)},
        ),
        Experiment(
            "losses",
            "T10I6 with negative profits",
            "threshold",
            [TID, TID_NIP, BIT, BIT_NIP, MAIN],
            {f"{percent}%": in_thirds(negative, percent) for percent in percents[::2]},
        ),
    ]


def foodmart_experiment(path):
    baskets, schedule = ps.read(path), Schedule(window="4d", weights="0.4,0.3,0.2,0.1")
    first, last = baskets.time(0).date(), baskets.time(len(baskets) - 1).date()
    ends = [first + timedelta(days=day + 1) for day in range((last - first).days + 1)]

    def setting(threshold):
        query = Query(min_utility=threshold, max_presence="0.8")
        return Setting(
            query,
            lambda: (
                last_windows(p.select(baskets), schedule, p, query)[None]
                for p in (Period(until=end) for end in ends)
            ),
        )

    settings = {f"{threshold:,}": setting(threshold) for threshold in (500, 1000, 2000, 3000, 4000)}
    title = "HTWRUI on FoodMart"
    return Experiment("foodmart", title, "weighted threshold", [HTWRUI, MAIN], settings)


def _engine(line, setting):
    method = Method(algorithm="auto" if line in (MAIN, THUI) else line, threads=1)
    if line == THUI:
        return ThuiMine(setting.query, method, setting.window, setting.partition)
    if line in (BIT, TID):  # The paper's plain forms, which `--algorithm` does not offer.
        return Mhui(setting.query, method, as_bits=line == BIT, drops_negatives=False)
    return engine_for(setting.query, method)


def _follow(line, setting):
    """The seconds that all the windows take, the mean number of candidates, and the answers."""
    start, engine, candidates, answers = time.perf_counter(), _engine(line, setting), 0, []
    for window in setting.windows():
        engine.slide(window)
        sets = engine.answer()
        answers.append((len(sets), int(sets.utilities.sum())))
        candidates += 0 if line == MAIN else engine.candidate_count
    mean = None if line == MAIN else round(candidates / len(answers))
    return time.perf_counter() - start, mean, tuple(answers)


def _time_is_up(*_):
    raise TimeoutError


def measure(line, setting, cap):
    """None if the run takes more than `cap` seconds, or has too many candidates.

    Tracing memory slows a run, so that is done in a run of its own.
    """
    signal.signal(signal.SIGALRM, _time_is_up)
    signal.setitimer(signal.ITIMER_REAL, cap, 1)  # Again and again: a finalizer may swallow one.
    try:
        seconds, candidates, answers = _follow(line, setting)
    except (TimeoutError, ps.LimitError):
        return None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    if seconds < _QUICK:
        seconds = min(seconds, _follow(line, setting)[0])
    tracemalloc.start()
    _follow(line, setting)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Cost(seconds, peak / 2**20, candidates, answers)


def warm_up():
    """Compile every kernel, so that no run pays for it."""
    setting = by_count(quest(5, 4, 3000), 0.5, 1000, 500, 1000)
    for line in (BIT, TID, THUI, HTWRUI, MAIN):
        _follow(line, setting)
