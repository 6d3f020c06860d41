import subprocess
import sys
from decimal import Decimal

import polars as pl
import pytest

import paystreak as ps
from paystreak.cli.respelling import with_flags
from tests.orders.samples import noted, read_text, times

SHOPIFY = """\
Name,Email,Paid at,Subtotal,Total,Created at,Lineitem quantity,Lineitem name,Lineitem price,\
Lineitem sku,Id,Receipt Number
#1002,b@example.com,,8.00,9.60,2024-03-02 10:00:00 -0500,2,Tea,4.00,,52,
#1001,a@example.com,,9.50,11.40,2024-03-01 09:00:00 -0500,1,Tea,4.00,,51,
#1001,,,,,,1,Mug,5.50,M1,,
"""
SQUARE = """\
Date,Time,Time Zone,Category,Item,Qty,SKU,Gross Sales,Net Sales,Transaction ID,Payment ID
03/14/2024,17:05:09,Eastern Time,Drinks,Latte,2.0,,$9.00,$8.10 ,T1,P1
03/14/2024,17:05:09,Eastern Time,Food,Scone,1.0,,-$3.00,-$3.00,T1,P1
"""


def chosen_from(header, **options):
    return with_flags(ps.read(pl.DataFrame(schema=header), **options).account.columns)


def test_a_shopify_export():
    baskets = read_text(SHOPIFY)
    assert list(baskets) == [{"Tea": 4, "Mug": Decimal("5.5")}, {"Tea": 8}]
    assert times(baskets) == ["2024-03-01 09:00:00", "2024-03-02 10:00:00"]
    assert baskets.customers.to_list() == ["a@example.com", "b@example.com"]


def test_a_square_export():
    baskets = read_text(SQUARE)
    assert list(baskets) == [{"Latte": Decimal("8.1"), "Scone": -3}]
    assert times(baskets) == ["2024-03-14 17:05:09"]
    assert noted(baskets, "--value 'Net Sales'")


@pytest.mark.parametrize(
    ("header", "options", "chosen"),
    [
        ("qty,total,price", {}, "--quantity qty --price price"),
        ("qty,total", {}, "--value total"),
        ("qty,price,Sales (USD)", {}, "--value 'Sales (USD)'"),
        ("qty,price,sales", {"price": "PRICE"}, "--quantity qty --price price"),
        ("qty,price", {"price": "none"}, "--quantity qty"),
        ("description,date", {"time": "none"}, "--label description"),
        ("description,date,time", {"label": "none"}, "--time date --time time"),
    ],
)
def test_choices(header, options, chosen):
    assert (
        chosen_from(["order", "sku", *header.split(",")], **options)
        == f"--basket order --item sku {chosen}"
    )


def test_a_category_is_not_labelled_with_a_product():
    assert "--label" not in chosen_from(["order", "category", "product name"], item="category")


@pytest.mark.parametrize(
    ("header", "options", "message"),
    [
        ("order,item,Sales,Profit", {}, "`value='Sales'` or `value='Profit'`"),
        ("order,item,qty,price,profit", {}, "`value='profit'` or `price='price'`"),
        ("order,item,Quantity", {"quantity": "Quantty"}, "Did you mean 'Quantity'"),
        ("foo,item", {}, "Give `basket`. Its columns are 'foo', 'item'"),
        ("order,item,cost", {"cost": "cost"}, "give `price`"),
        ("order,item", {"value": "a", "price": "b"}, "give one"),
        ("order,item", {"category": "a"}, "no column 'a' for `category`"),
        ("order,item", {"date_order": "first"}, "dmy, mdy, ymd"),
        ("order,item", {"baskett": "order"}, "did you mean `basket`"),
        ("order,item", {"min_support": 0.1}, "no option `min_support` here; give `min_count`"),
    ],
)
def test_questions_for_the_user(header, options, message):
    with pytest.raises(ps.OptionError, match=message):
        read_text(header, **options)


def test_options_load_no_heavy_library():
    code = "import sys, paystreak.orders.options; assert not {'numpy', 'polars'} & {*sys.modules}"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    "text",
    [
        "Order,Item,Total,Margin %\n1,Tea,5,30\n",
        "Order,Item,Qty,Price,Margin (%)\n1,Tea,2,2.50,30\n",
        "Order,Item,Qty Sold,Product Price\n1,Tea,2,2.50\n",
        "amazon-order-id,sku,quantity,item-price\n1,Tea,2,5.00\n",
        "Sale Date,Item Name,Quantity,Price,Listing ID,Order ID,SKU\n03/14/24,Tea,2,2.5,7,1,\n",
    ],
)
def test_the_money_is_found_among_lookalikes(text):
    assert list(read_text(text)) == [{"Tea": 5}]


@pytest.mark.parametrize(
    ("header", "rows", "options"),
    [
        ("Item,Total", "1,a,5 1,b,5 2,a,9 2,c,9 3,a,2 4,b,4 4,c,4", {"value": "Total"}),
        ("Item #,Total", "1,1,5 1,2,3 2,1,9 2,2,1 3,1,2 4,1,4 4,2,6", {"item": "Item #"}),
    ],
)
def test_an_order_total_or_a_line_number_is_used_only_when_named(header, rows, options):
    text = "\n".join([f"Order,{header}", *rows.split()])
    with pytest.raises(ps.OptionError, match=f"Give `{next(iter(options))}"):
        read_text(text)
    assert len(read_text(text, **options)) == 4
