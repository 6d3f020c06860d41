"""`losses`: the items that lose money, beside what the rest of their baskets earn."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from paystreak.insight.losers import CAVEAT, Loss, find_losses
from paystreak.insight.sheets import Sheet, table_text
from paystreak.options import whole_number
from paystreak.orders.reading import read_orders
from paystreak.query import Query
from paystreak.windows.last import last_window
from paystreak.windows.period import Period
from paystreak.windows.schedule import Schedule


class Losses(Sheet):
    """A `Loss` per item, worst first. With `by`, the rows of one key after another."""

    def __init__(
        self, rows: list[Loss], keys: list[str] | None, labels: Mapping[str, str], scale: int
    ) -> None:
        self._rows, self._keys, self._labels, self._scale = rows, keys, labels, scale

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Loss]:
        return iter(self._rows)

    def __getitem__(self, index: int) -> Loss:
        return self._rows[index]

    def to_polars(self) -> pl.DataFrame:
        """A row per item, with its partners and what they earned as lists."""
        rows, labels, money = self._rows, self._labels, pl.Decimal(38, self._scale)
        partners = [[partner.item for partner in row.partners] for row in rows]
        columns: dict[str, tuple[list[Any] | None, Any]] = {
            "key": (self._keys, pl.String),
            "item": ([row.item for row in rows], pl.String),
            "label": ([labels.get(row.item, row.item) for row in rows], pl.String),
            "loss": ([row.loss for row in rows], money),
            "rest": ([row.rest for row in rows], money),
            "net": ([row.net for row in rows], money),
            "count": ([row.count for row in rows], pl.Int64),
            "partners": (partners, pl.List(pl.String)),
            "partner_labels": (
                [[labels.get(i, i) for i in p] for p in partners],
                pl.List(pl.String),
            ),
            "partner_earnings": (
                [[p.earned for p in row.partners] for row in rows],
                pl.List(money),
            ),
        }
        frame = pl.DataFrame(
            pl.Series(name, *column) for name, column in columns.items() if column[0] is not None
        )
        return frame if labels else frame.drop("label", "partner_labels")

    def __str__(self) -> str:
        if not self._rows:
            return "No item loses money."
        item, partners = ("label", "partner_labels") if self._labels else ("item", "partners")
        shown = self.to_polars().select(
            *(["key"] if self._keys else []),
            *("loss", "rest", "net"),
            baskets="count",
            item=item,
            best_partners=pl.col(partners).list.join(" | "),
        )
        return f"{table_text(shown)}\n\n{CAVEAT}"


def losses(orders: Any, *, top: int | None = None, **options: Any) -> Losses:
    """Each item whose lines add up to less than 0, or the worst `top` of them.

    It shows co-purchase, not cause. The options are those of `Period`, `Schedule` and `read`.

    >>> [row] = losses([{"mug": -2, "tea": 5}, {"mug": -2, "cake": 1}, {"tea": 5}])
    >>> row.item, row.loss, row.rest, row.net, row.partners[0].item
    ('mug', Decimal('-4'), Decimal('6'), Decimal('2'), 'tea')
    """
    most = None if top is None else whole_number("top", top)
    baskets, (period, schedule) = read_orders(orders, options, Period, Schedule)
    rows: list[Loss] = []
    keys: list[str] = []
    scale = baskets.scale
    for key, own in ({"": baskets} if baskets.keys is None else baskets.by_key()).items():
        window = last_window(own, Query(), period, schedule)
        found, scale = find_losses(window, most), window.scale
        rows += found
        keys += [key] * len(found)
    return Losses(rows, None if baskets.keys is None else keys, baskets.labels, scale)
