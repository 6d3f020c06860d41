"""Every item's best partners: those that share the most baskets with it beyond chance."""

from __future__ import annotations

from math import sqrt
from typing import NamedTuple

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Int32, Record, Vector, dtype_of
from paystreak.engine.index import batches
from paystreak.engine.surplus import (
    Chance,
    ChanceModel,
    add_item,
    by_chance,
    describe_rest,
    start_set,
)
from paystreak.model.baskets import NO_CUSTOMER, Baskets
from paystreak.model.window import Window

MOST_PARTNERS = 4


class Pairing(Record):
    """Another item in the baskets of the one at hand."""

    item: Int32
    count: Int32
    customers: Int32
    last_customer: Int32
    chance: float  # The baskets that the two would share by chance.
    score: float
    is_clear: bool


class _Matchmaking(Record):
    """The state of the search for every item's partners."""

    chance: Chance
    least_customers: int
    pairings: Vector[Pairing]  # By item. All 0 between items.
    met: Vector[Int32]
    best: Vector[Pairing]  # MOST_PARTNERS per item, best first. A count of 0 ends them.


@kernel
def _find_partners(state: _Matchmaking, first: int, end: int) -> None:
    for item in range(first, end):
        tally_pairings(state, item)
        start_set(state.chance.rest)
        add_item(state.chance.rest, item)
        describe_rest(state.chance)
        for place in range(len(state.met)):
            pairing = state.pairings[state.met[place]]
            if pairing.customers >= state.least_customers and pairing.item != item:
                judge(state, pairing)
                keep_if_best(state, item * MOST_PARTNERS, pairing)
            pairing.count = pairing.customers = pairing.last_customer = 0


@step
def tally_pairings(state: _Matchmaking, item: int) -> None:
    """Count the baskets and the customers that an item shares with each other item.

    The baskets are sorted by customer, so a customer is new if it differs from the one before.
    """
    index = state.chance.index
    state.met.resize(0)
    for entry in range(index.firsts[item], index.firsts[item + 1]):
        basket = index.baskets[entry]
        customer = index.customers[basket] if len(index.customers) else NO_CUSTOMER
        for line in range(index.starts[basket], index.starts[basket + 1]):
            pairing = state.pairings[index.items[line]]
            if pairing.count == 0:
                pairing.item = index.items[line]
                state.met.append(pairing.item)
            pairing.count += 1
            pairing.customers += customer == NO_CUSTOMER or customer != pairing.last_customer
            pairing.last_customer = customer


@step
def judge(state: _Matchmaking, pairing: Pairing) -> None:
    """Clear partners come first. A count that few customers make up is less to be trusted."""
    chance = pairing.chance = by_chance(state.chance, pairing.item)[1]
    margin = max(2 * sqrt(chance), chance / 3)
    pairing.is_clear = pairing.customers > 2 and pairing.count > chance + margin
    trusted = pairing.count * (1 - 1 / sqrt(pairing.customers))
    pairing.score = trusted - chance + pairing.is_clear * len(state.chance.index.starts)


@step
def keep_if_best(state: _Matchmaking, first: int, pairing: Pairing) -> None:
    place = first + MOST_PARTNERS
    while place > first and (
        state.best[place - 1].count == 0 or state.best[place - 1].score < pairing.score
    ):
        place -= 1
        if place + 1 < first + MOST_PARTNERS:
            state.best[place + 1] = state.best[place]
    if place < first + MOST_PARTNERS:
        state.best[place] = pairing


class Partners(NamedTuple):
    """Arrays with a row per item code, and a column for each of its partners, best first."""

    items: np.ndarray
    counts: np.ndarray
    """The baskets that the two share. 0 where an item has no more partners."""
    by_chance: np.ndarray
    are_clear: np.ndarray
    """Whether chance would hardly give so many."""


def best_partners(baskets: Baskets, least_customers: int) -> Partners:
    """Each item's partners, among the items that at least `least_customers` bought with it."""
    if (customers := baskets.customer_codes()) is not None:
        baskets = baskets[np.argsort(customers, kind="stable")]
    window, count = Window.of(baskets), len(baskets.names)
    best = np.zeros(count * MOST_PARTNERS, dtype_of(Pairing))
    state = _Matchmaking(
        chance=ChanceModel(window).for_a_thread(),
        least_customers=least_customers,
        pairings=np.zeros(count, dtype_of(Pairing)),
        best=best,
    )
    for first, end in batches(count, window):
        _find_partners(state, first, end)
    table = best.reshape(count, -1)
    return Partners(table["item"], table["count"], table["chance"], table["is_clear"])
