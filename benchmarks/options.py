"""What each option costs in a stream, and what permitted input can cost at worst.

python -m benchmarks.options DATA_DIR
"""

import gc
import json
import random
import tempfile
import time
from math import inf
from pathlib import Path

import numpy as np

import paystreak as ps
from benchmarks import peers, streams
from benchmarks.measuring import PAYSTREAK, Table, run_command

WINDOW = 30_000
STREAMS = {"retail": 25_000, "t10i4": 51_000}
WEIGHTS = [1.6, 1.2, 0.8, 0.4]  # Their mean is 1, so that the answer keeps about its size.
OPTIONS = {
    "`weights`": {"weights": WEIGHTS},
    "`weights`, `max_presence`": {"weights": WEIGHTS, "max_presence": 0.8},
    "`weights`, `min_presence`": {"weights": WEIGHTS, "min_presence": 0.8},
    "`min_customers`": {"min_customers": 5},
    "`closed`": {"closed": True},
    "`maximal`": {"maximal": True},
    "`min_bond`": {"min_bond": 0.1},
    "`min_all_confidence`": {"min_all_confidence": 0.2},
    "`min_average`": {"min_average": 0.5},
    "`rank='average'`": {"rank": "average"},
    "`rank='average'`, `top=100`": {"rank": "average", "top": 100, "min_utility": None},
    "`taxonomy`": {"taxonomy": {str(item): f"type {item // 4}" for item in range(20_000)}},
    "`diverse`": {"diverse": True},
}


def pauses(mappings, question, window=WINDOW, seconds=1.0):
    """The time of each `add` and `changes` from a full window on, for at most so many seconds."""
    miner, rng, times = ps.Miner(window=window, **question), random.Random(0), []
    known = "min_customers" in question
    customers = [rng.randrange(5000) if known else None for _ in mappings]
    for basket, customer in zip(mappings[:window], customers, strict=False):
        miner.add(basket, customer=customer)
    miner.changes()
    gc.freeze()  # Python's collector would otherwise stop now and then to go through our input.
    deadline = time.perf_counter() + seconds
    for basket, customer in zip(mappings[window:], customers[window:], strict=True):
        start = time.perf_counter()
        miner.add(basket, customer=customer)
        miner.changes()
        times.append(time.perf_counter() - start)
        if start > deadline:
            break
    fresh = ps.Miner(window=window, **question)
    for place in range(len(times), len(times) + window):
        fresh.add(mappings[place], customer=customers[place])
    assert miner.itemsets() == fresh.itemsets()
    return np.array(times)


def mappings_of(baskets):
    return [{item: int(value) for item, value in basket.items()} for basket in baskets]


def plain_rates(data):
    """The sparse streams go round twice, so that upkeep is renewed on the way."""
    columns = ["Baskets a second", "Share of a watch's", "Median, µs", "First, ms"]
    table = Table("`add`, then `changes`", "Data", *columns, "Worst of the others, ms")
    for name, window, threshold, _ in streams.STREAMS:
        baskets, question = ps.read(data / "spmf" / f"{name}.txt"), {"min_utility": threshold}
        batched = streams.rate(baskets, window, **question)[0]
        times = pauses(mappings_of(baskets) * (1 if name == "chess" else 2), question, window, inf)
        rates = 1 / times.mean(), 1 / times.mean() / batched
        table.add(name, *rates, np.median(times) * 1e6, times[0] * 1e3, times[1:].max() * 1e3)


def in_streams(data):
    costs = {name: [] for name in OPTIONS}
    for name, threshold in STREAMS.items():
        mappings = mappings_of(ps.read(data / "spmf" / f"{name}.txt"))
        pauses(mappings[: WINDOW + 100], {"min_utility": threshold, "maximal": True})
        plain = pauses(mappings, {"min_utility": threshold})
        for title, option in OPTIONS.items():
            average = {"min_average": threshold * 0.5} if "min_average" in option else {}
            own = pauses(mappings, {"min_utility": threshold} | option | average)
            costs[title].append(own.mean() / plain.mean())
    table = Table("Times the plain question's cost", "Option", *STREAMS)
    for title, ratios in costs.items():
        table.add(title, *ratios)


def at_worst(data, folder):
    def equal(baskets, items):
        path = folder / f"{items}.jsonl"
        basket = json.dumps({"items": {f"i{item}": 1 for item in range(items)}})
        path.write_text(f"{basket}\n" * baskets)
        return path

    quiet = folder / "quiet.jsonl"
    quiet.write_text(
        "".join(f'{{"time": "2025-01-06 {hour}:00", "items": {{"a": 1}}}}\n' for hour in (10, 16))
    )
    filling = [data / "spmf/retail.txt", "--window", WINDOW, "--every", 100, "--min-share", 0.002]
    jobs = {
        "The starter question on five equal baskets of 600 items": ["mine", equal(5, 600)],
        "`--top 5 --max-size 8` on 40 equal items": [
            "mine",
            equal(1, 40),
            "--top",
            5,
            "--max-size",
            8,
        ],
        "`--top 20` on a basket of 20,000 items": ["mine", equal(1, 20_000), "--top", 20],
        "Six quiet hours at `--every 1s`, with weights": [
            "watch",
            quiet,
            "--window",
            "1d",
            "--every",
            "1s",
            "--weights",
            "2,1",
            "--top",
            5,
            "--changes",
        ],
        "`--min-share 0.002` every 100 baskets of retail, from an empty window": [
            "watch",
            *filling,
            "--changes",
        ],
    }
    table = Table("Hard cases, as commands", "What", "Seconds", "MB", "Status")
    for what, words in jobs.items():
        table.add(what, *run_command(*PAYSTREAK, *words, "--output", folder / "answer.jsonl")[:3])


def main(options):
    plain_rates(options.data)
    in_streams(options.data)
    with tempfile.TemporaryDirectory() as folder:
        at_worst(options.data, Path(folder))


if __name__ == "__main__":
    main(peers.arguments(__doc__).parse_args())
