"""The demo shop: twelve weeks of a small grocer's tills, valued at profit, with three stories.

A barbecue promotion runs in the middle weeks. Roast chicken is sold at a loss and brings its
side dishes along. A few customers buy a whole espresso set.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from paystreak.model.account import Account
from paystreak.model.baskets import Baskets, starts_of
from paystreak.model.times import DAY, SECOND, to_micros
from paystreak.orders.assembly import assemble
from paystreak.orders.exact import Exact

_OPENS = "2025-05-05"
_DAYS = 84
_PER_DAY = (120, 115, 125, 135, 175, 210, 130)
_PROMOTION = range(35, 56)
_CUSTOMERS = 1_500

# What brings a customer in: its share of the baskets, and the profit in cents of its products.
_ERRANDS: dict[str, tuple[float, dict[str, int]]] = {
    "breakfast": (0.20, {"Sourdough loaf": 135, "Salted butter": 70, "Strawberry jam": 95}),
    "cereal": (0.15, {"Granola": 140, "Greek yogurt": 80, "Blueberries": 110}),
    "pasta": (0.14, {"Spaghetti": 55, "Tomato passata": 45, "Parmesan": 190, "Basil": 60}),
    "coffee": (0.12, {"Ground coffee": 210, "Oat milk": 65, "Croissants": 120}),
    "tacos": (0.08, {"Tortillas": 75, "Avocados": 90, "Salsa": 105, "Limes": 30}),
    "cheese": (0.05, {"Red wine": 380, "Brie": 175, "Crackers": 85, "Grapes": 90}),
    "film": (0.07, {"Frozen pizza": 150, "Cola": 60, "Ice cream": 165}),
    "dinner": (0.11, {"Roast chicken": -120, "Potato salad": 170, "Coleslaw": 125}),
    "barbecue": (0.01, {"Charcoal": 260, "Beef burgers": 230, "Burger buns": 70, "Lager": 210}),
    "espresso": (0.003, {"Espresso machine": 5400, "Coffee grinder": 2100, "Milk jug": 450}),
}
_PROMOTED_SHARE = 0.19
_STAPLES = {
    "Bananas": 25, "Whole milk": 20, "Eggs": 60, "Apples": 55, "Tomatoes": 50, "Cheddar": 120,
    "Onions": 25, "Orange juice": 85, "Carrots": 20, "Dark chocolate": 95, "Spinach": 55,
    "Rice": 60, "Sparkling water": 35, "Tea bags": 100, "Olive oil": 185, "Salmon fillets": 220,
    "Kitchen roll": 70, "Hummus": 75, "Dish soap": 65, "Honey": 150, "Tulips": 240,
}  # fmt: skip


def demo_shop(seed: int = 0) -> Baskets:
    """About twelve thousand baskets, with times and customers."""
    random = np.random.default_rng(seed)
    days = np.repeat(np.arange(_DAYS), random.poisson(np.resize(_PER_DAY, _DAYS)))
    seconds = random.triangular(8 * 3600, 17 * 3600, 21 * 3600, len(days)).astype(np.int64)
    times = np.sort(to_micros(_OPENS) + days * DAY + seconds * SECOND)
    profits = {name: cents for _, sold in _ERRANDS.values() for name, cents in sold.items()}
    profits |= _STAPLES
    cents = np.array(list(profits.values()))
    bought = _purchases(days, random)
    items = np.nonzero(bought)[1]
    quantities = np.where(cents[items] < 400, random.geometric(0.75, len(items)), 1)
    values = Exact(cents[items] * quantities, 2)
    baskets = assemble(starts_of(bought.sum(axis=1)), items, values, list(profits), "the shop")
    customers = 1001 + (_CUSTOMERS * random.random(len(days)) ** 2).astype(np.int64)
    return replace(
        baskets,
        account=Account(rows=len(items), measure="profit", currency="$", baskets=len(days)),
        times=times,
        ids=pl.Series(100_001 + np.arange(len(days))).cast(pl.String),
        customers="C" + pl.Series(customers).cast(pl.String),
    )


def _purchases(days: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A row per basket and a column per product: whether the one holds the other."""
    count, columns = len(days), []
    promoted = (days >= _PROMOTION.start) & (days < _PROMOTION.stop)
    for errand, (usual, products) in _ERRANDS.items():
        share = np.where(promoted & (errand == "barbecue"), _PROMOTED_SHARE, usual)
        came_for_it = random.random((count, 1)) < share[:, None]
        chance = np.where(came_for_it, 0.9 if errand == "espresso" else 0.75, usual / 8)
        columns.append(random.random((count, len(products))) < chance)
    columns.append(random.random((count, len(_STAPLES))) < 0.5 / (2 + np.arange(len(_STAPLES))))
    bought = np.hstack(columns)
    empty = np.flatnonzero(~bought.any(axis=1))
    bought[empty, -1 - random.integers(len(_STAPLES), size=len(empty))] = True
    return bought
