"""The peers, already built elsewhere, and how to time them and read their answers."""

import argparse
import re
import select
import subprocess
from pathlib import Path
from typing import NamedTuple

import polars as pl

from benchmarks.measuring import RUNS, run_command

PATIENCE = 12.0
"""Seconds after which a peer counts as not finishing."""

_RUSKET = """
import sys, time, rusket
rows = [line.split(":") for line in open(sys.argv[1]) if line[0].isdigit()]
items = [[int(item) for item in row[0].split()] for row in rows]
values = [[float(value) for value in row[2].split()] for row in rows]
start = time.perf_counter()
found = rusket.HUPM(items, values, float(sys.argv[2]), None).mine()
print(time.perf_counter() - start, len(found))
"""


class Answer(NamedTuple):
    sets: int
    utility: int
    digest: int
    """The same for two answers that agree in every set and its utility, in whatever order."""


def arguments(description):
    """A parser that knows where the data and the peers are."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds spmf/ and orders/")
    parser.add_argument("--spmf", type=Path, help="spmf.jar")
    parser.add_argument("--dphim", type=Path, help="DPHIM's `run` program")
    parser.add_argument("--rusket", type=Path, help="a Python that has rusket installed")
    return parser


def say_missing(options, *peers):
    for peer in peers:
        path = getattr(options, peer)
        if path is None or not path.exists():
            print(f"No {peer} here (--{peer} PATH), so its columns are empty.")
            setattr(options, peer, None)


def answer_in(path):
    """The sets of a file in SPMF's format."""
    items = pl.first().str.extract(r"^([^#]*)").str.extract_all(r"\S+").list.sort().list.join(" ")
    utility = pl.first().str.extract(r"#UTIL: *(-?\d+)").cast(int)
    rows = pl.scan_lines(path).select(items=items, utility=utility).drop_nulls().collect()
    return Answer(len(rows), rows["utility"].sum(), rows.hash_rows().bitwise_xor() or 0)


class Spmf:
    """One warm JVM, which is started again if a job outlasts our patience."""

    def __init__(self, jar):
        self.jar, self._process = jar, None

    def run(self, algorithm, source, output, *parameters, patience=PATIENCE):
        """Seconds from file to file, or None."""
        if self._process is None:
            self._process = subprocess.Popen(
                ["java", "-cp", self.jar, Path(__file__).with_name("WarmSpmf.java")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
            )
            self._process.stdout.readline()
        job = "\t".join(map(str, [algorithm, source, output, *parameters]))
        print(job, file=self._process.stdin, flush=True)
        finished = select.select([self._process.stdout], [], [], patience)[0]
        if reply := finished and self._process.stdout.readline():
            return float(reply)
        self.close()
        return None

    def best(self, algorithms, source, output, *parameters, patience=PATIENCE):
        """The fastest algorithm's best time and name. Its answer is left in `output`."""
        trials = {}
        for algorithm in algorithms:
            limit = min([patience, *(1.5 + 2 * seconds for seconds in trials.values())])
            # In a choice, one run would judge an algorithm by how warm the JVM happened to be.
            for _ in range(3 if len(algorithms) > 1 else 1):
                if not (
                    seconds := self.run(algorithm, source, output, *parameters, patience=limit)
                ):
                    break
                trials[algorithm] = min(seconds, trials.get(algorithm, seconds))
        if not trials:
            return None, None
        algorithm = min(trials, key=trials.get)
        times = [trials[algorithm]]
        if len(algorithms) > 1:  # Code that the JVM has compiled for several algorithms is slower.
            self.close()
            times = []
        while len(times) < RUNS:
            times.append(self.run(algorithm, source, output, *parameters, patience=600))
        return min(filter(None, times)), algorithm

    def command(self, algorithm, source, output, *parameters):
        return run_command("java", "-jar", self.jar, "run", algorithm, source, output, *parameters)

    def close(self):
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
            self._process = None


def dphim(program, source, output, threshold, threads, patience=7):
    """Its best own total, which leaves out writing; its best from file to file; and its count."""

    def run(scheduler):
        words = ["-a", "efim", "-s", scheduler, "-t", threads, "-i", source, "-o", output]
        ran = run_command(program, *words, "-m", threshold, timeout=patience)
        total = ran and re.search(r"Total time ~: (\d+) ms", ran.output)
        if not total:
            return None
        sets = int(re.search(r"itemsets count: (\d+)", ran.output)[1])
        return max(int(total[1]), 1) / 1000, ran.seconds, sets

    trials = {scheduler: ran for scheduler in ("sp", "local") if (ran := run(scheduler))}
    if not trials:
        return None, None, None
    scheduler = min(trials, key=trials.get)
    runs = [trials[scheduler], *filter(None, (run(scheduler) for _ in range(RUNS - 1)))]
    return tuple(map(min, zip(*runs, strict=True)))


def rusket(python, source, threshold, patience=5):
    """Its search alone, on lists that are already in memory, and the number of sets."""
    runs = []
    for _ in range(RUNS):
        ran = run_command(python, "-c", _RUSKET, source, threshold, timeout=patience)
        if ran is None or ran.status:
            break
        seconds, sets = ran.output.split()[-2:]
        runs.append((float(seconds), int(sets)))
    return min(runs, default=(None, None))
