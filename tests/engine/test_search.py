import json
import random
from decimal import Decimal

import polars as pl
import pytest

import paystreak as ps
from tests import oracle
from tests.shared_data import shared
from tests.streams import as_baskets, random_baskets, random_question, seeded, wide_case


def test_every_question_agrees_with_brute_force(threads):
    for rng in seeded(400):
        baskets = random_baskets(rng, rng.randint(0, 25), longest=7)
        question = random_question(rng)
        found = ps.mine(as_baskets(baskets), threads=threads, **question)
        assert oracle.rows_of(found) == oracle.answer(baskets, **question), (baskets, question)


def test_closed_sets_and_customers_agree_with_brute_force(threads):
    for rng in seeded(200):
        baskets = random_baskets(rng, rng.choice([3, 8, 20, 80]))
        customers = [rng.choice(["x", "y", "z", "w", None]) for _ in baskets]
        question = random_question(rng) | rng.choice(
            [{"closed": True}, {"min_customers": 2}, {"closed": True, "min_customers": 3}]
        )
        orders = as_baskets(baskets, customers=pl.Series(customers, dtype=pl.String))
        expected = oracle.answer(baskets, customers=customers, **question)
        found = ps.mine(orders, threads=threads, **question)
        assert oracle.rows_of(found) == expected, (baskets, question)


def test_sets_with_over_62_children_agree_with_brute_force(threads):
    for rng in seeded(30):
        baskets, question = wide_case(rng, rng.randint(4, 9))
        found = ps.mine(as_baskets(baskets), threads=threads, **question)
        assert oracle.rows_of(found) == oracle.answer(baskets, **question), (baskets, question)


@pytest.mark.parametrize("question", [{"min_utility": 40}, {"top": 300}])
def test_over_62_children_below_the_root_agree_with_brute_force(question):
    rng = random.Random(0)
    items = [f"w{number}" for number in range(70)]
    shapes = [rng.sample(items, 68) for _ in range(2)]
    baskets = [{item: rng.randint(-2, 9) for item in shape} for shape in [*shapes, shapes[0]]]
    found = ps.mine(as_baskets(baskets), max_size=3, **question)
    assert oracle.rows_of(found) == oracle.answer(baskets, max_size=3, **question)


def test_rows_of_more_than_64_items_merge_only_when_equal():
    rng = random.Random(1)
    others = [f"i{number:03}" for number in range(200)]
    baskets = [
        {"hub": 1} | {item: rng.randint(1, 9) for item in rng.sample(others, rng.randint(1, 2))}
        for _ in range(3000)
    ]
    found = ps.mine(as_baskets(baskets), min_utility=1, include="hub")
    assert oracle.rows_of(found) == oracle.answer(baskets, min_utility=1, include=["hub"])


def test_hard_cases():
    for case in map(json.loads, shared("data/hard_cases.jsonl").read_text().splitlines()):
        miner = ps.Miner(min_utility=case["min_utility"])
        for lines in case["baskets"]:
            miner.add(lines)
        expected = [
            (tuple(s["items"]), Decimal(s["utility"]), s["count"]) for s in case["itemsets"]
        ]
        assert list(miner.itemsets()) == expected, case["about"]
