"""Live sources, checkpoints, memory and the cluster: python -m benchmarks.live [PART...]

All data is generated. Rates are those of a warm process, from the source to a JSON Lines file.
"""

import argparse
import gc
import json
import multiprocessing
import random
import subprocess
import sys
import tempfile
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import psutil

import paystreak as ps
from benchmarks.measuring import Table, best_of
from paystreak.cli.app import run
from paystreak.live.watch import Watch
from paystreak.model.clock import Clock
from paystreak.model.query import Method, Query
from paystreak.model.schedule import Schedule
from paystreak.orders.writing import write_baskets
from paystreak.stream.checkpoint import state_of, write_checkpoint
from paystreak.stream.watchers import Watchers
from paystreak.stream.watermark import Watermark

QUESTIONS = {
    "changes after every basket": "--window 30000 --every 1 --min-utility {rich} --changes",
    "top 20 every 1,000 baskets": "--window 30000 --every 1000 --top 20",
    "top 20 a day over 7 days": "--window 7d --every 1d --top 20",
}


def sales(count, **shape):
    return ps.generate(baskets=max(count, 100), start="2024-01-01", **shape)


def as_messages(baskets, folder):
    file = folder / "sales.jsonl"
    with file.open("wb") as stream:
        write_baskets(baskets, stream, "jsonl")
    return file


def command(*words):
    assert run(["watch", *map(str, words)]) == 0


def through_pipe(file, *words):
    with (
        subprocess.Popen(["cat", file], stdout=subprocess.PIPE, text=True) as cat,
        mock.patch("sys.stdin", cat.stdout),
    ):
        command("-", *words)


def mock_topic(file):
    """The broker, which must be kept, and the address. Each partition keeps 5 MB, compressed."""
    from confluent_kafka import Consumer, Producer, TopicPartition

    settings = {"compression.type": "zstd", "linger.ms": 500, "queue.buffering.max.messages": 0}
    producer = Producer({"test.mock.num.brokers": 1, "log_level": 0} | settings)
    [broker] = producer.list_topics(timeout=10).brokers.values()
    servers = f"{broker.host}:{broker.port}"
    for number, line in enumerate(file.read_bytes().splitlines()):
        producer.produce("sales", line, partition=number % 4)
    producer.flush()
    consumer = Consumer({"bootstrap.servers": servers, "group.id": "check"})
    lows = [consumer.get_watermark_offsets(TopicPartition("sales", n))[0] for n in range(4)]
    consumer.close()
    if any(lows):
        sys.exit("the mock broker cannot hold that many baskets: give a smaller --scale")
    return producer, f"kafka://{servers}/sales"


def rates(folder, scale):
    baskets = sales(int(250_000 * scale))
    file, state = as_messages(baskets, folder), folder / "state"
    _broker, topic = mock_topic(file)
    rich = int(0.002 * 30_000 * baskets.values.sum() / len(baskets) / 10**baskets.scale)
    columns = "file, baskets/s", "pipe / file", "Kafka / file", "Kafka, saving / file"
    table = Table(f"Rate on {len(baskets):,} baskets (target: 0.5)", "Question", *columns)
    for name, question in QUESTIONS.items():
        words = *question.format(rich=rich).split(), "--output", folder / "out.jsonl"

        def saving(words=words):
            state.unlink(missing_ok=True)
            (folder / "out.jsonl").unlink(missing_ok=True)
            command(topic, "--stop-at-end", "--checkpoint", state, *words)

        jobs = [
            lambda words=words: command(file, *words),
            lambda words=words: through_pipe(file, *words),
            lambda words=words: command(topic, "--stop-at-end", *words),
            saving,
        ]
        own, *others = (best_of(job, runs=3)[0] for job in jobs)
        table.add(name, len(baskets) / own, *(own / other for other in others))


def corrections(folder, scale):
    """One message in 20 is a new version of one of the last 5,000 orders, with an item changed."""
    baskets, rng = sales(int(250_000 * scale)), random.Random(0)
    plain, mixed, lines = as_messages(baskets, folder), folder / "corrected.jsonl", []
    orders = plain.read_text().splitlines()
    for number, order in enumerate(orders[: len(orders) * 19 // 20]):
        lines.append(order)
        if number % 19 == 18:
            again = json.loads(orders[rng.randint(max(0, number - 5000), number)])
            again["items"][next(iter(again["items"]))] += 1
            lines.append(json.dumps(again))
    mixed.write_text("\n".join(lines))
    rich = int(0.002 * 30_000 * baskets.values.sum() / len(baskets) / 10**baskets.scale)
    table = Table(
        "With 5% corrections (target: 0.5)", "Question", "plain, messages/s", "corrected / plain"
    )
    for name, question in QUESTIONS.items():
        words = *question.format(rich=rich).split(), "--output", folder / "out.jsonl"
        own, other = (
            best_of(partial(through_pipe, file, *words), runs=3)[0] for file in (plain, mixed)
        )
        table.add(f"pipe: {name}", len(orders) / own, own / other)

    def by_miner(messages):
        miner = ps.Miner(window=30_000, min_utility=rich)
        miner.extend([message["items"] for message in messages[-30_000:]])
        for message in messages:
            miner.add(message["items"], message["time"], id=message["id"])
            miner.changes()

    feeds = [list(map(json.loads, own[:60_000])) for own in (orders, lines)]
    own, other = (best_of(partial(by_miner, feed), runs=3)[0] for feed in feeds)
    table.add("`add`, then `changes`", len(feeds[0]) / own, own / other)


def checkpoints(folder, scale):
    baskets = sales(int(3_000_000 * scale))
    file, state = as_messages(baskets, folder), folder / "state"
    columns = "without, s", "with, s", "with / without", "saves", "share spent saving", "MB"
    table = Table(
        f"Checkpoints, {len(baskets):,} baskets by pipe (target: 1.1)", "Window", *columns
    )
    save, costs = Watch._save, []

    def timed_save(watch):
        start = time.perf_counter()
        save(watch)
        costs.append(time.perf_counter() - start)

    for window in ("30000", "1000000"):
        words = "--window", window, "--every", 10_000, "--top", 20, "--output", folder / "out.jsonl"

        def saving(words=words):
            state.unlink(missing_ok=True)
            (folder / "out.jsonl").unlink(missing_ok=True)
            costs.clear()
            with mock.patch.object(Watch, "_save", timed_save):
                through_pipe(file, *words, "--checkpoint", state)

        without = best_of(lambda words=words: through_pipe(file, *words), runs=1)[0]
        within = best_of(saving, runs=1)[0]
        figures = within / without, len(costs), sum(costs) / within, state.stat().st_size / 1e6
        table.add(window, without, within, *figures)


def held(stores, window, folder):
    """Lines held, bytes of memory, baskets a second, and the seconds and bytes of a checkpoint."""

    def watchers_after(count):
        watchers = Watchers(Query(), Method(), Schedule(window=window), {})
        for start in range(0, count, len(stock)):
            numbers = pl.int_range(start, min(count, start + len(stock)), eager=True)
            keys = (numbers % stores).cast(pl.String) if stores > 1 else None
            batch = replace(stock[: len(numbers)], ids=numbers.cast(pl.String), keys=keys)
            deque(watchers.feed(batch), maxlen=0)
        deque(watchers.finish(), maxlen=0)
        return watchers

    stock = sales(30_011)
    stock = replace(stock, times=None, names=list(stock.names))
    watchers_after(20)  # Loads the kernels.
    gc.collect()
    before, start = psutil.Process().memory_info().rss, time.perf_counter()
    watchers = watchers_after(2 * stores * window)
    rate = 2 * stores * window / (time.perf_counter() - start)
    size, start = psutil.Process().memory_info().rss - before, time.perf_counter()
    streams, schedule = {each.key: each.snapshot() for each in watchers}, watchers.schedule
    state = state_of(Query(), schedule, streams, Clock(), Watermark(schedule))
    write_checkpoint(folder / "state", state)
    seconds, lines = (
        time.perf_counter() - start,
        sum(len(s.baskets.items) for s in streams.values()),
    )
    return lines, size, rate, seconds, (folder / "state").stat().st_size


def memory(folder, scale):
    columns = "lines", "MB", "bytes a line", "baskets/s", "a save, s", "saved bytes a line"
    table = Table("Memory after two windows, starter question", "Stores x baskets", *columns)
    for stores, window in [(1, 500_000), (100, 10_000), (1_000, 1_000), (10_000, 40)]:
        shape = (1, int(window * scale)) if stores == 1 else (int(stores * scale) or 2, window)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            lines, size, rate, seconds, saved = fresh.submit(held, *shape, folder).result()
        figures = lines, size / 1e6, size / lines, rate, seconds, saved / lines
        table.add("{:,} x {:,}".format(*shape), *figures)


def cluster(folder, scale):
    from distributed import Client

    from paystreak.cluster.client import local_cluster

    def data_set(name, count, files, **shape):
        baskets = sales(count, **shape)
        sizes = np.diff(baskets.starts)
        numbers = np.arange(len(baskets)).repeat(sizes)
        columns = {"basket": numbers, "store": numbers * 16 // len(baskets)}
        lines = pl.DataFrame(columns | {"item": baskets.items, "value": baskets.values})
        (folder / name).mkdir()
        for number, part in enumerate(lines.iter_slices(len(lines) // files + 1)):
            part.write_parquet(folder / name / f"{number}.parquet")
        return folder / name

    def totals(answer):
        return len(answer), int(answer.sets.utilities.sum()) / 10**answer.catalog.scale

    long = data_set("long", int(1_000_000 * scale), 8)
    dense = data_set("dense", int(130_000 * scale), 1, basket_size=30, catalogue=120)
    watch = {"window": 32_000, "weights": [8, 7, 6, 5, 4, 3, 2, 1], "every": 200, "top": 100}
    hard = {"min_share": 0.002, "min_count": 5}
    jobs = {
        "keys": lambda on: [totals(r.itemsets) for r in ps.watch(long, by="store", **watch, **on)],
        "stretches": lambda on: [totals(r.itemsets) for r in ps.watch(long, **watch, **on)],
        "classes": lambda on: totals(ps.mine(dense, **hard, **on)),
    }
    seconds, answers = {}, {}
    for workers in (1, 2):
        with local_cluster(workers) as local, Client(local) as client:
            client.run(warm_up, long / "0.parquet")
            for name, job in jobs.items():
                start = time.perf_counter()
                answer = job({"cluster": client})
                seconds[name, workers] = time.perf_counter() - start
                assert answers.setdefault(name, answer) == answer
    table = Table("Cluster (target: 1.6)", "Split by", "one worker, s", "two, s", "speed-up")
    for name in jobs:
        table.add(name, seconds[name, 1], seconds[name, 2], seconds[name, 1] / seconds[name, 2])


def warm_up(file):
    ps.mine(file, by="store", top=1)
    list(ps.watch([{"a": 1, "b": 2}] * 9, window=4, weights=[2, 1], top=1))


PARTS = {part.__name__: part for part in (rates, corrections, checkpoints, memory, cluster)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--scale", type=float, default=1, help="of the number of baskets")
    arguments = parser.parse_args()
    for name in arguments.parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](Path(folder), arguments.scale)


if __name__ == "__main__":
    main()
