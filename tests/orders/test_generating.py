import io
from collections import Counter

import numpy as np
import pytest

import paystreak as ps
from paystreak.orders.options import GenerateOptions
from paystreak.orders.quest import generate_chunks
from paystreak.orders.shop import demo_shop
from paystreak.orders.writing import write_baskets
from tests.orders.samples import read_text

SMALL = {"baskets": 500, "start": "2024-01-01", "negatives": 0.2, "drift": 0.5, "patterns": 100}


def written(baskets, format):
    stream = io.BytesIO()
    write_baskets(baskets, stream, format)
    return stream.getvalue()


@pytest.mark.parametrize(("size", "pattern"), [(5, 4), (10, 6), (30, 20)])
def test_the_shape_is_as_asked(size, pattern):
    baskets = ps.generate(baskets=5000, basket_size=size, pattern_size=pattern, max_quantity=1)
    assert np.diff(baskets.starts).mean() == pytest.approx(size, rel=0.15)
    assert np.diff(baskets.starts).min() >= 1
    assert 1 <= baskets.values.min() <= baskets.values.max() <= 1000
    assert len(baskets.names) <= 1000


def test_losses_drift_and_seeds():
    baskets = ps.generate(**SMALL | {"baskets": 20_000})
    assert len(np.unique(baskets.items[baskets.values < 0])) / len(baskets.names) == pytest.approx(
        0.2, abs=0.03
    )
    assert len(baskets.names) > 2000
    assert list(ps.generate(**SMALL)) == list(baskets[:500]) != list(ps.generate(**SMALL, seed=1))


def test_a_tiny_catalogue_ends():
    assert len(ps.generate(baskets=9, catalogue=5, basket_size=5, pattern_size=1, patterns=1)) == 9


@pytest.mark.parametrize(
    "options", [{"baskets": -1}, {"baskets": 1.5}, {"start": "x"}, {"catalogue": 2}]
)
def test_bad_options(options):
    with pytest.raises(ps.OptionError):
        ps.generate(**options)


@pytest.mark.parametrize("format", ["csv", "parquet", "jsonl", "spmf"])
def test_chunks_are_written_and_read_back_as_the_whole(format):
    whole = ps.generate(**SMALL)
    again = read_text(written(generate_chunks(GenerateOptions(**SMALL), 77), format))
    assert list(again) == list(whole)
    assert again.times.tolist() == whole.times.tolist()


@pytest.mark.parametrize("format", ["csv", "parquet", "jsonl"])
def test_names_and_digits_survive(format):
    baskets = ps.read([{'a, "b": c': "-0.000001", "é": "1234567890.125"}, {"007": 0}])
    assert list(read_text(written(baskets, format))) == list(baskets)


def test_spmf_totals_are_gains_and_names_are_declared():
    baskets = ps.read([{"tea": 3, "mug": -1}, {}, {"mug": 2}])
    assert written(baskets, "spmf") == b"@ITEM=1=tea\n@ITEM=2=mug\n1 2:3:3 -1\n:0:\n2:2:2\n"


def test_the_demo_shop_has_its_stories():
    shop = demo_shop()
    baskets = list(shop)
    assert baskets[:50] == list(demo_shop()[:50])
    assert (np.diff(shop.times) >= 0).all()
    weeks = Counter(
        (shop.time(index) - shop.time(0)).days // 7
        for index, basket in enumerate(baskets)
        if {"Charcoal", "Beef burgers"} <= basket.keys()
    )
    assert weeks[6] > 5 * max(weeks[1], weeks[10])
    dinners = [basket for basket in baskets if "Roast chicken" in basket]
    assert sum(b["Roast chicken"] for b in dinners) < 0 < sum(sum(b.values()) for b in dinners)
    assert 10 < sum({"Espresso machine", "Coffee grinder"} <= b.keys() for b in baskets) < 60
