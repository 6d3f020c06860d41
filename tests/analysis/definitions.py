"""Diverse lists and measures by brute force, and the seeded cases to check them on."""

from fractions import Fraction
from math import prod

import polars as pl

from tests import oracle
from tests.streams import as_baskets, random_baskets, random_question


def case(rng, count=25):
    """Baskets, their customers, the same as `Baskets`, and a question."""
    baskets, question = random_baskets(rng, count, longest=rng.choice([3, 6])), random_question(rng)
    customers = [rng.choice([None, *"pqrst"]) for _ in baskets]
    question |= {"closed": True} if rng.random() < 0.25 else {}
    question |= {"min_customers": rng.randint(1, 3)} if rng.random() < 0.2 else {}
    orders = as_baskets(baskets, customers=pl.Series(customers, dtype=pl.String))
    return baskets, customers, orders, question


def holders(baskets, items):
    return [index for index, basket in enumerate(baskets) if set(items) <= set(basket)]


def diverse(baskets, pool_factor=100, **question):
    """The rows (items, utility, count, added) in the order of picking."""
    top = question.pop("top", None)
    pool = oracle.answer(baskets, top=top and top * pool_factor, **question)
    weights = [oracle.exact(weight) for weight in question.get("weights") or [1] * len(baskets)]
    lines = {row: {(i, item) for i in holders(baskets, row[0]) for item in row[0]} for row in pool}
    covered, picks = set(), []

    def adds(row):
        return sum(baskets[index][item] * weights[index] for index, item in lines[row] - covered)

    while pool and len(picks) != top and adds(best := max(pool, key=adds)) > 0:
        picks.append((*best, adds(best)))
        covered |= lines[best]
    return picks


def measures(baskets, items, customers, weights):
    """A set's measures, by their column names."""
    own = holders(baskets, items)
    values = [
        {item: value * oracle.exact(weight) for item, value in basket.items()}
        for basket, weight in zip(baskets, weights, strict=True)
    ]
    worths = [sum(values[index][item] for item in items) for index in own]
    support = Fraction(len(own), len(baskets))
    return {
        "share": sum(worths) / sum(max(v, 0) for basket in values for v in basket.values()),
        "support": support,
        "lift": support / prod(Fraction(len(holders(baskets, [i])), len(baskets)) for i in items),
        "contributions": [sum(values[index][item] for index in own) for item in items],
        "bond": len(own) / sum(any(item in basket for item in items) for basket in baskets),
        "all_confidence": len(own) / max(len(holders(baskets, [item])) for item in items),
        "largest_share": max(worths) / sum(worths),
        "customers": len({customers[index] for index in own} - {None}),
    }
