"""An answer after every basket, beside SPMF run again on each window."""

import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

import paystreak as ps
from benchmarks import peers
from benchmarks.measuring import (
    PAYSTREAK,
    RUNS,
    Table,
    best_of,
    best_run,
    ratio,
    run_command,
    watcher_for,
)
from benchmarks.search import Case

STREAMS = [
    ("t10i4", 30_000, 51_000, 1216),
    ("retail", 30_000, 25_000, 971),
    ("journey", 30_000, 140_000, 19),
    ("chess", 2_000, 362_000, 24),
]
"""Data, window, threshold, and the number of sets in the last window."""

SAMPLES = 5
STARTER = {"top": 20, "min_size": 2, "max_size": 3, "min_count": 5}


def rate(baskets, window, **question):
    """Slides a second from the first full window on, with entered and left known after each."""

    def job():
        watcher = watcher_for(window=window, every=1, **question)
        watcher.extend(baskets[:window])
        start = time.perf_counter()
        for reports in watcher.feed(baskets[window:]):
            reports.changed()
        times.append(time.perf_counter() - start)
        return watcher.tracker.itemsets(*watcher.place())

    times = []
    last = best_run(job)[1]
    assert last == ps.mine(baskets, window=window, **question)
    return (len(baskets) - window) / min(times), last


def spmf_seconds(spmf, source, window, threshold, folder):
    """SPMF's best time on each of some evenly spread windows, the last one last."""
    lines, part, output = (
        source.read_text().splitlines(),
        folder / "window.txt",
        folder / "sets.txt",
    )
    algorithms, times = Case(source.stem, threshold).algorithms, []
    for end in np.linspace(window, len(lines), SAMPLES).astype(int):
        part.write_text("\n".join(lines[end - window : end]))
        seconds, _ = spmf.best(algorithms, part, output, threshold)
        ps.mine(part, min_utility=threshold).write(ours := folder / "ours.txt")
        assert peers.answer_in(output) == peers.answer_in(ours)
        times.append(seconds)
    return times


def command_seconds(source, window, threshold, folder):
    """The steps of `watch --every 1 --changes` from an empty window on, and the whole command."""
    words = ["watch", source, "--window", window, "--min-utility", threshold, "--changes"]
    words += ["--output", folder / "changes.jsonl", "--every"]
    each, once = (
        min(run_command(*PAYSTREAK, *words, every) for _ in range(RUNS)).seconds
        for every in (1, 10**9)
    )
    return each - once, each


def compare_rates(options, spmf, folder):
    columns = ["Data", "Slides a second", "SPMF, s a window", "× SPMF", "× SPMF on the last window"]
    columns += ["The command's steps, × SPMF", "The whole command, × SPMF"]
    table = Table("After every basket", *columns, "With min_share", "With top")
    for name, window, threshold, sets in STREAMS:
        source = options.data / "spmf" / f"{name}.txt"
        baskets = ps.read(source)
        ours, last = rate(baskets, window, min_utility=threshold)
        assert len(last) == sets
        share = round(threshold / int(baskets[len(baskets) - window :].values.sum()), 6)
        moving = [
            rate(baskets, window, **q)[0] / ours for q in ({"min_share": share}, {"top": sets})
        ]
        java = spmf and spmf_seconds(spmf, source, window, threshold, folder)
        ratios = [None] * 5
        if java:
            commands = command_seconds(source, window, threshold, folder)
            ratios = [fmean(java), fmean(java) * ours, java[-1] * ours]
            ratios += [fmean(java) * len(baskets) / seconds for seconds in commands]
        table.add(name, ours, *ratios, *moving)


def compare_other_routes(options, spmf, folder):
    table = Table("Other ways in", "What", "Ours", "Baseline", "Ratio")
    journey = ps.read(options.data / "orders" / "journey_transactions.parquet")
    starter, constant = (
        rate(journey, 30_000, **STARTER)[0],
        rate(journey, 30_000, min_utility=1400)[0],
    )
    table.add(
        "Starter question against a threshold, slides a second",
        starter,
        constant,
        starter / constant,
    )
    source, output = options.data / "spmf" / "t10i4.txt", folder / "sets.txt"

    def batches():
        reports = ps.watch(ps.read(source), window=30_000, every=1000, top=100)
        return [list(report.itemsets) for report in reports]

    ours = best_of(batches, runs=3)[0]
    java = spmf and spmf.run("FHMDS", source, output, 100, 30, 1000, patience=120)
    table.add("Top 100 of t10i4 every 1,000 against FHMDS, s", ours, java, ratio(java, ours))
    for name, window, threshold, _ in STREAMS[:3]:
        source = options.data / "spmf" / f"{name}.txt"
        baskets, question = ps.read(source), {"window": window, "min_utility": threshold}
        batched = rate(baskets, **question)[0]

        def each_report(baskets=baskets, question=question):
            return sum(len(r.entered) + len(r.left) for r in ps.watch(baskets, every=1, **question))

        python = len(baskets) / best_of(each_report, runs=3)[0]
        table.add(
            f"{name}, a report object a basket, slides a second", python, batched, python / batched
        )


def seconds_a_step(baskets, window, every, threshold, *, reading):
    """From a full window on: to take in a step's baskets and, if `reading`, to find its answer."""
    watcher = watcher_for(window=window, every=every, min_utility=threshold)
    watcher.extend(baskets[:window])
    steps = min((len(baskets) - window) // every, 4000)
    arriving, start = baskets[window : window + steps * every], time.perf_counter()
    if reading:
        for reports in watcher.feed(arriving):
            [len(report.itemsets) for report in reports.each()]
    else:
        watcher.extend(arriving)
    return (time.perf_counter() - start) / steps


def step_sizes(options):
    steps = [1, 8, 60, 250, 1000, 5000]
    title = "A report's cost over a fresh search's, by step (with the intake of its baskets)"
    table = Table(title, "Data", *map(str, steps))
    for name, window, threshold, _ in STREAMS:
        baskets, costs = ps.read(options.data / "spmf" / f"{name}.txt"), []
        for every in (every for every in steps if window + every <= len(baskets)):
            job = partial(seconds_a_step, baskets, window, every, threshold)
            whole, intake = (min(job(reading=flag) for _ in range(3)) for flag in (True, False))
            ends = range(window + every, len(baskets) + 1, every)[:4000]
            fresh = fmean(
                best_of(partial(ps.mine, baskets[end - window : end], min_utility=threshold), 2)[0]
                for end in ends[:: max(len(ends) // 12, 1)]
            )
            costs.append(f"{(whole - intake) / fresh:.2f} ({whole / fresh:.2f})")
        table.add(name, *costs, *[None] * (len(steps) - len(costs)))


def main(options):
    peers.say_missing(options, "spmf")
    spmf = options.spmf and peers.Spmf(options.spmf)
    with tempfile.TemporaryDirectory() as name:
        compare_rates(options, spmf, Path(name))
        compare_other_routes(options, spmf, Path(name))
    if spmf:
        spmf.close()
    step_sizes(options)


if __name__ == "__main__":
    main(peers.arguments(__doc__).parse_args())
