"""The same three baskets in every layout."""

import json

import pandas as pd
import polars as pl
import pytest

import paystreak as ps
from tests.orders.samples import read_text, times

LISTS = [["figs", "oats", "miso"], ["oats", "figs"], ["miso"]]
BASKETS = [dict.fromkeys(items, 1) for items in LISTS]

TEXTS = {
    "ragged": "figs,oats,miso\noats,figs\n\nmiso\n",
    "padded": "figs;oats;miso\noats;figs;\nmiso;;\n",
    "under one heading": "Products\nfigs,oats,miso\noats,figs\nmiso\n",
    "numbered by pandas": pd.DataFrame(map(pd.Series, LISTS)).to_csv(),
    "numbered, with a count": "Item(s),Item 1,Item 2,Item 3\n"
    "3,figs,oats,miso\n2,oats,figs\n1,miso,NA\n",
    "ones and zeros": "figs,oats,miso\n1,1,1\n1,1,0\n0,0,1\n",
    "true and false": ",figs,oats,miso\n0,True,True,True\n1,True,True,False\n2,False,False,True\n",
    "ticks": "receipt,figs,oats,miso\nA,x,x,x\nB,x,x,\nC,,,x\n",
    "commas in a cell": 'order,product\n1,"figs, oats, miso"\n2,"oats, figs"\n3,miso\n',
    "a lone column": 'Products\n"figs,oats,miso"\n"oats,figs"\nmiso\n',
    "Python's lists": pd.DataFrame({"tid": [1, 2, 3], "bought": LISTS, "total": 9}).to_csv(
        index=False
    ),
    "a JSON array of lists": json.dumps(LISTS, indent=1),
    "JSON lists of items": "\n".join(json.dumps({"items": items}) for items in LISTS),
    "JSON lists of products": json.dumps(
        [{"order": n, "products": i} for n, i in enumerate(LISTS)]
    ),
    "JSON orders": json.dumps(
        [{"id": n, "items": [{"sku": i} for i in items]} for n, items in enumerate(LISTS)]
    ),
}


@pytest.mark.parametrize("layout", TEXTS)
def test_files(layout):
    assert list(read_text(TEXTS[layout])) == BASKETS


@pytest.mark.parametrize(
    "source",
    [
        LISTS,
        list(map(tuple, LISTS)),
        map(set, LISTS),
        pd.Series(LISTS),
        pd.DataFrame(map(pd.Series, LISTS)),
        pd.DataFrame({"items": LISTS}),
        pl.DataFrame({"order": [1, 2, 3], "cart_content": LISTS}),
        pl.DataFrame({"lines": [[{"sku": item} for item in items] for items in LISTS]}),
        pd.DataFrame(BASKETS).notna(),
        pd.DataFrame(BASKETS),
        [{"order": n, "items": items} for n, items in enumerate(LISTS)],
    ],
)
def test_objects(source):
    assert list(ps.read(source)) == BASKETS


def test_two_letters_are_not_an_item_and_its_value():
    assert list(ps.read([["A1", "B2"]])) == [{"A1": 1, "B2": 1}]


def test_numeric_order_lines_as_mappings():
    lines = [{"order_id": 1, "product_id": item, "quantity": 2, "price": 1.5} for item in (7, 8)]
    assert list(ps.read(lines)) == [{"7": 3, "8": 3}]


def test_quantities_with_times_and_prices():
    text = "date,figs,oats,miso\n2024-03-15,2,0,0\n2024-03-14,0,3,1\n"
    baskets = read_text(text, products=pl.DataFrame({"item": ["figs", "oats", "miso"], "price": 2}))
    assert list(baskets) == [{"oats": 6, "miso": 2}, {"figs": 4}]
    assert times(baskets)[0] == "2024-03-14 00:00:00"
    with pytest.raises(ps.InputError, match=r"row 4, .* 'many' is not a number"):
        read_text(text + "2024-03-16,many,0,0\n", layout="one-hot")


def test_lists_of_prices_are_unfolded_with_their_items():
    text = "order,items,prices\n1,figs|oats,2|3\n2,oats,3\n"
    assert list(read_text(text, value="prices")) == [{"figs": 2, "oats": 3}, {"oats": 3}]


def test_each_file_has_its_own_columns_of_items(tmp_path):
    (tmp_path / "a.csv").write_text("figs,oats\n1,1\n0,1\n")
    (tmp_path / "b.csv").write_text("miso,figs\n1,1\n")
    assert list(ps.read(tmp_path)) == [{"figs": 1, "oats": 1}, {"oats": 1}, {"miso": 1, "figs": 1}]


def test_items_alone_as_numbers():
    assert list(read_text("@ITEM=4=tea\n4 8 15 \n8\n")) == [{"4": 1, "8": 1, "15": 1}, {"8": 1}]
    with pytest.raises(ps.InputError, match="line 30"):
        read_text("4 8\n" * 29 + "4 8:3:1 2\n")


@pytest.mark.parametrize(
    "text",
    [
        "paragon,towar,sztuk\n1,sok,2\n1,ser,1\n",
        "1,tea,2\n1,jam,3\n2,tea\n",
        "a,b\n1,2\n3,4\n5,6\n",
        'order,item\n1,"Mug, large"\n2,"Mug, small"\n3,"Pot, large"\n',
    ],
)
def test_a_doubtful_layout_is_asked_about(text):
    with pytest.raises(ps.OptionError, match="`layout"):
        read_text(text)
