"""Clocks, peak memory and tables, for all benchmarks."""

import os
import subprocess
import sys
import threading
import time
from math import inf
from statistics import geometric_mean
from typing import NamedTuple

from paystreak.keywords import Options
from paystreak.stream.watcher import Watcher

PAYSTREAK = [sys.executable, "-m", "paystreak"]

RUNS = 5
"""Wherever we are timed beside a peer, each side has the best of so many runs."""

# A child's peak memory starts at its parent's, so commands are started from a small process.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print("\\n", time.perf_counter() - start, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))
"""


class Ran(NamedTuple):
    seconds: float
    megabytes: float
    status: int
    output: str


def best_run(job):
    """The shortest time of a job in `RUNS` runs, of which the first warms up, and its result."""
    return best_of(job, RUNS - 1, patience=inf)


def best_of(job, runs=5, patience=3.0):
    """The shortest time of a job after one run to warm up, and its result."""
    result, times = job(), []
    while len(times) < runs and sum(times) < patience:
        result = None
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


def run_command(*words, timeout=120.0, **options):
    """A whole command's time and peak memory, or None if it does not finish."""
    process = subprocess.Popen(
        [sys.executable, "-S", "-c", _LAUNCHER, *map(str, words)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        **options,
    )
    timer = threading.Timer(timeout, os.killpg, [process.pid, 9])
    timer.start()
    output, _, last = process.communicate()[0].rstrip().rpartition("\n")
    timer.cancel()
    if process.returncode:
        return None
    seconds, megabytes, status = last.split()
    return Ran(float(seconds), float(megabytes), int(status), output)


def ratio(theirs, ours):
    return None if theirs is None or ours is None else theirs / ours


def mean(ratios):
    known = [each for each in ratios if each is not None]
    return geometric_mean(known) if known else None


def cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


class Table:
    """Prints Markdown a row at a time, and remembers the rows."""

    def __init__(self, title, *columns):
        self.columns, self.rows = columns, []
        print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}")

    def add(self, *values):
        self.rows.append(values)
        print(f"| {' | '.join(map(cell, values))} |", flush=True)

    def column(self, name):
        return [row[self.columns.index(name)] for row in self.rows]


def watcher_for(**keywords):
    """The batched loop behind `watch`, to be fed by hand."""
    options = Options.of(keywords)
    return Watcher(options.query, options.method, options.schedule)
