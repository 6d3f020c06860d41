import csv
import json
from collections import Counter

import polars as pl
import pytest

import paystreak as ps
from paystreak.cli.app import run
from tests.streams import as_baskets, random_baskets, seeded

ORDERS = """order,store,item,value
1,north,=SUM(A1),-2.50
1,north,"a, ""b"": c",6
2,south,=SUM(A1),-1
2,south,<b>,0.25
3,south,<b>,-4
"""


def brute_force(baskets):
    rows = []
    for item in {item for basket in baskets for item in basket}:
        own, earned = [basket for basket in baskets if item in basket], Counter()
        for basket in own:
            earned.update(basket)
        loss = earned.pop(item)
        best = sorted((pair for pair in earned.items() if pair[1] > 0), key=lambda p: (-p[1], p[0]))
        if loss < 0:
            rest = earned.total()
            rows.append((item, loss, rest, loss + rest, len(own), tuple(best[:3])))
    return sorted(rows, key=lambda row: (row[1], row[0]))


@pytest.fixture
def command(tmp_path):
    (tmp_path / "orders.csv").write_text(ORDERS)
    return lambda *words: run(["losses", str(tmp_path / "orders.csv"), "--basket=order", *words])


def test_losses_agree_with_brute_force():
    for rng in seeded(150):
        baskets, top = random_baskets(rng, 20, losses=True), rng.choice([None, 2])
        assert list(ps.losses(as_baskets(baskets), top=top)) == brute_force(baskets)[:top]


def test_losses_of_the_last_window_are_weighted():
    for rng in seeded(30):
        baskets = random_baskets(rng, 20, losses=True)
        weighted = baskets[10:15] + [{i: 3 * v for i, v in b.items()} for b in baskets[15:]]
        found = ps.losses(as_baskets(baskets), window=10, weights="3,1")
        assert list(found) == brute_force(weighted)


def test_every_format_says_that_it_is_not_cause(command, capsys):
    assert command() == 0
    assert "co-purchase, not cause" in capsys.readouterr().out
    assert command("--format", "csv") == 0
    assert "co-purchase, not cause" in capsys.readouterr().err


def test_names_stay_text_in_every_format(command, capsys, tmp_path):
    command("--format", "csv")
    assert [row["item"] for row in csv.DictReader(capsys.readouterr().out.splitlines())] == [
        "<b>",
        "'=SUM(A1)",
    ]
    command("--format", "jsonl")
    assert json.loads(capsys.readouterr().out.splitlines()[1]) == {
        "item": "=SUM(A1)",
        "loss": -3.5,
        "rest": 6.25,
        "net": 2.75,
        "count": 2,
        "partners": ['a, "b": c', "<b>"],
        "partner_earnings": [6, 0.25],
    }
    command("--output", str(tmp_path / "losses.parquet"))
    assert pl.read_parquet(tmp_path / "losses.parquet")["partners"][1][0] == 'a, "b": c'
    assert "<b>" not in ps.losses([{"<b>": -1}])._repr_html_()


def test_each_key_has_its_own_losses(command, capsys):
    command("--by", "store", "--format", "jsonl")
    rows = map(json.loads, capsys.readouterr().out.splitlines())
    assert [(row["key"], row["loss"]) for row in rows] == [
        ("north", -2.5),
        ("south", -3.75),
        ("south", -1),
    ]


def test_no_losses_is_an_empty_table(tmp_path):
    found = ps.losses([{"a": 1}])
    found.write(tmp_path / "losses.csv")
    assert str(found) == "No item is sold at a loss."
    assert (tmp_path / "losses.csv").read_text().startswith("item,loss,rest,net,count,")
