"""Start-up, refusals, threads, and how time and memory grow."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import paystreak as ps
from benchmarks import peers
from benchmarks.measuring import PAYSTREAK, Table, best_of, run_command, watcher_for
from benchmarks.streams import STARTER
from paystreak.model.times import DAY
from paystreak.orders.options import GenerateOptions
from paystreak.orders.quest import generate_chunks

MILLION = 1_000_000

_SCALED = """
import sys, time, paystreak as ps
from benchmarks.measuring import watcher_for
baskets, window = ps.generate(baskets=int(sys.argv[1])), int(sys.argv[2])
def job(baskets):
    if not window:
        return ps.mine(baskets, min_share=0.002)
    watcher = watcher_for(window=window, every=1, min_share=0.002)
    watcher.extend(baskets[:window])
    list(watcher.feed(baskets[window:]))
job(baskets[: window + 20_000])
start = time.perf_counter()
job(baskets)
print(time.perf_counter() - start)
"""


def commands(data, folder):
    table = Table("Commands", "What", "Seconds", "MB", "Status")
    retail, spmf = data / "orders" / "online_retail.csv.gz", data / "spmf"
    year = ["watch", retail, "--window", "28d", "--every", "1d"]
    superstore = [data / "orders" / "superstore.csv", "--item", "Sub-Category", "--value", "Profit"]
    small = ["mine", spmf / "foodmart.txt", "--top", 20]
    ten_million = ["mine", spmf / "mushroom.txt", "--min-utility", 44_000, "--output"]
    jobs = {
        "`--help`": ["--help"],
        "`demo`": ["demo"],
        "Top 20 of foodmart": small,
        "Starter question on Superstore": ["mine", *superstore],
        "A year of Online Retail, 28 days moved daily": year,
        "The page for that year": ["report", retail, "--output", folder / "page.html"],
        "The page for Superstore": ["report", *superstore, "--output", folder / "page.html"],
        "`generate`, a million baskets": [
            "generate",
            "--baskets",
            MILLION,
            "--output",
            folder / "made.txt",
        ],
        "10,423,524 sets of mushroom to SPMF": [
            *ten_million,
            folder / "sets.txt",
            "--format",
            "spmf",
        ],
        "Refusal: Online Retail at 10,000": ["mine", retail, "--min-utility", 10_000],
        "Refusal: the same in at least 2 baskets": [
            "mine",
            retail,
            "--min-utility",
            10_000,
            "--min-count",
            2,
        ],
        "Refusal: chess at 100,000": ["mine", spmf / "chess.txt", "--min-utility", 100_000],
    }
    for what, words in jobs.items():
        table.add(what, *min(run_command(*PAYSTREAK, *words) for _ in range(3))[:3])
    for what, words in {"`demo`": ["demo"], "Top 20 of foodmart": small, "The year": year}.items():
        with tempfile.TemporaryDirectory() as cache:
            ran = run_command(*PAYSTREAK, *words, env=os.environ | {"NUMBA_CACHE_DIR": cache})
        table.add(f"First run, compiling: {what}", *ran[:3])
    endless = ["mine", spmf / "chess.txt", "--min-utility", 5000, "--max-support", 0.0005]
    process = subprocess.Popen([*PAYSTREAK, *map(str, endless)], stderr=subprocess.DEVNULL)
    time.sleep(3)
    start = time.perf_counter()
    process.send_signal(signal.SIGINT)
    status = process.wait()
    table.add("From Ctrl-C to the end", time.perf_counter() - start, None, status)


def searches(data):
    table = Table("Search alone", "What", "Sets", "One thread, s", "Two threads, s", "Gain")
    cases = [
        ("bms", 1_999_000),
        ("t10i4", 4000),
        ("chess", 290_000),
        ("chess_negative", 40_000),
    ]
    for name, threshold in cases:
        baskets = ps.read(data / "spmf" / f"{name}.txt")
        (one, _), (two, sets) = (
            best_of(
                lambda b=baskets, t=threshold, n=threads: len(ps.mine(b, min_utility=t, threads=n))
            )
            for threads in (1, 2)
        )
        table.add(f"{name} at {threshold:,}", sets, one, two, one / two)
    table = Table("The starter question on every 28 days", "Data", "Median, s", "Worst, s")
    for name in ("online_retail.csv.gz", "journey_transactions.parquet"):
        orders = ps.read(data / "orders" / name)
        starts = np.arange(orders.times[0], orders.times[-1] - 27 * DAY, DAY)
        spans = zip(
            *(orders.times.searchsorted(starts + days * DAY) for days in (0, 28)), strict=True
        )
        times = [best_of(lambda w=orders[a:b]: ps.mine(w, **STARTER), 2)[0] for a, b in spans]
        table.add(name, float(np.median(times)), max(times))


def growth():
    table = Table(
        "Ten times the input", "What", "Seconds", "Then", "Growth", "MB", "Then", "Growth"
    )
    sizes = {
        "A search of 300,000 baskets": [(300_000, 0), (3 * MILLION, 0)],
        "A stream of 200,000 baskets": [(200_000, 30_000), (2 * MILLION, 30_000)],
        "A window of 30,000 in a stream of a million": [(MILLION, 30_000), (MILLION, 300_000)],
    }
    for what, pair in sizes.items():
        small, large = (run_command(sys.executable, "-c", _SCALED, *size) for size in pair)
        before, after = float(small.output), float(large.output)
        memory = small.megabytes, large.megabytes, large.megabytes / small.megabytes
        table.add(what, before, after, after / before, *memory)


def endurance():
    """Ten million drifting baskets through a window of 30,000."""
    table = Table("Endurance", "Baskets", "Distinct items", "Slides a second", "MB")
    watcher, spent, highest = watcher_for(window=30_000, every=1, top=100), 0.0, 0
    chunks = generate_chunks(GenerateOptions(baskets=10 * MILLION, drift=0.11), MILLION // 10)
    for number, chunk in enumerate(chunks, 1):
        start = time.perf_counter()
        for reports in watcher.feed(chunk):
            reports.changed()
        spent += time.perf_counter() - start
        highest = max(highest, *map(int, chunk.names))
        if number % 10 == 0:
            if number in (10, 20, 100):
                memory = psutil.Process().memory_info().rss / 2**20
                table.add(number * MILLION // 10, highest, MILLION / spent, memory)
            spent = 0.0


def main(options):
    with tempfile.TemporaryDirectory() as folder:
        commands(options.data, Path(folder))
    searches(options.data)
    growth()
    run = run_command(
        sys.executable, "-c", "import benchmarks.limits as b; b.endurance()", timeout=600
    )
    print(run.output)


if __name__ == "__main__":
    main(peers.arguments(__doc__).parse_args())
