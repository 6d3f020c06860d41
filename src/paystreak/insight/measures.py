"""Measures of sets, worked out in bulk over their window.

Those of money are weighted where the window is. Those of counts never are.
"""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import polars as pl

from paystreak.answers.frames import money
from paystreak.answers.itemsets import Itemsets
from paystreak.answers.order import Alphabet
from paystreak.answers.output import MEASURES, checked_measures
from paystreak.errors import OptionError
from paystreak.insight.tally import tally
from paystreak.window import Window


class Measured(NamedTuple):
    """A set with all its measures. A ratio is None where it has no value."""

    items: tuple[str, ...]
    utility: Decimal
    count: int  # type: ignore[assignment]
    share: float
    """Its utility as a fraction of the window's positive values."""
    support: float
    """The fraction of the window's baskets that hold it."""
    lift: float | None
    """Its support over the product of its items' supports."""
    contributions: list[Decimal]
    """What each item earns in its baskets. They sum to its utility."""
    largest_share: float
    """The fraction of its utility that comes from its best basket."""
    customers: int | None = None
    """How many known customers bought it."""
    added: Decimal | None = None
    """In a diverse list, what it earns on lines that no earlier row covers."""


def add_measures(itemsets: Itemsets, names: Iterable[str]) -> Itemsets:
    """The same rows with a column for each measure. No names at all stand for all."""
    wanted, window = checked_measures(names) or ["all"], itemsets.window
    if window is None:
        raise OptionError("measures need the sets' window: ask them of a report's `itemsets`")
    alphabet = Alphabet(itemsets.ordered().sets, itemsets.catalog.names)
    starts, ranks = alphabet.lists()
    codes = alphabet.spelling.codes.view()
    by_name = codes[alphabet.spelling.rank_of.view()[codes].argsort()]
    return itemsets.with_columns(**measure(window, starts, by_name[ranks], wanted))


def measured_rows(itemsets: Itemsets) -> list[Measured]:
    """Each row with all its measures, for an answer that is short enough to be read."""
    columns = add_measures(itemsets, ["all"]).columns
    lists = {name: columns[name].to_list() for name in Measured._fields if name in columns}
    return [
        Measured(*row, **{name: values[place] for name, values in lists.items()})
        for place, row in enumerate(itemsets)
    ]


def measure(
    window: Window, starts: np.ndarray, items: np.ndarray, names: list[str]
) -> dict[str, pl.Series]:
    """Columns for the sets that hold items[starts[s]:starts[s + 1]], by checked names."""
    has_customers = window.baskets.customers is not None
    if "customers" in names and not has_customers and len(window):
        raise OptionError(
            "--measures customers needs each basket's customer: name it by --customer"
        )
    if "all" in names:
        names = [name for name in MEASURES if name != "customers" or has_customers or name in names]
    found = tally(window, starts, items, customers="customers" in names)
    with np.errstate(all="ignore"):
        # In logarithms, since the product of a long set's supports is too small for a float.
        supports = np.log(
            np.bincount(window.lines.items, minlength=len(window.names)) / len(window)
        )
        chance = np.add.reduceat(supports[items], starts[:-1])
        ratios = {
            "share": found.utilities / window.gross,
            "support": found.counts / len(window),
            "lift": np.exp(np.log(found.counts / len(window)) - chance),
            "largest_share": np.where(found.utilities > 0, found.largest / found.utilities, np.nan),
        }

    def column(name: str) -> pl.Series:
        if name == "contributions":
            return _lists(money(found.contributions, window.scale), starts)
        if name == "customers":
            return pl.Series(found.customers)
        values = pl.Series(np.where(np.isfinite(ratios[name]), ratios[name], np.nan)).fill_nan(None)
        return values.round_sig_figs(12) if name == "lift" else values

    return {name: column(name) for name in names}


def _lists(values: pl.Series, starts: np.ndarray) -> pl.Series:
    """A list for each run values[starts[r]:starts[r + 1]], none of which is empty."""
    rows = pl.Series("row", np.arange(len(starts) - 1).repeat(np.diff(starts))).set_sorted()
    frame = values.to_frame("value").with_columns(rows)
    return frame.group_by("row", maintain_order=True).agg("value")["value"]
