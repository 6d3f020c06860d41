"""Columns that have a usual name, but whose cells show that they mean something else."""

import re

import numpy as np

from paystreak.baskets import Baskets
from paystreak.errors import OptionError
from paystreak.orders.columns import Columns, Header, simplified
from paystreak.orders.options import ReadOptions

_PROOF = 3  # So many baskets of several items do not show a pattern by chance.
_SAMPLE = 2_000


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
