import json
import shlex
from collections import Counter
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import paystreak as ps
from paystreak.model.baskets import MAX_BASKET
from paystreak.model.times import to_micros
from tests.orders.samples import noted, read_text
from tests.shared_data import shared

lines = st.tuples(
    st.sampled_from(["7", "007", "8", None]),
    st.sampled_from(["north", "south"]),
    st.sampled_from(["a", "b", "c", None]),
    st.sampled_from(["2024-01-01", "2024-01-02", "2024-01-03"]),
    st.none() | st.integers(-5, 5),
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(lines, max_size=12))
def test_grouping_matches_its_definition(rows):
    rows = [*rows, *[("9", "north", "a", "2024-01-02", 1)] * 2]  # Ids stand on every row.
    expected, earliest = {}, {}
    for order, store, item, date, value in (row for row in rows if None not in row):
        expected.setdefault((order, store), Counter())[item] += value
        earliest[order, store] = min(date, earliest.get((order, store), date))
    order = sorted(expected, key=earliest.get)
    frame = pl.DataFrame(rows, ["order", "store", "item", "date", "value"], orient="row")
    baskets = ps.read(frame, basket="order", item="item", by="store", skip_invalid=True)
    assert list(zip(baskets.ids, baskets.keys, strict=True)) == order
    assert list(baskets) == [dict(expected[key]) for key in order]
    assert baskets.times.tolist() == [to_micros(earliest[key]) for key in order]
    skipped = sum(None in row for row in rows)
    assert noted(baskets, f"Skipped {skipped} invalid row") == (skipped > 0)


def test_reused_receipt_numbers():
    text = "receipt,date,item\n1,2024-01-01,a\n1,2024-01-02,b\n"
    with pytest.raises(
        ps.OptionError, match=r"`basket=\['receipt', 'date'\]` or `basket='receipt'`"
    ):
        read_text(text)
    assert noted(read_text(text, basket="receipt"), "--basket receipt --basket date")
    assert list(read_text(text, basket=["receipt", "date"])) == [{"a": 1}, {"b": 1}]


def test_a_key_is_never_null():
    baskets = read_text("order,store,item\n1,north,a\n1,,b\n2,,a\n", by="store")
    assert baskets.keys.to_list() == ["north", "(blank)"]


def test_no_money():
    baskets = read_text("order,item,qty\n1,a,0.5\n")
    assert list(baskets) == [{"a": 0.5}]
    assert noted(baskets, "Mining by quantity")
    assert noted(read_text("order,item\n1,a\n"), "Mining by lines")


def test_an_item_may_be_called_total_or_na():
    assert list(read_text("order,item,value\n1,NA,1\n2,Total,2\n")) == [{"NA": 1}, {"Total": 2}]


def test_a_total_under_each_order_is_no_sale():
    baskets = read_text("order,item,value\n1,a,2\n1,b,3\n1,Total,5\n2,a,1\n2,Subtotal,1\n3,a,4\n")
    assert list(baskets) == [{"a": 2, "b": 3}, {"a": 1}, {"a": 4}]
    assert noted(baskets, "Left out 2 lines as totals")


def test_options_for_reading_are_not_ignored_on_baskets():
    with pytest.raises(ps.OptionError, match="`value` is for tables"):
        ps.mine(ps.read([{"a": 1}]), value="Qty")


def test_an_item_gets_its_usual_label():
    baskets = read_text("order,sku,description\n1,A,damaged\n2,A,Mug\n3,A,Mug\n4,B,\n5,b,\n")
    assert baskets.labels == {"A": "Mug"}
    assert noted(baskets, "'B' and 'b'")


def test_a_profit_table(tmp_path):
    orders, table = "order,item,qty\n1,a,2\n1,b,3\n", tmp_path / "profits.csv"
    table.write_text("item,profit\na,1.5\nb,-2\n")
    for profits in (table, {"a": 1.5, "b": -2}, pl.read_csv(table)):
        assert list(read_text(orders, profits=profits)) == [{"a": 3, "b": -6}]
    with pytest.raises(ps.InputError, match=r"row 4, column 'item': 'c' is not in .*profits\.csv"):
        read_text(orders + "2,c,1\n", profits=table)
    for row, message in (("a,2", "row 4: 'a' has another"), ("c,lots", "'lots' is not a number")):
        table.write_text(f"item,profit\na,1.5\nb,-2\n{row}\n")
        with pytest.raises(ps.InputError, match=message):
            read_text(orders, profits=table)


def test_a_product_table():
    orders = "order,sku,value\n1,1,1\n1,2,2\n1,3,4\n"
    products = pl.DataFrame({"aisle": ["Tea", "Tea"], "sku": [1, 2], "name": ["Green", "Black"]})
    baskets = read_text(orders, products=products, category="aisle")
    assert list(baskets) == [{"Tea": 3, "(no category)": 4}]
    assert noted(baskets, "1 item with no 'aisle'")
    assert read_text(orders, products=products, label="name").labels == {"1": "Green", "2": "Black"}
    with pytest.raises(ps.InputError, match="none of the ids"):
        read_text("order,sku\n1,9\n", products=products, category="aisle")


def test_a_basket_has_a_limit():
    frame = pl.DataFrame({"order": "big", "item": range(MAX_BASKET + 1)})
    assert len(ps.read(frame[1:])) == 1
    with pytest.raises(ps.LimitError, match="basket 'big'"):
        ps.read(frame)


def test_mappings():
    baskets = ps.read(iter([{"a": 0.1, 7: "2"}, {}, [("a", 1), ("a", Decimal("0.25"))]]))
    assert list(baskets) == [{"a": Decimal("0.1"), "7": 2}, {}, {"a": 1.25}]
    with pytest.raises(ps.InputError, match=r"basket 2, .* 'x' is not a number"):
        ps.read([{}, {"a": "x"}])
    with pytest.raises(ps.OptionError, match="`item` is for tables"):
        ps.read([{}], item="a")


@pytest.mark.parametrize("index", [0, 2, 3])
def test_real_orders(index):
    case = json.loads(shared("data/order_answers.jsonl").read_text().splitlines()[index])
    words = shlex.split(case["options"])
    flags = {flag[2:]: word for flag, word in zip(words[::2], words[1::2], strict=True)}
    named = {"item": flags["item"], "value": "Profit"} if "superstore" in case["file"] else {}
    baskets = ps.read(shared(f"data/{case['file']}"), returns="apart", **named)
    bounds = [
        to_micros(flags.get("from", "1900-01-01")),
        to_micros(flags.get("until", "2100-01-01")),
    ]
    window = baskets[slice(*baskets.times.searchsorted(bounds))]
    assert len(window) == case["baskets"]
    best = case["itemsets"][0]
    holders = [basket for basket in window if all(item in basket for item in best["items"])]
    assert sum(b[item] for b in holders for item in best["items"]) == Decimal(best["utility"])


def test_superstore_keeps_its_accents():
    baskets = ps.read(shared("data/orders/superstore.csv"), value="Sales")
    assert any("“" in label for label in baskets.labels.values())


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_files_joined_end_to_end(mark):
    baskets = read_text(f"order,item\n1,a\n1,item\n{mark}order,item\n2,b\n")
    assert list(baskets) == [{"a": 1, "item": 1}, {"b": 1}]


@pytest.mark.parametrize(("two", "zero"), [(" $2.00 ", " $-   "), ("2 €", " -   € ")])
def test_the_accounting_format_for_zero(two, zero):
    assert list(read_text(f"order,item,value\n1,a,{two}\n1,b,{zero}\n")) == [{"a": 2, "b": 0}]


def test_a_key_named_after_the_reading_is_refused():
    baskets = read_text("order,item,store\n1,a,north\n")
    with pytest.raises(ps.OptionError, match="read without `by`"):
        ps.mine(baskets, top=1, by="store")


def test_columns_of_the_order_and_product_tables():
    lines = "order,sku,qty\n1,m1,2\n1,m2,1\n2,m1,1\n3,m2,1\n"
    products = pl.DataFrame(
        {"sku": ["m1", "m2"], "kind": "Milk", "size": ["1 l", "2 l"], "price": [1, 3]}
    )
    orders = pl.DataFrame(
        {
            "id": [3, 2, 1],
            "date": ["2024-03-14", "2024-03-15", "2024-03-16"],
            "customer": ["x", "y", "z"],
            "status": ["paid", "cancelled", "paid"],
            "discount amount": [0, 0, 1],
            "shop": ["N", "N", "S"],
        }
    )
    baskets = read_text(lines, products=products, orders=orders, label=["kind", "size"], by="shop")
    assert list(baskets) == [{"m2": 3}, {"m1": Decimal("1.6"), "m2": Decimal("2.4")}]
    assert (baskets.customers.to_list(), baskets.keys.to_list()) == (["x", "z"], ["N", "S"])
    assert baskets.labels == {"m1": "Milk, 1 l", "m2": "Milk, 2 l"}
    with pytest.raises(ps.InputError, match="row 6, column 'order': '4' is not in the `orders`"):
        read_text(lines + "4,m1,1\n", orders=orders.drop("discount amount"))
    with pytest.raises(ps.InputError, match="`products` table, row 2, column 'price': 'x' is not"):
        read_text(lines, products=products.with_columns(price=pl.Series(["1", "x"])))


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ("item = 'jam'", "1"),
        ("STORE = 7", "12"),
        ("store = '7' AND value > 2.5", "1"),
        ("date >= '2024-03-15'", "23"),
        ("item LIKE 't%' AND store IN (8, 9)", "3"),
        ("aisle = 'Baked'", "2"),
    ],
)
def test_where_keeps_whole_baskets(where, ids):
    text = (
        "order;date;store;item;value\n1;14.03.2024;7;tea;3,5\n1;14.03.2024;7;jam;2\n"
        "2;15.03.2024;7;bun;1\n2;15.03.2024;7;tea;1\n3;02.04.2024;8;tea;4\n"
    )
    aisles = (
        {"products": pl.DataFrame({"item": ["bun"], "aisle": ["Baked"]})}
        if "aisle" in where
        else {}
    )
    everything = read_text(text)
    assert list(read_text(text, where=where, **aisles)) == [
        everything.basket(int(id) - 1) for id in ids
    ]


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("item = tea", "no column 'tea'.*single quotes"),
        ("item ==== 1", "cannot be used"),
        ("item", "not a condition"),
    ],
)
def test_a_bad_where_is_explained(where, cause):
    with pytest.raises(ps.OptionError, match=cause):
        read_text("order,item\n1,tea\n", where=where)


def test_the_account(caplog):
    text = (
        "order,date,item,qty,price,line discount,status,currency\n"
        "1,2024-03-14,tea,2,3.50,1,paid,EUR\n1,2024-03-14,jam,1,2,,paid,EUR\n"
        "2,2024-03-15,tea,1,3.50,,void,EUR\n3,2024-03-16,tea,1,3.50,,paid,EUR\n3,2024-03-16,,1,1,,,\n"
    )
    assert read_text(text, skip_invalid=True).notes[0] == (
        "Read 5 rows: 2 baskets of 2 items, 2024-03-14 to 2024-03-16, sales of 11.50 EUR. "
        "Left out 1 line as cancelled or refunded, worth 3.50. Took off 1 of discounts."
    )
    assert [record.levelname for record in caplog.records] == ["WARNING"]
    assert "Skipped 1 invalid row" in caplog.text


def test_an_empty_answer_has_its_real_cause(caplog):
    assert not ps.mine([{"tea": 1}, {"jam": 2}] * 9)
    assert "no basket has 2 different items" in caplog.text
    assert "min_count" not in caplog.text
