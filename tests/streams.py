"""Seeded streams and questions, with ties, zeros, empty baskets and items of both signs."""

import random
from itertools import pairwise

import numpy as np

from paystreak.model.baskets import Baskets, starts_of

ITEMS = "abcdefghijkl"


def random_baskets(rng, count, *, losses=None, longest=6):
    items = ITEMS[: rng.randint(3, len(ITEMS))]
    lowest = -rng.choice([0, 0, 3, 10]) if losses is None else -10 * losses
    highest = rng.choice([2, 10, 30])
    return [
        {
            item: rng.randint(lowest, highest)
            for item in rng.sample(items, rng.randint(0, min(longest, len(items))))
        }
        for _ in range(count)
    ]


def errands(rng, count):
    """Baskets in which some items come together, so that there is surplus to find."""
    items, cuts = rng.sample(ITEMS, len(ITEMS)), rng.choice([(0, 2, 4, 7, 10), (0, 2, 5, 9)])
    lists = [items[first:end] + items[: rng.random() < 0.2] for first, end in pairwise(cuts)]
    prices = {item: rng.choice([1, 2, 2, 5, 5, 9, 9, 9, 20, 20, -1]) for item in ITEMS}
    odds, baskets = rng.choice([0, 0.02, 0.06]), []
    for _ in range(count):
        items = [item for item in rng.choice(lists) if rng.random() < 0.95]
        items += rng.sample(ITEMS, rng.choice([0, 0, 0, 1, 2]))
        units = [-1 if rng.random() < odds else rng.choice([1, 1, 1, 1, 2]) for _ in items]
        baskets.append({item: prices[item] * own for item, own in zip(items, units, strict=True)})
    return baskets


def random_question(rng):
    question = rng.choice(
        [
            {"min_utility": rng.choice([1, 5, 20, 50, 90])},
            {"min_share": rng.choice([0.02, 0.1, 0.25])},
            {"top": rng.choice([1, 3, 10, 40])},
            {"top": rng.choice([2, 8]), "min_utility": rng.choice([5, 40])},
            {"top": 5, "min_share": 0.1},
        ]
    )
    limits = {
        "min_size": rng.randint(1, 3),
        "max_size": rng.randint(3, 4) if rng.random() < 0.5 else rng.randint(1, 2),
        "min_count": rng.randint(2, 4),
        "include": rng.sample("abc", rng.randint(1, 2)),
        "exclude": [rng.choice("def")],
        "max_support": rng.choice([0.2, 0.35, 0.5]),
    }
    question |= {name: value for name, value in limits.items() if rng.random() < 0.25}
    if "max_size" in question:
        needed = max(question.get("min_size", 1), len(question.get("include", ())))
        question["max_size"] = max(question["max_size"], needed)
    return question


def wide_case(rng, count):
    """Baskets over 40 to 100 items, and a question whose size limit keeps brute force short.

    A set then has more than 62 children, which the search keeps in another way.
    """
    items = ["a", "b", "c", "d", "e", "f", *(f"w{n}" for n in range(rng.randint(34, 94)))]
    size, lowest = rng.choice([2, 2, 3]), rng.choice([0, 0, -6])
    longest = len(items) if size == 2 else 24
    shapes = [["a", *rng.sample(items, rng.randint(longest // 2, longest))] for _ in range(count)]
    # A shape may come twice, so that long rows merge.
    baskets = [{item: rng.randint(lowest, 9) for item in rng.choice(shapes)} for _ in shapes]
    question = random_question(rng) | {"max_size": size}
    return baskets, question | {"min_size": min(question.get("min_size", 1), size)}


def seeded(count):
    return [random.Random(seed) for seed in range(count)]


def as_baskets(baskets, **columns):
    """Mappings with whole values as `Baskets`, without going through a reader."""
    names = sorted({item for basket in baskets for item in basket}, reverse=True)
    codes = {name: code for code, name in enumerate(names)}
    return Baskets(
        starts_of(np.array([len(basket) for basket in baskets], np.int64)),
        np.array([codes[item] for basket in baskets for item in basket], np.int32),
        np.array([value for basket in baskets for value in basket.values()], np.int64),
        0,
        names,
        **columns,
    )
