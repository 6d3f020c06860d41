import io
import json
import random
from datetime import date, timedelta

import polars as pl
import pytest

import paystreak as ps
from paystreak.cli.app import run
from paystreak.orders.shop import demo_shop
from tests import oracle
from tests.analysis.definitions import holders
from tests.streams import errands, seeded

BUNDLES = {"rank": "surplus", "top": 20, "max_size": 3, "varied": True}


def lines_of(baskets):
    """Two baskets a day from the first of January, in stores a and b by turns."""
    days = [date(2025, 1, 1) + timedelta(number // 2) for number in range(len(baskets))]
    return pl.DataFrame(
        {"order": number, "date": day, "store": "ab"[number % 2], "item": item, "value": value}
        for number, (basket, day) in enumerate(zip(baskets, days, strict=True))
        for item, value in basket.items()
    )


def expected(before, after):
    def figures(side, items):
        own = holders(side, items)
        return sum(side[index][item] for index in own for item in items), len(own)

    sets = {row[0] for side in (before, after) for row in oracle.answer(side, **BUNDLES)}
    return {items: (figures(before, items), figures(after, items)) for items in sets}


def figures_of(rows):
    return {r.items: ((r.before, r.count_before), (r.after, r.count_after)) for r in rows}


@pytest.mark.parametrize(
    ("options", "before", "after"),
    [
        ({"window": 100}, slice(162, 262), slice(262, None)),
        ({"window": "60d", "every": "1d", "until": "2025-06-30"}, slice(120, 240), slice(240, 360)),
        ({"window": "3mo", "every": "1mo"}, slice(180), slice(180, None)),
        ({"from_": "2025-03-01", "until": "2025-05-01"}, slice(118), slice(118, 240)),
        ({"against_until": "2025-03-01"}, slice(118), slice(118, None)),
        (
            {"from_": "2025-05-01", "against_from": "2025-02-01", "against_until": "2025-04-01"},
            slice(62, 180),
            slice(240, None),
        ),
        ({"where": "store = 'b'", "against": "store = 'a'"}, slice(0, None, 2), slice(1, None, 2)),
        ({"against": "store = 'b'", "window": "3mo"}, slice(181, None, 2), slice(180, None, 2)),
    ],
)
def test_both_sides_have_their_exact_figures(options, before, after):
    for rng in seeded(3):
        baskets = [basket or {"a": 1} for basket in errands(rng, 362)]
        if options.get("against") == "store = 'b'":
            options = options | {"until": "2025-07-01"}
        source = io.StringIO(lines_of(baskets).write_csv())  # It can be read only once.
        found = ps.compare(source, **options)
        assert figures_of(found) == expected(baskets[before], baskets[after]) != {}


def test_each_key_is_compared_with_its_own_past():
    baskets = [basket or {"a": 1} for basket in errands(random.Random(0), 480)]
    found = ps.compare(lines_of(baskets), window=120, by="store")
    rows = [row for row, key in zip(found, found.to_polars()["key"], strict=True) if key == "b"]
    assert figures_of(rows) == expected(baskets[1:240:2], baskets[241::2]) != {}


@pytest.mark.parametrize(("until", "sign"), [("2025-06-16", 1), ("2025-07-07", -1)])
def test_the_promotion_is_clear_when_it_starts_and_when_it_ends(until, sign):
    first = ps.compare(demo_shop(), window="7d", until=until)[0]
    assert "Charcoal" in first.items and first.clear and first.gain * sign > 0


def test_quiet_weeks_have_at_most_one_clear_row_in_twenty():
    shops = [demo_shop(seed) for seed in range(6)]
    rows = [row for shop in shops for row in ps.compare(shop, window="14d", until="2025-06-02")]
    assert sum(row.clear for row in rows) <= len(rows) / 20 and len(rows) > 100


def test_a_busier_side_is_no_change():
    usual = [{"tea": 3, "cake": 4}, {"milk": 1, "jam": 2}, {"rice": 2}]
    lines = lines_of(usual * 400).with_columns(late=pl.col("order") >= 150)
    rows = ps.compare(lines, against="NOT late")
    assert [(row.after / row.before, row.change, row.clear) for row in rows] == [(7, 0, False)] * 2


@pytest.mark.parametrize(("regulars", "is_clear"), [(1, False), (60, True)])
def test_one_customer_s_new_habit_is_not_clear_and_sixty_customers_is(regulars, is_clear):
    usual = [{"tea": 3, "cake": 4}, {"milk": 1, "jam": 2}, {"jam": 2, "rice": 2}, {"rice": 2}]
    baskets = usual * 105 + [usual[0]] * 60
    who = pl.when(pl.col("order") < 420).then("order").otherwise(1000 + pl.col("order") % regulars)
    [row] = ps.compare(lines_of(baskets).with_columns(customer=who), window=240, include="tea")
    assert (row.count_before, row.count_after, row.clear) == (60, 105, is_clear)


def test_the_command_writes_json_lines_and_a_table(tmp_path, capsys):
    run(["demo", "--output", str(tmp_path / "shop.csv")])
    words = ["compare", str(tmp_path / "shop.csv")]
    capsys.readouterr()
    assert run([*words, "--format", "jsonl"]) == 0
    first = json.loads(capsys.readouterr().out.splitlines()[0])
    assert list(first)[:4] == ["items", "before", "after", "clear"] and first["clear"] is True
    assert run(words) == 0
    assert "Before: 4,103 baskets, 2025-06-02 to 2025-06-29" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"window": "500d"}, "the side before has no baskets"),
        ({"against": "shop = 'b'"}, "no column 'shop' for `against`"),
        ({"against_from": "soon"}, "`against_from`: 'soon' is not a time"),
        ({"window": 4, "weights": "2,1"}, "takes no `weights`"),
    ],
)
def test_what_cannot_be_compared_is_named(options, words):
    with pytest.raises(ps.PaystreakError, match=words):
        ps.compare(lines_of([{"a": 1, "b": 1}] * 9), **options)


def test_sides_that_overlap_are_pointed_out(caplog):
    ps.compare(lines_of([{"a": 1, "b": 1}] * 9), from_="2025-01-03", against_from="2025-01-04")
    assert "The sides share 3 baskets" in caplog.text
