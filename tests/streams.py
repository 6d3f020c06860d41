"""Seeded streams and questions, with ties, zeros, empty baskets and items of both signs."""

import random
from itertools import pairwise

import numpy as np

from paystreak.model.baskets import Baskets, starts_of

ITEMS = "abcdefghijkl"
FAMILIES = ["bond", "all_confidence", "min_average", "by_average", "levels"]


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


def random_taxonomy(rng):
    """A forest in which some items are roots, and one may be sold as well as be a category."""
    parents = {item: rng.choice("PQR") for item in ITEMS[:-1] if rng.random() < 0.7}
    parents |= {category: rng.choice("ST") for category in "PQ"}
    return parents | rng.choice([{}, {}, {"d": "l"}, {"S": "T"}])


def with_families(rng, question, families):
    if "bond" in families:
        question["min_bond"] = rng.choice([0.1, 0.25, 0.4])
    if "all_confidence" in families:
        question["min_all_confidence"] = rng.choice([0.2, 1 / 3, 0.5])
    if "min_average" in families:
        question["min_average"] = rng.choice([0.5, 4, 7.5, 20])
        if rng.random() < 0.5:
            question.pop("min_utility", None)
    if "by_average" in families:
        question["rank"] = "average"
    if "levels" in families:
        question["taxonomy"] = random_taxonomy(rng)
        question["max_size"] = min(question.get("max_size", 4), 4)
        question |= rng.choice([{}, {}, {"only_level": ["item", "2"]}, {"only_level": ["1"]}])
        if "include" not in question and rng.random() < 0.15:
            question["include"] = ["P"]
        return question | rng.choice([{}, {}, {"varied": True}])
    shorter = [{"closed": True}, {"maximal": True}, {"varied": True}]
    return question | rng.choice([{}, {}, {}, *shorter])


def mixed(rng):
    return with_families(rng, random_question(rng), rng.sample(FAMILIES, rng.randint(1, 3)))
