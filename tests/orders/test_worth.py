"""A line is worth what the shop kept for it."""

from collections import Counter
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import paystreak as ps
from tests.orders.samples import noted, read_text

SHOPIFY = (
    "Name,Financial Status,Subtotal,Shipping,Taxes,Total,Discount Amount,Refunded Amount,"
    "Lineitem quantity,Lineitem name,Lineitem price,Lineitem discount"
)
WOO = (
    "Order Number,Order Shipping Amount,Order Refund Amount,Order Total Amount,"
    "Order Total Tax Amount,SKU,Item Name,Quantity (- Refund),Item Cost"
)
AMAZON = "amazon-order-id,sku,quantity,currency,item-price,item-tax"


def read(header, rows, **options):
    baskets = read_text("\n".join([header, *rows.split()]), **options)
    return [{item: float(value) for item, value in basket.items()} for basket in baskets]


@pytest.mark.parametrize(
    ("columns", "rows", "kept"),
    [
        ("qty,price,discount %", "1,a,2,10,25 1,b,1,8,", [15, 8]),
        ("qty,price,discount", "1,a,2,10,25% 1,b,1,8,0%", [15, 8]),
        ("qty,price,discount rate", "1,a,2,10,0.25 1,b,1,8,-", [15, 8]),
        ("qty,price,discount amount", "1,a,2,10,-5 1,b,1,8,0", [15, 8]),
        ("qty,price,discount", "1,a,2,10,$5 1,b,1,8,$0", [15, 8]),
        ("qty,price,discount", "1,a,2,10,0 1,b,1,8,0", [20, 8]),
        ("qty,price,order discount", "1,a,2,10,7 1,b,1,8,7", [15, 6]),
        ("qty,price,order discount", "1,a,2,10,7 1,b,1,8,", [15, 6]),
        ("qty,price,discount,total", "1,a,2,10,0.25,15 1,b,1,8,0,8", [15, 8]),
        ("qty,price,discount,tax,total", "1,a,2,10,5,3,18 1,b,1,8,0,1.6,9.6", [15, 8]),
        ("qty,price,discount,sales", "1,a,2,10,5,15 1,b,1,8,0,8", [15, 8]),
        ("qty,discount,sales", "1,a,2,0.25,15 1,b,1,0,8", [15, 8]),
        ("gross sales,discounts", "1,a,20,-5 1,b,8,0", [15, 8]),
        ("qty,price,tax,sales", "1,a,2,10,1,21 1,b,1,8,0.4,8.4", [20, 8]),
        ("qty,price,tax,total", "1,a,2,10,1,20 1,b,1,8,0.4,8", [20, 8]),
        ("qty,price,total", "1,a,2,20,20 1,b,1,8,8", [20, 8]),
        ("sales,refunded", "1,a,20,5.00 1,b,8,0", [15, 8]),
        ("sales,refund amount", "1,a,20,20 1,b,8,", [None, 8]),
        ("net sales,refund amount", "1,a,15,5 1,b,8,", [15, 8]),
        ("sales,refunded", "1,a,20,yes 1,b,8,no", [None, 8]),
        ("sales,cancelled at", "1,a,20,2024-03-14 1,b,8,", [None, 8]),
        ("sales,Statut", "1,a,20,Annulée 1,b,8,Livrée", [None, 8]),
        ("sales,status", "1,a,20,paid 1,b,8, 2,a,5,FAILED 2,b,5,", [20, 8]),
        ("sales,status", "1,a,20, 1,b,8,void", [20, None]),
        ("sales,status", "1,a,20,cancellation_requested 1,b,8,uncancelled", [20, 8]),
    ],
)
def test_what_a_line_is_worth(columns, rows, kept):
    expected = {item: worth for item, worth in zip("ab", kept, strict=True) if worth}
    assert read(f"order,item,{columns}", rows) == [expected]


@pytest.mark.parametrize(
    ("columns", "rows", "remedy", "kept"),
    [
        ("qty,price,discount", "1,a,2,10,5 1,b,1,8,0", {"discount": "discount"}, [15, 8]),
        ("qty,price,discount,total", "1,a,2,10,5,20 1,b,1,8,0,8", {"discount": "none"}, [20, 8]),
        ("qty,price,discounts", "1,a,2,10,7 1,b,1,8,7", {"order_discount": "discounts"}, [15, 6]),
        ("qty,price,total", "1,a,2,10,15 1,b,1,8,8", {"value": "total"}, [15, 8]),
        ("total,vat", "1,a,24,4 1,b,12,2", {"tax": "vat"}, [20, 10]),
        ("qty,paid_gbp", "1,a,2,20 1,b,1,8", {"value": "paid_gbp"}, [20, 8]),
        ("sales,currency", "1,a,2,EUR 1,b,1,SEK", {"by": "currency"}, None),
    ],
)
def test_what_is_left_open_is_asked(columns, rows, remedy, kept):
    with pytest.raises(ps.OptionError) as question:
        read(f"order,item,{columns}", rows)
    assert remedy in question.value.choices
    expected = [dict(zip("ab", kept, strict=True))] if kept else [{"a": 2}, {"b": 1}]
    assert read(f"order,item,{columns}", rows, **remedy) == expected


@pytest.mark.parametrize(
    ("header", "rows", "kept"),
    [
        (SHOPIFY, "#1,paid,28,5,0,33,5,0,2,a,10,0 #1,,,,,,,,1,b,8,0", {"a": 20, "b": 8}),
        (
            SHOPIFY,
            "#1,paid,21,0,0,24,7,0,2,a,10,0 #1,,,,,,,,1,b,8,0 #1,,,,,,,,1,Tip,3,0",
            {"a": 15, "b": 6},
        ),
        (
            SHOPIFY,
            "#1,partially_refunded,28,0,2.8,30.8,0,7.7,2,a,10,0 #1,,,,,,,,1,b,8,0",
            {"a": 15, "b": 6},
        ),
        (SHOPIFY, "#1,paid,36,0,6,36,0,0,2,a,12,0 #1,,,,,,,,1,b,12,0", {"a": 20, "b": 10}),
        (WOO, "1,5,10,33,0,A,a,1,10 1,5,10,33,0,,b,1,8", {"A": 10, "b": 8}),
        (WOO, "1,0,8,28,0,A,a,2,10 1,0,8,28,0,B,b,0,8", {"A": 20}),
        (WOO, "1,0,7,28,0,A,a,2,10 1,0,7,28,0,B,b,1,8", {"A": 15, "B": 6}),
        (AMAZON, "1,a,2,GBP,23.99,4.00 1,b,1,GBP,,", {"a": 19.99}),
        (AMAZON, "1,a,2,USD,24.00,4.00", {"a": 24}),
    ],
    ids=[
        *("free shipping", "a tip", "a refund with its tax", "tax inside the prices"),
        *("a refunded unit", "a refunded line", "a refund of money", "VAT", "sales tax"),
    ],
)
def test_exports(header, rows, kept):
    assert read(header, rows) == [kept]


def test_each_deduction_can_be_declined():
    rows = "#1,refunded,21,0,0,21,7,21,2,a,10,0 #1,,,,,,,,1,b,8,0"
    declined = dict.fromkeys(["cancelled", "discount", "order_discount", "order_refund"], "none")
    assert read(SHOPIFY, rows) == []
    assert read(SHOPIFY, rows, **declined) == [{"a": 20, "b": 8}]


def test_a_rate_comes_off_the_price_and_not_the_margin():
    options = {"cost": "cost", "discount_rate": "off"}
    assert read("order,item,qty,price,cost,off", "1,a,2,10,4,0.5", **options) == [{"a": 2}]


def test_a_refund_in_a_row_of_its_own_still_comes_off():
    rows = "1,x,a,3,5,paid 2,x,a,-1,5,refunded"
    assert read("order,customer,item,qty,price,status", rows) == [{"a": 10}]


def test_a_part_refund_of_unknown_size_is_named():
    assert noted(read_text("order,item,sales,status\n1,a,5,Partially refunded\n"), "--refund")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(1, 10**12)), min_size=1),
    st.integers(1, 10**5),
)
def test_an_orders_discount_adds_up_exactly(lines, cents):
    rows = [
        (order, item, Decimal(worth) / 100, Decimal(cents) / 100)
        for item, (order, worth) in enumerate(lines)
    ]
    text = "order,item,value,off\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)
    baskets = read_text(text, order_discount="off")
    for order, basket in zip(baskets.ids, baskets, strict=True):
        gross = {str(item): worth for own, item, worth, _ in rows if str(own) == order}
        total, off = sum(gross.values()), rows[0][3]
        assert sum(basket.values()) == total - off
        assert all(
            abs(gross[i] - off * gross[i] / total - basket[i]) < Decimal("0.01") for i in gross
        )


def matched_by_definition(orders):
    """Each basket is a Counter of quantities, at a price of 1."""
    baskets = []
    for customer, lines in orders:
        own, is_credit = Counter(), all(quantity < 0 for _, quantity in lines)
        for item, quantity in lines:
            sales = [b for c, b, sold, _ in baskets if c == customer and item in sold]
            is_moved = is_credit and customer is not None and sales
            (sales[-1] if is_moved else own)[item] += quantity
            for _, basket, _, reached in baskets:
                if is_moved and basket is sales[-1]:
                    reached.add(item)
        baskets.append((customer, own, {item for item, quantity in lines if quantity > 0}, set()))
    left = (
        {i: q for i, q in own.items() if q or i not in reached} for _, own, _, reached in baskets
    )
    return list(filter(None, left))


LINES = st.lists(
    st.tuples(st.sampled_from("abc"), st.sampled_from([-2, -1, 1, 2])), min_size=1, max_size=3
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["x", "y", None]), LINES), min_size=1, max_size=8))
def test_returns_match_their_definition(orders):
    rows = [(n, who, *line, 1) for n, (who, lines) in enumerate(orders) for line in lines]
    frame = pl.DataFrame(rows, ["order", "customer", "item", "qty", "unit price"], orient="row")
    assert list(ps.read(frame, item="item")) == matched_by_definition(orders)
    assert len(ps.read(frame, item="item", returns="apart")) == len(orders)


def test_a_return_stays_within_its_key_and_reaches_past_where():
    header = "order,customer,store,item,qty,price"
    rows = "1,x,N,a,3,1 1,x,N,b,1,1 2,x,S,a,5,1 3,x,N,a,-1,1"
    assert read(header, rows, by="store") == [{"a": 2, "b": 1}, {"a": 5}]
    assert read(header, rows.replace(",S,a", ",S,c"), where="item = 'b'") == [{"a": 2, "b": 1}]


def test_losses_sets_returns_apart():
    orders = read_text("order,item,qty,profit\n1,mug,1,-2\n1,tea,1,5\n2,vase,-1,-9\n3,vase,1,4\n")
    found = ps.losses(orders)
    assert [(row.item, row.loss) for row in found] == [("mug", -2)]
    assert [(row.item, row.loss) for row in found.returns] == [("vase", -5)]
    assert str(found).index("mug") < str(found).index("returns") < str(found).index("vase")
