"""Orders count once and at their own worth, in every form that a message or a night may take."""

import io

import pytest

import paystreak as ps
from tests.feeds import from_file, piped

ALL = {"window": "28d", "every": "1d", "min_utility": 0.01, "max_size": 1}
TIME = "2024-01-01T10:00"


def last(reports):
    return {items[0]: utility for items, utility, _ in reports[-1][5]}


def order(id, price, **more):
    return {"id": id, "time": TIME, "items": [{"sku": "tea", "quantity": 2, "price": price}]} | more


@pytest.mark.parametrize("source", [piped, from_file])
@pytest.mark.parametrize(
    ("messages", "tea"),
    [
        ([order(1, 3), order(1, 3)], 6),
        ([order(1, 30), order(2, 1), order(1, 3)], 8),
        ([order(1, 3, status="paid"), order(2, 1), order(1, 3, status="cancelled")], 2),
        ([order(1, 3, order_discount=1)], 5),
    ],
)
def test_an_order_with_a_list_of_lines_counts_once(source, messages, tea):
    assert last(source(messages, **ALL)) == {"tea": tea}


@pytest.mark.parametrize("source", [piped, from_file])
@pytest.mark.parametrize(
    "mark",
    [
        {"order_status": "cancelled"},
        {"financial_status": "refunded"},
        {"cancelled": True},
        {"cancelled_at": TIME},
    ],
)
def test_any_usual_field_may_cancel_a_basket(source, mark):
    baskets = [{"id": id, "time": TIME, "items": {id: 1}, "cancelled": None} for id in "abc"]
    assert last(source([*baskets, baskets[0] | mark, {"id": "b"} | mark], **ALL)) == {"c": 1}


def test_the_field_that_cancels_may_be_named():
    baskets = [{"id": id, "time": TIME, "items": {id: 1}, "gone": id == "a"} for id in "ab"]
    assert last(piped(baskets, cancelled="gone", **ALL)) == {"b": 1}


@pytest.mark.parametrize("source", [piped, from_file])
def test_messages_in_two_currencies_must_be_parted(source):
    baskets = [{"time": TIME, "items": {"tea": 4}, "currency": code} for code in ("USD", "JPY")]
    with pytest.raises(ps.InputError, match="line 2: its currency is 'JPY' among 'USD'"):
        source(baskets, **ALL)
    assert {report[0] for report in source(baskets, by="currency", **ALL)} == {"USD", "JPY"}


def test_a_change_that_moves_a_line_to_another_order_is_refused():
    line = {"id": 2, "order_id": 1, "sku": "cake", "quantity": 1, "price": 4, "time": TIME}
    moved = {"op": "u", "before": line, "after": line | {"order_id": 2}}
    with pytest.raises(ps.InputError, match="changes a row's 'order_id'"):
        piped([{"op": "c", "before": None, "after": line}, moved], **ALL)


def night(tmp_path, *rows):
    text = io.StringIO("\n".join(["order_id,date,item,quantity,price", *rows]))
    *_, report = ps.watch(text, checkpoint=tmp_path / "state", **ALL)
    return {row.items[0]: row.utility for row in report.itemsets}


@pytest.mark.parametrize("day", ["2024-01-01", "2024-01-02"])
def test_a_refund_under_the_id_of_an_earlier_night_s_sale_comes_off_it_once(tmp_path, day):
    night(tmp_path, "1,2024-01-01,tea,2,3", "1,2024-01-01,cake,1,4")
    refund, expected = f"1,{day},tea,-1,3", {"tea": 3, "cake": 4}
    assert night(tmp_path, refund, "3,2024-01-02,jam,1,1") == expected | {"jam": 1}
    assert night(tmp_path, refund, "4,2024-01-03,jam,1,1") == expected | {"jam": 2}


def test_nights_in_two_currencies_are_refused(tmp_path):
    night(tmp_path, "1,2024-01-01,tea,1,$3")
    with pytest.raises(ps.OptionError, match=r"currency is '\$'.* is 'EUR'"):
        night(tmp_path, "2,2024-01-02,tea,1,€3")


def test_a_miner_does_not_add_sales_to_profits():
    miner, lines = ps.Miner(top=1), [{"order": 1, "item": "tea", "sales": 3, "profit": 1}]
    miner.extend(lines, value="sales")
    with pytest.raises(ps.OptionError, match="cannot be added"):
        miner.extend(lines, value="profit")


@pytest.mark.parametrize("before", [1, 2, 3, 4])
def test_a_fast_till_among_the_first_baskets_loses_no_sale(before):
    teas = [{"time": f"2024-01-01T10:{2 * n:02}", "items": {"tea": 1}} for n in range(20)]
    teas.insert(before, {"time": "2024-01-01T11:04", "items": {"jam": 1}})
    assert last(piped(teas, window="1h", top=1)[:1]) == {"tea": 20}


def test_a_correction_by_extend_hides_no_early_basket():
    miner = ps.Miner(window="8h", min_utility=0.01)
    miner.add({"tea": 3}, TIME, id=1)
    miner.add({"jam": 4}, "2024-01-01T10:30", id=2)
    miner.extend([{"id": 1, "time": TIME, "items": {"tea": 5}}])
    assert [(row.items, row.utility) for row in miner.itemsets()] == [(("tea",), 5), (("jam",), 4)]


def test_a_checkpoint_keeps_to_its_condition_on_baskets(tmp_path):
    lines = [
        {"order": n, "date": "2024-01-01", "item": "tea", "store": "ab"[n % 2]} for n in (1, 2)
    ]
    options = ALL | {"checkpoint": tmp_path / "state", "item": "item"}
    assert len(list(ps.watch(lines, where="store = 'a'", **options))) == 1
    with pytest.raises(ps.OptionError, match="the window's where is"):
        list(ps.watch(lines, where="store = 'b'", **options))
