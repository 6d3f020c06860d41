import importlib.util
import os
import random
import signal
import sys
from datetime import timedelta

import polars as pl
import pytest

import paystreak as ps
from paystreak.cli.app import run
from tests import oracle
from tests.feeds import SCHEDULES, lines_of, sales, told, written
from tests.streams import errands, mixed, random_question, seeded

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    from paystreak.cluster.client import local_cluster

    with local_cluster(2) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


def orders(rng, count=80):
    return lines_of(sales(rng, count, stores="wxyz"))


def rows(answer):
    if isinstance(answer, dict):
        return [(key, oracle.rows_of(own)) for key, own in answer.items()]
    return oracle.rows_of(answer)


def test_classes_and_keys_give_the_answer_of_one_machine(client):
    for rng in seeded(20):
        lines, options = orders(rng), random_question(rng) | rng.choice([{}, *SCHEDULES])
        options |= rng.choice([{}, {}, {"closed": True}, {"maximal": True}, {"diverse": True}])
        options |= rng.choice([{}, {"by": "store"}])
        assert rows(ps.mine(lines, cluster=client, **options)) == rows(ps.mine(lines, **options))


def test_stretches_and_keys_give_the_reports_of_one_machine(client):
    for rng in seeded(20):
        lines, options = orders(rng), random_question(rng) | rng.choice(SCHEDULES)
        options |= rng.choice([{}, {}, {"by": "store"}])
        assert told(ps.watch(lines, cluster=client, **options)) == told(ps.watch(lines, **options))


def test_workers_read_parquet_themselves_even_if_baskets_span_files(client, tmp_path, monkeypatch):
    lines = orders(random.Random(3), 100)
    lines = pl.concat([lines, lines[:9].with_columns(pl.col("time") + timedelta(hours=1))])
    for number, part in enumerate(lines.iter_slices(67)):
        part.write_parquet(tmp_path / f"part{number}.parquet")
    cases = [{"top": 5} | s | by for s in SCHEDULES[:2] for by in ({}, {"by": "store"})]
    cases.append({"top": 5, "from_": "2024-03-05", "until": "2024-03-06", "every": "6h"})
    expected = [(rows(ps.mine(tmp_path, **o)), told(ps.watch(tmp_path, **o))) for o in cases]
    with monkeypatch.context() as patch:
        patch.setattr(pl, "scan_parquet", None)  # Not in this process.
        for options, (answer, reports) in zip(cases, expected, strict=True):
            assert rows(ps.mine(tmp_path, cluster=client, **options)) == answer
            assert told(ps.watch(tmp_path, cluster=client, **options)) == reports

    def measured(**cluster):
        reports = ps.watch(tmp_path, top=3, window="2d", weights="0.5,0.25", **cluster)
        return [report.itemsets.measures("all").to_polars().rows() for report in reports]

    assert measured(cluster=client) == measured()


def test_an_error_on_a_worker_is_ours(client):
    lines = orders(random.Random(1))
    with pytest.raises(ps.LimitError, match="more than 3 sets"):
        ps.mine(lines, min_utility=1, max_results=3, cluster=client)
    with pytest.raises(ps.LimitError, match=r"for 'w': .*more than 3 sets"):
        list(ps.watch(lines, by="store", min_utility=1, max_results=3, cluster=client))


def test_what_a_cluster_cannot_do_is_refused_by_name(client, tmp_path):
    with pytest.raises(ps.OptionError, match="cluster"):
        ps.Miner(cluster=client)
    with pytest.raises(ps.OptionError, match=r"`cluster` .* `checkpoint`"):
        ps.watch([{"a": 1}], cluster=client, checkpoint=tmp_path / "state")
    with pytest.raises(ps.OptionError, match="algorithm='mhui-bit'"):
        ps.mine([{"a": 1}], min_utility=1, algorithm="mhui-bit", cluster=client)


def test_the_command_takes_an_address_or_local(client, tmp_path, capsysbinary):
    file = written(tmp_path / "sales.jsonl", sales(random.Random(2), 90))
    outputs = []
    for cluster in ([], ["--cluster", client.scheduler.address], ["--cluster", "local"]):
        flags = ["--window", "9", "--every", "1", "--top", "3", "--changes", "--format", "csv"]
        assert run(["watch", str(file), *flags, "--threads", "1", *cluster]) == 0
        outputs.append(capsysbinary.readouterr().out)
    assert outputs[0] == outputs[1] == outputs[2] != b""


class Failure(distributed.WorkerPlugin):
    """The first worker that starts a task while it holds the result of another dies."""

    def __init__(self, mark):
        self.mark = mark

    def setup(self, worker):
        self.worker = worker

    def transition(self, key, start, finish, **details):
        if finish == "executing" and len(self.worker.data):
            try:
                self.mark.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("way", ["classes", "keys", "stretches"])
def test_the_answer_survives_a_killed_worker(client, tmp_path, way):
    lines = orders(random.Random(5), 400).with_columns(store=pl.col("basket").str.slice(-1))
    lines.write_parquet(tmp_path / "orders.parquet")
    by = "store" if way == "keys" else None

    def job(**options):
        if way == "stretches":
            return told(ps.watch(tmp_path, window=50, every=10, top=9, **options))
        return rows(ps.mine(tmp_path, min_utility=3, by=by, **options))

    pytest.importorskip("cloudpickle").register_pickle_by_value(sys.modules[__name__])
    client.register_plugin(Failure(tmp_path / ".killed"), name="failure")
    try:
        assert job(cluster=client) == job()
    finally:
        client.wait_for_workers(2)
        client.unregister_worker_plugin("failure")
    assert (tmp_path / ".killed").exists()


def test_files_that_overlap_count_each_order_once(client, tmp_path):
    lines = orders(random.Random(5))
    for name, part in {"a": lines.filter(pl.col("basket") < "r5"), "b": lines}.items():
        part.write_parquet(tmp_path / f"{name}.parquet")
    assert ps.mine(tmp_path, top=5, cluster=client) == ps.mine(lines, top=5)


def test_a_scheduler_without_paystreak_is_named(client, monkeypatch):
    real = importlib.util.find_spec  # The scheduler of a local cluster is in this process.
    monkeypatch.setattr(
        importlib.util,
        "find_spec",
        lambda name, *more: None if name == "paystreak" else real(name, *more),
    )
    with pytest.raises(ps.InputError, match="the scheduler does not have Paystreak"):
        ps.mine([{"a": 1}], top=1, cluster=client)


@pytest.mark.parametrize("limits", [{}, {"across": "aisle", "items_where": "basket = 7"}])
def test_bundles_are_those_of_one_machine(client, tmp_path, limits):
    baskets = [own for own in errands(random.Random(1), 400) if own]
    baskets[7] = dict.fromkeys("abcdefghijk", 1)
    lines = pl.DataFrame(
        {"basket": n, "item": item, "value": value, "store": "ab"[n % 2], "aisle": ord(item) % 5}
        for n, basket in enumerate(baskets)
        for item, value in basket.items()
    )
    for number, part in enumerate(lines.iter_slices(500)):
        part.write_parquet(tmp_path / f"part{number}.parquet")
    for options in (limits, limits | {"by": "store"}, limits | {"top": 2}):
        expected = ps.bundles(tmp_path, **options).to_polars()
        assert ps.bundles(tmp_path, cluster=client, **options).to_polars().equals(expected)
        assert len(expected)
    options = limits | {"rank": "surplus", "window": 150, "every": 50}
    assert told(ps.watch(tmp_path, cluster=client, **options)) == told(
        ps.watch(tmp_path, **options)
    )


def test_the_wider_families_are_those_of_one_machine(client):
    for rng in seeded(8):
        lines, options = orders(rng), mixed(rng) | rng.choice([{}, {"by": "store"}])
        spread, alone = (ps.mine(lines, cluster=own, **options) for own in (client, None))
        assert spread.measures("share").to_polars().equals(alone.measures("share").to_polars())
        options |= {"window": 20, "every": 7}
        assert told(ps.watch(lines, cluster=client, **options)) == told(ps.watch(lines, **options))
