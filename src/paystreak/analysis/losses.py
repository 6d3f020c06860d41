"""The items that lose money in a window, beside what the rest of their baskets earn."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.engine.index import ItemIndex, batches, index_of
from paystreak.model.errors import counted
from paystreak.model.money import from_units
from paystreak.model.window import Window
from paystreak.output.frames import Listing
from paystreak.output.terminal import text_table

PARTNERS = 3
CAVEAT = "This is co-purchase, not cause: the rest might have sold without the item."
_NO_LOSS = "No item is sold at a loss."
_RETURNS = "These are below 0 only through returns and credit notes, not through a sale at a loss:"


class Partner(NamedTuple):
    """An item that is bought with a loss-making one."""

    item: str
    earned: Decimal
    """In the baskets that it shares with the loss-making item."""


class Loss(NamedTuple):
    """An item that loses money, beside the rest of its baskets."""

    item: str
    loss: Decimal
    """The sum of the item's own lines, which is below 0."""
    rest: Decimal
    """The sum of the other lines of its baskets."""
    net: Decimal
    count: int  # type: ignore[assignment]
    partners: tuple[Partner, ...]
    """The few items that earned the most in its baskets."""


class _Survey(Record):
    """What the baskets of each loss-making item earn, in all and by partner."""

    index: ItemIndex
    losers: Vector[Int32]
    ranks: Vector[int]  # By item: its place in the order of names, which settles ties.
    earned: Vector[int]  # By item, in the baskets of the loser at hand.
    nets: Vector[int]  # By loser.
    partners: Vector[Int32]  # PARTNERS per loser, best first.
    earnings: Vector[int]  # Of those partners. 0 where there are no more.


def find_losses(window: Window, top: int | None = None, *, returns: bool = False) -> list[Loss]:
    """The items whose lines add up to less than 0, worst first.

    They are those that were sold at a loss or, with `returns`, those that only returns put there.
    """
    (_, items, values), names = window.lines, window.names
    totals = np.zeros(len(names), np.int64)
    np.add.at(totals, items, values)
    sales = totals.copy()
    if (returned := window.baskets.returned) is not None:
        np.subtract.at(sales, items[returned], values[returned])
    codes = np.flatnonzero((totals < 0) & ((sales >= 0) == returns)).tolist()
    losers = sorted(codes, key=lambda code: (totals[code], names[code]))[:top]
    if not losers:
        return []
    counts, nets = np.bincount(items), np.zeros(len(losers), np.int64)
    partners = np.zeros((len(losers), PARTNERS), np.int32)
    earnings = np.zeros((len(losers), PARTNERS), np.int64)
    survey = _Survey(
        index=index_of(window),
        losers=losers,
        ranks=np.argsort(sorted(range(len(names)), key=names.__getitem__)),
        earned=np.zeros_like(totals),
        nets=nets,
        partners=partners.ravel(),
        earnings=earnings.ravel(),
    )
    for first, end in batches(len(losers), window):
        _survey(survey, first, end)

    def money(units: int) -> Decimal:
        return from_units(int(units), window.scale)

    def row(place: int, code: int) -> Loss:
        best = zip(partners[place], earnings[place], strict=True)
        found = tuple(Partner(names[item], money(units)) for item, units in best if units > 0)
        amounts = money(totals[code]), money(nets[place] - totals[code]), money(nets[place])
        return Loss(names[code], *amounts, int(counts[code]), found)

    return [row(place, code) for place, code in enumerate(losers)]


@kernel
def _survey(survey: _Survey, first: int, end: int) -> None:
    index = survey.index
    for row in range(first, end):
        loser = survey.losers[row]
        for entry in range(index.firsts[loser], index.firsts[loser + 1]):
            basket = index.baskets[entry]
            for line in range(index.starts[basket], index.starts[basket + 1]):
                survey.earned[index.items[line]] += index.values[line]
                survey.nets[row] += index.values[line]
        for entry in range(index.firsts[loser], index.firsts[loser + 1]):
            basket = index.baskets[entry]
            for line in range(index.starts[basket], index.starts[basket + 1]):
                item = index.items[line]
                if survey.earned[item] > 0:
                    offer_partner(survey, row * PARTNERS, item, survey.earned[item])
                survey.earned[item] = 0


@step
def offer_partner(survey: _Survey, first: int, item: int, earned: int) -> None:
    """Put an item in its place among the best, and move those behind it down."""
    for place in range(first, first + PARTNERS):
        rival, rival_earned = survey.partners[place], survey.earnings[place]
        if earned > rival_earned or (
            earned == rival_earned and survey.ranks[item] < survey.ranks[rival]
        ):
            survey.partners[place], survey.earnings[place] = item, earned
            item, earned = rival, rival_earned


class Losses(Listing[Loss]):
    """A `Loss` per item that was sold at a loss, worst first. With `by`, one key after another."""

    def __init__(
        self, windows: Mapping[Any, Window], top: int | None, *, returns: bool = False
    ) -> None:
        self._windows, self._top, self._is_of_returns = windows, top, returns
        found = {key: find_losses(own, top, returns=returns) for key, own in windows.items()}
        super().__init__(found, next((window.labels for window in windows.values()), {}))
        self._scale = next((window.scale for window in windows.values()), 0)

    @cached_property
    def returns(self) -> Losses:
        """The same for the items that are below 0 only because more came back than was sold."""
        return Losses(self._windows, self._top, returns=True)

    def to_polars(self) -> pl.DataFrame:
        """A row per item, with its partners and what they earned as lists."""
        rows, labels, money = self._rows, self._labels, pl.Decimal(38, self._scale)
        texts = pl.List(pl.String)
        partners = [[partner.item for partner in row.partners] for row in rows]
        columns: dict[str, tuple[list[Any] | None, Any]] = {
            "key": (self._keys, pl.String),
            "item": ([row.item for row in rows], pl.String),
            "label": ([labels.get(row.item, row.item) for row in rows], pl.String),
            "loss": ([row.loss for row in rows], money),
            "rest": ([row.rest for row in rows], money),
            "net": ([row.net for row in rows], money),
            "count": ([row.count for row in rows], pl.Int64),
            "partners": (partners, texts),
            "partner_labels": ([[labels.get(i, i) for i in own] for own in partners], texts),
            "partner_earnings": ([[p.earned for p in r.partners] for r in rows], pl.List(money)),
        }
        frame = pl.DataFrame(
            pl.Series(name, *column) for name, column in columns.items() if column[0] is not None
        )
        return frame if labels else frame.drop("label", "partner_labels")

    def __str__(self) -> str:
        if self._is_of_returns:
            return self._text("loss")
        sold = self._text("loss", "rest", "net") + f"\n\n{CAVEAT}" if self else _NO_LOSS
        return f"{sold}\n\n{_RETURNS}\n\n{self.returns}" if self.returns else sold

    def _text(self, *amounts: str) -> str:
        item, partners = ("label", "partner_labels") if self._labels else ("item", "partners")
        shown = self.to_polars().select(
            *(["key"] if self._keys else []),
            *amounts,
            baskets="count",
            item=item,
            best_partners=pl.col(partners).list.join(" | "),
        )
        return text_table(shown.drop("best_partners") if self._is_of_returns else shown)

    def footnote(self) -> str:
        """What the text says beside its rows, for those who take them in another format."""
        note = CAVEAT if self else _NO_LOSS
        if not self.returns:
            return note
        others = counted(len(self.returns), "item")
        return f"{note} Left out {others} that only returns put below 0."
