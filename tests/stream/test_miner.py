from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import paystreak as ps
from tests.streams import as_baskets


def utilities(miner):
    return {"+".join(row.items): row.utility for row in miner.itemsets()}


def test_money_of_every_type_is_exact():
    miner = ps.Miner(top=10, max_size=1)
    miner.add({"float": 0.7, "text": "0.000001", "decimal": Decimal("2.50"), 7: np.int32(3)})
    miner.add([("float", 0.1), ("dust", 4.4e-16), ("7", 1), (7, np.float64(0.25))])
    assert utilities(miner) == {
        "7": Decimal("4.25"),
        "decimal": Decimal("2.5"),
        "float": Decimal("0.8"),
        "text": Decimal("0.000001"),
    }


@pytest.mark.parametrize(
    ("basket", "cause"),
    [
        ({"a": float("nan")}, "item 'a'"),
        ({"a": 1, "b": "two"}, "item 'b': 'two' is not a number"),
        ({"a": None}, "item 'a'"),
        ({"a": True}, "item 'a'"),
        ({None: 1}, "an item is text"),
        (["bread", 2.5], "give it as {item: value}"),
        ("bread", "give it as {item: value}"),
        (5, "give it as {item: value}"),
    ],
)
def test_a_bad_basket_is_named_and_changes_nothing(basket, cause):
    miner = ps.Miner(window=5, top=3)
    miner.add({"a": 2})
    with pytest.raises(ps.InputError, match="basket 2") as error:
        miner.add(basket)
    assert cause in str(error.value)
    assert (len(miner), utilities(miner)) == (1, {"a": 2})


def test_an_overflow_is_an_error_and_never_a_wrong_number():
    miner = ps.Miner(window=3, top=1)
    with pytest.raises(ps.LimitError, match="64-bit"):
        miner.add({"a": 10**19})
    for _ in range(2):
        miner.add({"a": 2 * 10**18})
    assert utilities(miner) == {"a": 4 * 10**18}
    with pytest.raises(ps.LimitError, match="64-bit"):
        miner.add({"a": 0.01})
    miner.add({"a": 2 * 10**18})
    with pytest.raises(ps.LimitError, match="64-bit"):
        miner.itemsets()
    miner.add({"b": 1})
    assert utilities(miner) == {"a": 4 * 10**18}


def test_weights_that_would_overflow_are_refused():
    with pytest.raises(ps.LimitError, match="6 decimal places"):
        ps.mine(as_baskets([{"a": 10**15}] * 2), window=2, weights=[0.666667, 0.333333], top=1)


def test_time_can_pass_with_no_sale():
    miner = ps.Miner(window=timedelta(days=2), top=5)
    miner.add({"a": 1}, "2024-03-01T10:00")
    miner.add({"b": 1}, date(2024, 3, 3))
    assert utilities(miner) == {"a": 1, "b": 1}
    miner.advance(datetime(2024, 3, 3, 10, tzinfo=timezone(timedelta(hours=9))))
    assert utilities(miner) == {"b": 1}
    miner.add({"c": 1}, "2024-02-01")
    assert (utilities(miner), miner.too_late) == ({"b": 1}, 1)


def test_a_stray_time_does_not_empty_the_window(caplog):
    miner = ps.Miner(window="7d", top=1)
    miner.add({"a": 1}, "2024-03-01")
    miner.add({"b": 9}, "2204-03-01", id="odd")
    assert utilities(miner) == {"a": 1}
    assert "its time, 2204-03-01 00:00:00, is ahead" in caplog.text
    for day in (2, 3, 4):
        miner.add({"a": 1}, f"2024-03-0{day}")
        assert utilities(miner) == {"a": day}
    assert "Set aside basket 'odd': its time, 2204" in caplog.text


@pytest.mark.parametrize("proof", ["another basket", "advance"])
def test_a_basket_far_ahead_counts_once_the_jump_proves_real(proof, tmp_path):
    miner = ps.Miner(window="7d", top=1)
    miner.add({"winter": 1}, "2024-01-01")
    miner.add({"summer": 2}, "2024-07-01")
    miner.save(tmp_path / "state")
    miner = ps.Miner.load(tmp_path / "state")
    if proof == "advance":
        miner.advance("2024-07-01")
    else:
        miner.add({"summer": 0}, "2024-07-02")
    assert utilities(miner) == {"summer": 2}


def test_a_window_by_duration_needs_times():
    with pytest.raises(ps.InputError, match="basket 1 has no time"):
        ps.Miner(window="1d", top=1).add({"a": 1})
    with pytest.raises(ps.InputError, match="`time`"):
        ps.Miner(window="1d", top=1).extend([{"a": 1}])


def test_an_answer_stays_true_as_the_stream_goes_on():
    miner = ps.Miner(window=1, top=1)
    miner.add({"first": 1}, id="A")
    early = miner.itemsets()
    for number in range(5000):
        miner.add({f"item {number}": 0.5})
    assert list(early) == [(("first",), 1, 1)]
    assert (list(early.window.baskets), early.window.baskets.ids.to_list()) == (
        [{"first": 1}],
        ["A"],
    )


def test_times_in_other_zones_are_converted_even_after_loading(tmp_path):
    miner = ps.Miner(window="1h", top=5, max_size=1)
    miner.add({"tokyo": 1}, "2024-03-01T21:00+09:00")
    miner.save(tmp_path / "state")
    miner = ps.Miner.load(tmp_path / "state")
    miner.add({"leeds": 1}, "2024-03-01T12:05Z")
    miner.add({"boston": 1}, datetime(2024, 3, 1, 7, 10, tzinfo=timezone(timedelta(hours=-5))))
    assert (utilities(miner), miner.too_late) == ({"tokyo": 1, "leeds": 1, "boston": 1}, 0)


def test_no_basket_is_lost_when_the_clocks_go_back():
    miner = ps.Miner(window="30m", top=1)
    for time in ("02:55+02:00", "02:00+01:00", "02:05+01:00"):
        miner.add({"a": 1}, f"2024-10-27T{time}")
    assert (utilities(miner), miner.too_late) == ({"a": 3}, 0)


@pytest.mark.parametrize("missing", [None, float("nan"), pd.NA, pd.NaT], ids=repr)
def test_a_missing_value_is_no_item(missing):
    with pytest.raises(ps.InputError, match="no id"):
        ps.Miner(top=1).add({missing: 5})
