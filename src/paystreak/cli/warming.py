"""Compiling everything ahead of time, by running a small job of each kind."""

import logging
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from decimal import Decimal
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import paystreak as ps
from paystreak.analysis.partners import best_partners
from paystreak.engine.upkeep.lookahead import Lookahead
from paystreak.engine.upkeep.repair import TARGET
from paystreak.model import progress
from paystreak.model.query import Method, Query, cores
from paystreak.model.window import Window
from paystreak.orders.shop import demo_shop
from paystreak.orders.writing import write_baskets

_DENSE = [
    {item: 1 + (row * item) % 7 for item in range(14) if (row + item) % 9} for row in range(400)
]


def compile_everything() -> None:
    """The jobs that compile the most go first, and those that share their code after them."""
    with ProcessPoolExecutor(min(cores(), 3), get_context("spawn")) as pool:
        for stage in ((_search, _files), (_streams, _analyses, _other_engines)):
            list(pool.map(_quietly, stage))


def _quietly(job: Callable[[], None]) -> None:
    progress.listener = progress.Listener()
    logging.getLogger("paystreak").disabled = True
    job()


def _search() -> None:
    list(ps.mine(_DENSE, min_utility=900))
    list(ps.mine(_DENSE, top=5))


def _files() -> None:
    with TemporaryDirectory() as folder:
        for format in ("csv", "jsonl", "parquet", "spmf"):
            with (path := Path(folder, f"orders.{format}")).open("wb") as stream:
                write_baskets([ps.generate(baskets=50, start="2025-01-01")], stream, format)
            ps.read(path)


def _streams() -> None:
    shop = demo_shop()
    for report in ps.watch(_DENSE, window=200, every=1, top=5):
        len(report.entered), len(report.itemsets)
    miner = ps.Miner(window="7d", top=5)
    miner.extend(shop[:500])
    miner.changes(), miner.suggest(shop.names[:1])


def _analyses() -> None:
    shop = demo_shop()[:3000]
    with TemporaryDirectory() as folder:
        for format in ("table", "csv", "jsonl", "parquet", "spmf"):
            ps.mine(shop, top=2000).measures("all").write(Path(folder, "answer"), format)
    found = ps.bundles(shop)
    found.rules(), ps.compare(shop, window=1500), ps.losses(shop), ps.explain(shop, found[0].items)
    ps.suggest(shop, found[0].items)
    best_partners(shop, 2)
    questions: list[dict[str, Any]] = [
        {"min_utility": 50, "maximal": True},
        {"top": 5, "maximal": True},
        {"top": 5, "maximal": True, "min_count": 2},
        {"top": 5, "diverse": True},
        {"top": 5, "min_bond": 0.1},
        {"top": 5, "taxonomy": dict.fromkeys(shop.names[:2], "a category")},
    ]
    for question in questions:
        list(ps.mine(shop, **question))


def _other_engines() -> None:
    steps = np.zeros(2, TARGET)  # Looking ahead is only chosen on more data than a warm-up has.
    steps["end"], steps["threshold"] = (9, 10), 90
    Lookahead(Window.of(ps.read(_DENSE[:10])), steps, Query(min_utility=Decimal(90)), Method())
    for algorithm in ("mhui-bit", "mhui-tid", "htwrui"):
        miner = ps.Miner(window=20, min_utility=90, max_size=3, algorithm=algorithm)
        miner.extend(_DENSE[:30])
        miner.itemsets()
        miner.add(_DENSE[0])
        miner.itemsets()
