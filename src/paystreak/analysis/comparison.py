"""Sets on two sides, such as two months, and whether their change is more than noise.

Sides differ in size, so a set is judged by what it earns per basket, and by the share of baskets
that hold it. The error of either difference is summed by customer, so a regular's habit is one
piece of evidence however often it recurs.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from paystreak.analysis.explain import Tracer
from paystreak.model.baskets import Baskets
from paystreak.model.errors import counted
from paystreak.model.money import from_units
from paystreak.output.frames import Listing
from paystreak.output.table import name_of_set
from paystreak.output.terminal import text_table

ERRORS = 2.6
"""A change of so many standard errors is clear.

Two would do for a set that was named in advance. These sets were picked for doing well on one side,
and that alone makes the sides differ. `benchmarks/noise.py` counts the false alarms.
"""

_MEANING = """\
Change is in what a set earns per basket of the shop, so a busier side alone changes nothing, and
gain is the money that it comes to. It is clear if chance would hardly make one so large, allowing
for customers who repeat and for these sets having been picked from the same orders. Any other
change may be noise."""


class Difference(NamedTuple):
    """One set on both sides."""

    items: tuple[str, ...]
    before: Decimal
    """Its utility on the side that is compared against."""
    after: Decimal
    clear: bool
    """Whether the change is beyond noise."""
    count_before: int
    count_after: int
    change: float | None
    """In its utility per basket, as a fraction of that before. None if that was no gain."""
    gain: float
    """`after`, less what it would be if the set had earned as much per basket as before."""


def differences(
    sets: Sequence[tuple[str, ...]], before: Baskets, after: Baskets, errors: float = ERRORS
) -> list[Difference]:
    """The clear changes first, and the largest first among those and among the others."""
    sides, items = (before, after), {item for own in sets for item in own}
    tracers, noise = [Tracer(side, items) for side in sides], _Noise(before, after)
    rows = []
    for own in sets:
        traces = [tracer.trace(own) for tracer in tracers]
        holders, units = [each.baskets for each in traces], [each.values.sum(1) for each in traces]
        old, new = (from_units(int(units[at].sum()), sides[at].scale) for at in (0, 1))
        money = [units[at] / 10 ** sides[at].scale for at in (0, 1)]
        due = float(old) * len(after) / len(before)
        # The count of baskets is steadier than the money, which a few large orders can swing.
        scores = noise.score(holders, money), noise.score(holders, [1.0, 1.0])
        is_clear = any(score * np.sign(float(new) - due) >= errors for score in scores)
        change = float(new) / due - 1 if due > 0 else None
        counts = len(holders[0]), len(holders[1])
        rows.append(Difference(own, old, new, is_clear, *counts, change, float(new) - due))
    return sorted(rows, key=lambda row: (not row.clear, -abs(row.gain), row.items))


class _Noise:
    """The baskets of two sides, grouped by customer. One that has none is a group of its own."""

    def __init__(self, before: Baskets, after: Baskets) -> None:
        names = pl.concat([_group_names(before, "before"), _group_names(after, "after")])
        codes = names.rank("dense").cast(int).to_numpy()
        self._groups, self._count = np.split(codes, [len(before)]), int(codes.max()) + 1
        self._visits = [np.bincount(own, minlength=self._count) for own in self._groups]

    def score(self, holders: list[np.ndarray], amounts: list[Any]) -> float:
        """The rise in an amount per basket, in standard errors. Only the `holders` have any."""
        sizes = [len(own) for own in self._groups]
        sums = [
            np.bincount(groups[own], np.broadcast_to(amount, len(own)), self._count)
            for groups, own, amount in zip(self._groups, holders, amounts, strict=True)
        ]
        rate = (sums[0].sum() + sums[1].sum()) / sum(sizes)
        old, new = (own - rate * visits for own, visits in zip(sums, self._visits, strict=True))
        seen = ((new / sizes[1] - old / sizes[0]) ** 2).sum()
        # A small side may by luck have no large order, so it is taken to vary as the other does.
        pooled = ((old**2).sum() + (new**2).sum()) / (sizes[0] * sizes[1])
        rise = sums[1].sum() / sizes[1] - sums[0].sum() / sizes[0]
        return float(rise / np.sqrt(max(seen, pooled))) if pooled > 1e-18 else 0.0


def _group_names(baskets: Baskets, side: str) -> pl.Series:
    """A basket may be on both sides, if it meets both conditions, and is then known by its id."""
    names = side + pl.int_range(len(baskets), eager=True).cast(pl.String)
    for kind, known in (("order ", baskets.ids), ("customer ", baskets.customers)):
        names = names if known is None else (kind + known).fill_null(names)
    return names


def _verdict(row: Difference) -> str:
    if not row.clear:
        return ""
    return "down" if row.gain < 0 else "up" if row.count_before else "new"


class Comparison(Listing[Difference]):
    """A `Difference` per set, with the clear ones first. `sides` says what was compared."""

    def __init__(
        self, rows: Mapping[Any, list[Difference]], labels: Mapping[str, str], sides: Sequence[str]
    ) -> None:
        super().__init__(rows, labels)
        self.sides = tuple(sides)

    def to_polars(self) -> pl.DataFrame:
        """The fields of `Difference` and, if the items have them, `labels`."""
        amounts = (amount for row in self for amount in (row.before, row.after))
        money = pl.Decimal(38, max((-int(own.as_tuple().exponent) for own in amounts), default=0))
        kinds = [pl.List(pl.String), money, money, pl.Boolean, pl.Int64, pl.Int64, float, float]
        frame = self._frame(dict(zip(Difference._fields, kinds, strict=True)))
        frame = frame.with_columns(pl.col("change", "gain").round(6))
        return self._with_labels(frame, labels="items")

    def __str__(self) -> str:
        heading = "\n".join(self.sides)
        if not self:
            return f"{heading}\n\nNeither side has a set to compare."
        shown = self._select(
            "before",
            "after",
            "change",
            "gain",
            clear=pl.Series(list(map(_verdict, self))),
            baskets_before="count_before",
            baskets_after="count_after",
            items=pl.Series([name_of_set(row.items, self._labels) for row in self]),
        )
        clear = sum(row.clear for row in self)
        verdict = f"{clear:,} of {counted(len(self), 'set')} changed clearly."
        return f"{heading}\n\n{text_table(shown)}\n\n{verdict}\n{_MEANING}"
