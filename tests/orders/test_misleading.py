"""Files that look like one thing and are another. A plain reading would give a wrong total."""

import io
import json

import pytest

import paystreak as ps
from tests.orders.samples import noted, read_text

PLAIN = "order_id,item,quantity,price"
DATED = "order_id,date,customer,item,quantity,price"
SHOPIFY = (
    "Name,Financial Status,Subtotal,Shipping,Taxes,Total,Discount Amount,Lineitem quantity,"
    "Lineitem name,Lineitem price"
)


def read(*rows, **options):
    return read_text("\n".join(rows), **options)


def files(*texts):
    return [io.BytesIO(text.encode()) for text in texts]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([DATED, "1,2024-01-01,a,tea,2,3", "C3,2024-01-03,a,tea,-1,-3"], [{"tea": 3}]),
        (["order,customer,item,qty,sales", "1,a,tea,2,6", "C3,a,tea,-1,3"], [{"tea": 3}]),
        (
            [PLAIN, "1,tea,1,3", "1,coupon,1,-1", "2,coupon,-1,-1"],
            [{"tea": 3, "coupon": -1}, {"coupon": 1}],
        ),
        (
            [f"{PLAIN},status", "1,tea,2,3,paid", "1,tea,-1,3,refunded", "3,tea,1,3,cancelled"],
            [{"tea": 3}],
        ),
        ([f"{PLAIN},status", "1,tea,2,3,paid", "C1,tea,-1,3,void"], [{"tea": 6}]),
        ([f"{PLAIN},Discount %", "1,tea,1,100,1", "2,jam,1,100,0"], [{"tea": 99}, {"jam": 100}]),
        ([f"{PLAIN},Coupon Amount", "1,tea,1,9,2", "2,jam,1,5,0"], [{"tea": 7}, {"jam": 5}]),
        ([SHOPIFY, "#1,paid,12,5,2,12,5,1,tea,12"], [{"tea": 10}]),
        ([SHOPIFY, "#1,paid,12,0,2,17,0,1,tea,12", "#1,,,,,,,1,Tip,5"], [{"tea": 10}]),
        ([SHOPIFY, "#1,paid,12,5,2,14,5,1,tea,12"], [{"tea": 12}]),
        (
            ["No Transaksi,Nama Barang,Harga,Jumlah", "1,teh,5000,10000", "1,kue,7000,7000"],
            [{"teh": 10000, "kue": 7000}],
        ),
        (["No Transaksi,Nama Barang,Harga,Jumlah", "1,teh,Rp 5000,2"], [{"teh": 10000}]),
        (["Commande;Produit;Quantité;Prix unitaire HT", "1;thé;2;3,5"], [{"thé": 7}]),
        (
            [
                f"{PLAIN},Cancelled at",
                *("1,tea,1,3,2024-01-01", "1,cake,1,4,", "2,tea,1,3,"),
                *("3,jam,1,3,2024-01-02", "3,cake,1,4,"),
            ],
            [{"tea": 3}],
        ),
        ([f"{PLAIN},Status", "1,tea,1,3,cancelled", "1,cake,1,4,", "2,tea,1,3,"], [{"tea": 3}]),
        ([f"{PLAIN},Void", "1,tea,1,3,x", "1,cake,1,4,"], [{"cake": 4}]),
        ([f"{PLAIN},Returned", "1,tea,3,10,1", "2,cake,5,30,2"], [{"tea": 20}, {"cake": 90}]),
        ([f"{PLAIN},Returned Quantity", "1,tea,1,10,1", "1,cake,5,30,"], [{"cake": 150}]),
        (
            ["T1,milk,bread", "T2,milk", "T3,bread"],
            [{"milk": 1, "bread": 1}, {"milk": 1}, {"bread": 1}],
        ),
        (
            [
                DATED,
                *("C3,2024-01-03,a,tea,-1,3", "2,2024-01-03,a,tea,1,3", "2,2024-01-03,a,jam,1,1"),
                *("1,2024-01-01,a,tea,1,3", "1,2024-01-01,a,cake,1,4"),
            ],
            [{"tea": 3, "cake": 4}, {"jam": 1}],
        ),
    ],
)
def test_a_line_is_worth_what_the_shop_kept(rows, expected):
    options = {"layout": "baskets"} if rows[0].startswith("T1") else {}
    assert list(read(*rows, **options)) == expected


@pytest.mark.parametrize(
    "status",
    ["Customer Cancelled", "auto-cancelled", "Refunded in full", "Rechazado", "Devolución"],
)
def test_a_status_may_have_its_word_anywhere(status):
    assert list(read(f"{PLAIN},status", f"1,tea,1,3,{status}", "2,jam,1,1,paid")) == [{"jam": 1}]


@pytest.mark.parametrize("status", ["Refund denied", "not cancelled", "non-refundable", "Disputed"])
def test_a_sale_that_stands_counts_and_an_unknown_status_is_named(status):
    baskets = read(f"{PLAIN},status", f"1,tea,1,3,{status}")
    assert (list(baskets), noted(baskets, status)) == ([{"tea": 3}], status == "Disputed")


def test_money_among_shares_is_refused():
    with pytest.raises(ps.InputError, match=r"row 3.*'\$5.00' is not a share"):
        read(f"{PLAIN},Discount", "1,tea,1,100,10%", "2,cake,1,30,$5.00")


def test_a_column_that_only_a_later_file_has_counts():
    later = f"{PLAIN},Discount Amount,status\n2,jam,1,3,1,paid\n3,tea,1,3,0,cancelled"
    assert list(ps.read(files(f"{PLAIN}\n1,tea,1,3", later))) == [{"tea": 3}, {"jam": 2}]
    assert list(ps.read(files(later, f"{PLAIN}\n1,tea,1,3"))) == [{"jam": 2}, {"tea": 3}]


def test_a_second_download_wins_over_the_first(tmp_path):
    (tmp_path / "orders.csv").write_text(f"{PLAIN}\n1,cake,1,400\n2,tea,1,3")
    (tmp_path / "orders (1).csv").write_text(f"{PLAIN}\n1,cake,1,4\n2,tea,1,3")
    baskets = ps.read(tmp_path)
    assert list(baskets) == [{"cake": 4}, {"tea": 3}]
    assert noted(baskets, "orders (1).csv")


def test_records_with_an_id_among_their_keys_are_no_baskets():
    lines = [{"oid": 1, "pid": 10, "n": 2}, {"oid": 1, "pid": 11, "n": 1}]
    with pytest.raises(ps.OptionError, match="which column is the basket"):
        ps.read(lines)
    assert len(ps.read([{"squid": 1, "liquid": 2}] * 2)) == 2


def test_a_later_message_corrects_the_line_with_its_id():
    line = {"order_id": 1, "line_id": 1, "sku": "tea", "quantity": 100, "price": 3}
    lines = [line, line | {"line_id": 2, "quantity": 2}, line | {"quantity": 1}]
    assert list(read(*map(json.dumps, lines))) == [{"tea": 9}]


def test_a_mistyped_month_on_the_last_row_is_set_aside(caplog):
    rows = [f"{n},2024-01-0{1 + n // 10},a,tea,1,3" for n in range(50)]
    orders = read(DATED, *rows, "50,2024-02-05,a,jam,1,3")
    assert [row.items for row in ps.mine(orders, window="7d", top=5)] == [("tea",)]
    assert "Set aside basket '50'" in caplog.text
    assert ps.mine(orders, window="7d", top=5, until="2024-02-06")[0].items == ("jam",)
