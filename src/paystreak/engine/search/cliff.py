"""Refusing an answer that is too large, with the basket that causes it.

One basket of n items that is worth more than the threshold makes up to 2 ** n sets qualify. The
manual calls this the cliff.
"""

from __future__ import annotations

from math import comb

import numpy as np

from paystreak.compiled.kernel import kernel
from paystreak.engine.limits import Limits
from paystreak.model.errors import LimitError
from paystreak.model.money import from_units, plain
from paystreak.model.query import Query
from paystreak.model.window import Window

_BUCKETS = 4096
_MOST_RICH_BASKETS = 8


def refuse_certain_excess(window: Window, query: Query, limits: Limits, max_results: int) -> None:
    """Refuse at once, where one basket proves that the answer is too large."""
    for basket in _rich_baskets(window, query, limits.threshold, max_results.bit_length()):
        values = _sure_values(window, query, basket, limits.threshold)
        too_small = sum(comb(len(values), size) for size in range(min(limits.min_size, 64)))
        if limits.min_size <= 64 and _subsets(values, limits.threshold) > max_results + too_small:
            raise _refusal(window, query, limits, _excess(max_results), basket)


def too_many_results(
    window: Window, query: Query, limits: Limits, max_results: int, found: int
) -> LimitError:
    """The error for a search that outgrew its limits after finding this many sets."""
    problem = _excess(max_results) if found > max_results else "the search outgrew its memory"
    rich = [] if limits.min_count > 1 else _rich_baskets(window, query, limits.threshold, 2)
    subsets = {
        basket: _subsets(_own_lines(window, query, basket)[1], limits.threshold) for basket in rich
    }
    causes = [basket for basket in rich if subsets[basket] > min(found, max_results) / 10]
    return _refusal(
        window, query, limits, problem, max(causes, key=subsets.__getitem__, default=-1)
    )


def guess_from_one_basket(window: Window, query: Query, limits: Limits) -> int:
    """What the last of the `top` sets earns, if they are the longest basket less an item each."""
    values = _own_lines(window, query, int(np.diff(window.lines.starts).argmax()))[1]
    gains = np.sort(values[values > 0])[-limits.max_size :]
    if limits.min_count > 1 or len(gains) < limits.top:
        return 0
    return int(gains.sum() - gains[limits.top - 1])


def _excess(max_results: int) -> str:
    return f"the answer has more than {max_results:,} sets (`max_results`)"


def _refusal(window: Window, query: Query, limits: Limits, problem: str, basket: int) -> LimitError:
    remedies = {
        "`min_count=5`": limits.min_count == 1,
        "`max_size=3`": limits.max_size > 3,
        "`closed`": not limits.closed,
        "`top=20`": not limits.top,
        "a smaller `top`": limits.top > 1,
        "a higher `min_share`": query.min_share is not None,
        "a higher `min_average`": query.min_average is not None,
        "a higher `min_utility`": query.min_share is None,
    }
    *first, last = (remedy for remedy, helps in remedies.items() if helps)
    cause = f" {_describe(window, query, basket)}" if basket >= 0 else ""
    return LimitError(f"{problem}.{cause} Try {', '.join(first)} or {last}.")


def _describe(window: Window, query: Query, basket: int) -> str:
    baskets, values = window.baskets, _own_lines(window, query, basket)[1]
    name = baskets.name(basket, window.first)
    when = "" if baskets.times is None else f", {baskets.time(basket):%Y-%m-%d %H:%M}"
    worth = plain(from_units(int(np.maximum(values, 0).sum()), window.scale))
    return (
        f"Basket {name} ({len(values):,} items worth {worth}{when}) reaches the threshold"
        " by itself, and so do very many of its subsets."
    )


def _rich_baskets(window: Window, query: Query, threshold: int, min_lines: int) -> list[int]:
    """The longest few baskets that are worth the threshold by themselves."""
    starts, _, values = window.lines
    sizes = np.diff(starts)
    rich = np.flatnonzero(sizes >= min_lines)
    gains = np.zeros(len(rich), np.int64)
    _sum_gains(starts, values, rich, gains)
    rich = rich[gains >= threshold]
    return rich[np.argsort(-sizes[rich], kind="stable")[:_MOST_RICH_BASKETS]].tolist()


@kernel
def _sum_gains(
    starts: np.ndarray, values: np.ndarray, baskets: np.ndarray, sums: np.ndarray
) -> None:
    for place, basket in enumerate(baskets):
        for line in range(starts[basket], starts[basket + 1]):
            sums[place] += max(values[line], 0)


def _own_lines(window: Window, query: Query, basket: int) -> tuple[np.ndarray, np.ndarray]:
    starts, items, values = window.lines
    own = slice(starts[basket], starts[basket + 1])
    allowed = ~np.isin(items[own], window.excluded(query))
    return items[own][allowed], values[own][allowed]


def _sure_values(window: Window, query: Query, basket: int, threshold: int) -> np.ndarray:
    """A basket's values, less the losses of other baskets that could hold its rich subsets."""
    starts, items, values = window.lines
    own_items, own_values = _own_lines(window, query, basket)
    gains = np.zeros(len(window.names), np.int64)
    gains[own_items] = np.maximum(own_values, 0)
    # Differences of a running sum are right even where the sum itself wraps.
    overlaps = np.diff(np.concatenate([[0], np.cumsum(gains[items])])[starts])
    overlaps[basket] = 0
    lines = np.repeat(overlaps >= threshold, np.diff(starts)) & (values < 0)
    losses = np.zeros_like(gains)
    np.add.at(losses, items[lines], values[lines])
    return own_values + losses[own_items]


def _subsets(values: np.ndarray, threshold: int) -> float:
    """At least this many subsets of the values reach the threshold.

    Leaving out a gain or taking in a loss spends some of the slack. Costs are rounded up.
    """
    slack = int(np.maximum(values, 0).sum()) - threshold
    if slack < 0:
        return 0
    unit = slack // _BUCKETS + 1
    ways = np.zeros(slack // unit + 1)
    ways[0] = 1
    for cost in np.sort(-(-np.abs(values) // unit)).tolist():
        if cost >= len(ways) or ways.max() > 1e30:
            break
        ways[cost:] += ways[: len(ways) - cost].copy()
    return float(ways.sum())
