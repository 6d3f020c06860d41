"""Columns and rows that look usual, but whose cells show that they mean something else."""

import re

import numpy as np
import polars as pl

from paystreak.baskets import Baskets
from paystreak.errors import OptionError
from paystreak.orders.columns import Columns, Header, simplified
from paystreak.orders.options import ReadOptions
from paystreak.orders.runs import Runs

_PROOF = 3  # So many baskets of several items do not show a pattern by chance.
_SAMPLE = 2_000
_SUBTOTAL = r"(?i)^((order|invoice|receipt|grand|sub) ?-?)?total:?$"


def refuse_lookalikes(
    baskets: Baskets, columns: Columns, options: ReadOptions, source: str
) -> None:
    """Ask about a column found by a vague name, if the first baskets speak against it."""
    starts = baskets.starts[: _SAMPLE + 1]
    sizes = np.diff(starts)
    if (sizes > 1).sum() < _PROOF:
        return
    firsts = starts[:-1].repeat(sizes)
    values = baskets.values[: starts[-1]]
    is_repeated = (values == values[firsts]).all()
    totals = np.unique(values[starts[:-1][sizes > 1]])
    is_vague = options.value is None and Header([columns.value or ""], source).usual("total")
    if is_vague and is_repeated and len(totals) >= _PROOF:
        raise OptionError(
            f"{source}: column {columns.value!r} is the same on each line of a basket, like the "
            "total of an order. Give --value, or --quantity and --price, for what a line is worth."
        )
    if options.item is None and simplified(columns.item).endswith(("no", "nr", "num", "number")):
        names = (baskets.names[item] for item in baskets.items[: starts[-1]])
        places = zip(names, sizes.repeat(sizes), strict=True)
        if all(re.fullmatch("[1-9][0-9]{0,4}", name) and int(name) <= n for name, n in places):
            raise OptionError(
                f"{source}: column {columns.item!r} counts 1, 2, 3 in each basket, like the "
                "number of a line. Give --item, for the column of products."
            )


def subtotals(runs: Runs, items: np.ndarray, ids: pl.Series, units: np.ndarray) -> np.ndarray:
    """The rows whose item is a word such as Total, and is worth just the rest of its basket."""
    worded = ids.str.contains(_SUBTOTAL).fill_null(False).to_numpy()
    if not worded.any():
        return np.empty(0, np.int64)
    baskets, is_worded = np.repeat(runs.baskets, runs.sizes), worded[items]
    rests = np.zeros(baskets.max() + 1, units.dtype)
    np.add.at(rests, baskets[~is_worded], units[~is_worded])
    return np.flatnonzero(is_worded & (units == rests[baskets]))
