"""Ranking by surplus, and the limits on items, against brute force on every route."""

import json
import pickle
import random
import shlex
from dataclasses import replace
from decimal import Decimal

import polars as pl
import pytest

import paystreak as ps
from paystreak.orders.shop import demo_shop
from tests import oracle
from tests.cli.running import call
from tests.output.samples import json_lines
from tests.shared_data import shared
from tests.streams import ITEMS, as_baskets, errands, random_baskets, random_question, seeded


def case(rng, count):
    """Baskets, their customers, and a question by surplus."""
    baskets, question = errands(rng, count), random_question(rng) | {"rank": "surplus"}
    question |= rng.choice([{}, {}, {"varied": True}, {"closed": True}, {"min_customers": 6}])
    if question.get("max_size") == 1:
        del question["max_size"]
    if "min_share" in question:
        question["min_share"] /= 5
    people = rng.choice([30, 200])
    customers = [rng.choice([None, *[f"c{rng.randrange(people)}"] * 3]) for _ in baskets]
    return baskets, customers, question


def orders_of(baskets, customers):
    return as_baskets(baskets, customers=pl.Series(customers, dtype=pl.String))


def test_every_question_agrees_with_brute_force(threads):
    rows = 0
    for rng in seeded(70):
        baskets, customers, question = case(rng, rng.choice([0, 40, 120, 120, 120]))
        found = ps.mine(orders_of(baskets, customers), threads=threads, **question)
        expected = oracle.answer(baskets, customers=customers, **question)
        assert oracle.rows_of(found) == expected, (baskets, question)
        surpluses = [oracle.surplus(row.items, baskets, customers) for row in found]
        assert list(found.columns["surplus"]) == pytest.approx(surpluses, abs=2e-6)
        rows += len(found)
    assert rows > 100


@pytest.mark.parametrize("weights", [None, [0.5, 0.75, 1]])
def test_a_watch_agrees_with_brute_force_at_every_step(weights):
    rows = 0
    for rng in seeded(12):
        (baskets, customers, question), previous = case(rng, 150), []
        orders, every = orders_of(baskets, customers), 30 if weights else 7
        for report in ps.watch(orders, window=90, every=every, weights=weights, **question):
            own = slice(report.start - 1, report.end)
            ages = reversed(range(report.baskets))
            expected = oracle.answer(
                baskets[own],
                customers=customers[own],
                weights=weights and [weights[age // 30] for age in ages],
                **question,
            )
            oracle.check_report(report, previous, expected)
            previous, rows = expected, rows + len(expected)
    assert rows > 20


def test_a_miner_stays_exact_through_corrections_and_restarts(tmp_path):
    for rng in seeded(4):
        baskets, customers, question = case(rng, 110)
        miner, held, previous = ps.Miner(window=80, repeats="replace", **question), [], []
        for basket, customer in zip(baskets, customers, strict=True):
            id = len(held) - (rng.randint(1, 9) if len(held) > 9 and rng.random() < 0.1 else 0)
            held[id : id + 1] = [(basket, customers[id] if id < len(held) else customer)]
            customers[id] = held[id][1]
            miner.add(basket, id=id, customer=held[id][1])
            if rng.random() < 0.05:
                miner.save(tmp_path / "state")
                miner = pickle.loads(pickle.dumps(ps.Miner.load(tmp_path / "state")))
            window, people = zip(*held[-80:], strict=True)
            expected = oracle.answer(window, customers=people, **question)
            assert oracle.rows_of(miner.itemsets()) == expected
            assert tuple(map(oracle.rows_of, miner.changes())) == oracle.changes(previous, expected)
            previous = expected


def lines_of(baskets, **columns):
    """Order lines, with a further column for each function of the basket's number and the item."""
    return pl.DataFrame(
        {"order": index, "item": item, "value": value}
        | {name: cell(index, item) for name, cell in columns.items()}
        for index, basket in enumerate(baskets)
        for item, value in basket.items()
    )


def test_across_and_items_where_agree_with_brute_force_in_mine_and_watch():
    for rng in seeded(30):
        baskets, question = errands(rng, 90), random_question(rng)
        question |= rng.choice([{}, {"rank": "surplus", "max_size": 4}, {"varied": True}])
        baskets = [basket for basket in baskets if basket]
        groups = {item: rng.choice(["x", "y", "z", "w", None]) for item in ITEMS}
        barred = rng.sample(ITEMS[3:], 2)
        lines = lines_of(baskets, aisle=lambda _, item: groups[item] or "")  # noqa: B023
        options = question | {"across": "aisle", "items_where": f"item NOT IN {tuple(barred)}"}
        asked = question | {"exclude": [*question.get("exclude", ()), *barred], "groups": groups}
        assert oracle.rows_of(ps.mine(lines, **options)) == oracle.answer(baskets, **asked)
        for report in ps.watch(lines, window=70, every=rng.choice([2, 19, 19, 19]), **options):
            expected = oracle.answer(baskets[report.start - 1 : report.end], **asked)
            assert oracle.rows_of(report.itemsets) == expected


def test_a_varied_list_by_utility_agrees_with_brute_force():
    for rng in seeded(150):
        baskets, question = random_baskets(rng, 20), random_question(rng) | {"varied": True}
        found = ps.mine(as_baskets(baskets), **question)
        assert oracle.rows_of(found) == oracle.answer(baskets, **question)


def test_each_key_has_its_own_chance():
    baskets = [basket for basket in errands(random.Random(1), 400) if basket]
    found = ps.bundles(lines_of(baskets, store=lambda index, _: "ab"[index % 2]), by="store")
    question = {"rank": "surplus", "top": 20, "max_size": 3, "varied": True}
    for first, key in enumerate("ab"):
        assert oracle.rows_of(found[key]) == oracle.answer(baskets[first::2], **question) != []


def test_a_filter_on_items_leaves_the_baskets_and_so_chance_as_they_are():
    baskets = [{"pasta": 2, "sauce": 3}] * 20 + [{"pasta": 2}] * 5 + [{"milk": 1, "jam": 2}] * 75
    [row] = ps.rules(lines_of(baskets), items_where="item IN ('pasta', 'sauce')", then="sauce")
    assert (row.confidence, row.lift) == (0.8, 4.0)


def test_the_known_bundles_of_real_orders(capsys):
    cases = shared("data/bundle_answers.jsonl").read_text().splitlines()
    assert cases
    for known in map(json.loads, cases):
        file = shlex.quote(str(shared("data/" + known["file"])))
        rows = json_lines(call(capsys, f"bundles {file} {known['options']} --format jsonl").out)
        assert [(r["items"], r["utility"], r["count"], round(r["surplus"], 2)) for r in rows] == [
            (r["items"], Decimal(r["utility"]), r["count"], Decimal(str(r["surplus"])))
            for r in known["itemsets"]
        ]


def test_postage_does_not_lead_a_real_year():
    orders = ps.read(shared("data/orders/online_retail.csv.gz"))
    assert sum("DOT" in row.items for row in ps.mine(orders)) > 10
    assert sum(bool({"DOT", "POST"} & set(row.items)) for row in ps.bundles(orders)) <= 1


def test_planted_bundles_are_found_and_vanish_when_items_are_swapped():
    shop = demo_shop()
    found = ps.bundles(shop)
    sets = [set(row.items) for row in found]
    for planted in ({"Charcoal", "Beef burgers"}, {"Espresso machine", "Coffee grinder"}):
        assert any(planted <= items for items in sets)
    assert not any("Bananas" in items for items in sets)
    rng, baskets = random.Random(0), list(shop)
    owners = [index for index, basket in enumerate(baskets) for _ in basket]
    for _ in range(5 * len(owners)):
        one, other = baskets[rng.choice(owners)], baskets[rng.choice(owners)]
        given, taken = rng.choice(list(one)), rng.choice(list(other))
        if given not in other and taken not in one:
            other[given], one[taken] = one.pop(given), other.pop(taken)
    swapped = ps.bundles(replace(ps.read(baskets), customers=shop.customers))
    assert swapped.columns["surplus"].sum() < found.columns["surplus"].sum() / 100


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ({"rank": "surplus", "maximal": True}, "give `varied`"),
        ({"rank": "surplus", "max_size": 1}, "one item has no surplus"),
        ({"rank": "surplus", "algorithm": "mhui-tid"}, "cannot honour `rank`"),
        ({"rank": "lift"}, "`rank` is one of"),
    ],
)
def test_what_has_no_meaning_is_refused(question, words):
    with pytest.raises(ps.OptionError, match=words):
        ps.mine([{"a": 1, "b": 1}], top=3, **question)
