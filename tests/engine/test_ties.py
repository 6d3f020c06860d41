"""Very many sets that tie under `top` are cut inside the search, by the answer's own order."""

from itertools import combinations, islice

import paystreak as ps
from paystreak.engine.search import fresh
from tests import oracle
from tests.streams import random_question, seeded


def names(count):
    return sorted(f"i{number}" for number in range(count))


def test_equal_baskets_of_equal_items():
    found = ps.mine([dict.fromkeys(names(600)[::-1], 1)] * 5)
    assert found == [(items, 15, 5) for items in islice(combinations(names(600), 3), 20)]
    found = ps.mine([dict.fromkeys(names(40), 1)], top=5, max_size=8)
    assert found == [(items, 8, 1) for items in islice(combinations(names(40), 8), 5)]


def test_the_longest_basket_allowed():
    items = names(20_000)
    found = ps.mine([dict.fromkeys(items, 1)], top=20)
    assert [set(items) - set(row.items) for row in found] == [
        set(),
        *({own} for own in items[:-20:-1]),
    ]


def test_cutting_ties_agrees_with_brute_force(monkeypatch):
    for name in ("_MOST_PASSING", "_PASSING_A_PLACE"):
        monkeypatch.setattr(fresh, name, 0)
    for rng in seeded(150):
        shapes = [rng.sample("abcdefghij", rng.randint(5, 9)) for _ in range(rng.randint(1, 3))]
        baskets = [
            {item: rng.choice([1, 1, 1, 2, 0, -1]) for item in rng.choice(shapes)}
            for _ in range(rng.randint(1, 5))
        ]
        question = random_question(rng) | {"top": rng.choice([1, 2, 5, 12])}
        assert oracle.rows_of(ps.mine(baskets, **question)) == oracle.answer(baskets, **question)
