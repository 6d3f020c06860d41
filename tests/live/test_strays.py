"""A few stray times never move the clock past the real sales."""

import copy
import io
import random
from datetime import timedelta

import pytest

import paystreak as ps
from tests.feeds import MONDAY, from_file, piped, text_of


def sale(minute, item="tea", **more):
    time = MONDAY + timedelta(minutes=minute)
    return {"id": f"{item}{minute}", "time": time.isoformat(), "items": {item: 1}, **more}


def counts(rows):
    return {items[0]: count for items, _, count in rows}


def by_miner(messages, **options):
    miner = ps.Miner(**options)
    for number, message in enumerate(messages):
        miner.add(message["items"], message["time"], id=message["id"])
        if number % 7 == 3:
            miner = copy.deepcopy(miner)
    return counts(miner.itemsets())


def by_pipe(messages, **options):
    return counts(piped(messages, random.Random(0), **options)[-1][5])


def by_file(messages, **options):
    return counts(from_file(messages, **options)[-1][5])


def by_mine(messages, **options):
    return counts(ps.mine(io.BytesIO(text_of(messages)), **options))


WAYS = [by_miner, by_pipe, by_file, by_mine]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("place", "count"), [(0, 1), (1, 1), (20, 1), (20, 3), (40, 1), (40, 3)])
def test_orders_dated_two_months_ahead(way, place, count, caplog):
    real = [sale(minute) for minute in range(0, 4000, 100)]
    strays = [sale(90_000 + minute, "odd") for minute in range(count)]
    assert way([*real[:place], *strays, *real[place:]], window="28d", every="1d", top=5) == {
        "tea": 40
    }
    assert "'odd90000'" in caplog.text


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("fast", [[100], [100, 101, 102], range(20, 115, 4)])
def test_a_till_an_hour_fast(way, fast, caplog):
    messages = [
        own
        for minute in range(120)
        for own in [sale(minute), *[sale(minute + 60, "odd")] * (minute in fast)]
    ]
    assert way(messages, window="1h", every="5m", top=5)["tea"] >= 45
    assert "'odd" in caplog.text
    assert "too late" not in caplog.text


def test_one_stores_clock_costs_the_others_nothing(caplog):
    messages = [
        sale(minute + 60 * (store == "x" and minute > 9), store, store=store)
        for minute in range(180)
        for store in "xy"
    ]
    reports = piped(messages, window="1h", every="10m", top=1, by="store")
    assert [report[3] for report in reports if report[0] == "y"][5:18] == [60] * 13
    assert "too late" not in caplog.text


def test_a_miner_shows_the_sales_after_a_lull_at_once():
    miner = ps.Miner(window="1h", top=1)
    for minute in range(30):
        miner.add({"tea": 1}, sale(minute)["time"])
    for count in range(1, 20):
        miner.add({"jam": 1}, sale(900 + count)["time"])
        assert miner.itemsets()[0] == (("jam",), count, count)
        assert len(miner.changes().entered) == (count == 1)


def test_a_run_that_counts_nothing_fails(tmp_path):
    options = {"window": "1h", "top": 1, "checkpoint": tmp_path / "state"}
    piped([sale(5000), sale(5001)], **options)
    for way in (piped, from_file, from_file):
        with pytest.raises(ps.InputError, match="none of this run's 2 baskets could be counted"):
            way([sale(1), sale(2)], **options)


def test_a_backfill_and_a_stream_in_other_zones(tmp_path):
    options = {"window": "1h", "every": 1, "top": 1, "checkpoint": tmp_path / "state"}
    from_file([{"time": "2024-03-04T10:00+09:00", "items": {"tea": 1}}], **options)
    assert piped([{"time": "2024-03-04T01:01Z", "items": {"tea": 1}}], **options)[-1][3] == 2
