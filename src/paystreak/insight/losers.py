"""The items that lose money in a window, and what is bought with them."""

from __future__ import annotations

from decimal import Decimal
from typing import NamedTuple

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.insight.index import Index, batches, index_of
from paystreak.money import from_units
from paystreak.window import Window

PARTNERS = 3
CAVEAT = "This is co-purchase, not cause: the rest might have sold without the item."


class Partner(NamedTuple):
    item: str
    earned: Decimal
    """In the baskets that it shares with the loss-making item."""


class Loss(NamedTuple):
    item: str
    loss: Decimal
    """The sum of the item's own lines, which is below 0."""
    rest: Decimal
    """The sum of the other lines of its baskets."""
    net: Decimal
    count: int  # type: ignore[assignment]
    partners: tuple[Partner, ...]
    """The few items that earned the most in its baskets."""


class _Company(Record):
    index: Index
    losers: Vector[Int32]
    ranks: Vector[int]  # By item: its place in the order of names, which settles ties.
    earned: Vector[int]  # By item, in the baskets of the loser at hand.
    nets: Vector[int]  # By loser.
    partners: Vector[Int32]  # PARTNERS per loser, best first.
    earnings: Vector[int]  # Of those partners. 0 where there are no more.


def find_losses(window: Window, top: int | None = None) -> list[Loss]:
    """The items whose lines add up to less than 0, worst first."""
    (_, items, values), names = window.lines, window.names
    totals = np.zeros(len(names), np.int64)
    np.add.at(totals, items, values)
    codes = np.flatnonzero(totals < 0).tolist()
    losers = sorted(codes, key=lambda code: (totals[code], names[code]))[:top]
    if not losers:
        return []
    counts, nets = np.bincount(items), np.zeros(len(losers), np.int64)
    partners = np.zeros((len(losers), PARTNERS), np.int32)
    earnings = np.zeros((len(losers), PARTNERS), np.int64)
    company = _Company(
        index=index_of(window),
        losers=losers,
        ranks=np.argsort(sorted(range(len(names)), key=names.__getitem__)),
        earned=np.zeros_like(totals),
        nets=nets,
        partners=partners.ravel(),
        earnings=earnings.ravel(),
    )
    for first, end in batches(len(losers), window):
        _survey(company, first, end)

    def money(units: int) -> Decimal:
        return from_units(int(units), window.scale)

    def row(place: int, code: int) -> Loss:
        best = zip(partners[place], earnings[place], strict=True)
        found = tuple(Partner(names[item], money(units)) for item, units in best if units > 0)
        amounts = money(totals[code]), money(nets[place] - totals[code]), money(nets[place])
        return Loss(names[code], *amounts, int(counts[code]), found)

    return [row(place, code) for place, code in enumerate(losers)]


@kernel
def _survey(company: _Company, first: int, end: int) -> None:
    index = company.index
    for row in range(first, end):
        loser = company.losers[row]
        for entry in range(index.firsts[loser], index.firsts[loser + 1]):
            basket = index.baskets[entry]
            for line in range(index.starts[basket], index.starts[basket + 1]):
                company.earned[index.items[line]] += index.values[line]
                company.nets[row] += index.values[line]
        for entry in range(index.firsts[loser], index.firsts[loser + 1]):
            basket = index.baskets[entry]
            for line in range(index.starts[basket], index.starts[basket + 1]):
                item = index.items[line]
                if company.earned[item] > 0:
                    offer_partner(company, row * PARTNERS, item, company.earned[item])
                company.earned[item] = 0


@step
def offer_partner(company: _Company, first: int, item: int, earned: int) -> None:
    """Put an item in its place among the best, and move those behind it down."""
    for place in range(first, first + PARTNERS):
        rival, rival_earned = company.partners[place], company.earnings[place]
        if earned > rival_earned or (
            earned == rival_earned and company.ranks[item] < company.ranks[rival]
        ):
            company.partners[place], company.earnings[place] = item, earned
            item, earned = rival, rival_earned
