"""Synthetic baskets with quantities and profits.

The method is that of Agrawal and Srikant, "Fast algorithms for mining association rules" (1994).
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from paystreak.baskets import Baskets, starts_of
from paystreak.errors import LimitError, OptionError
from paystreak.options import sort_options
from paystreak.orders.assembly import Numbers
from paystreak.orders.clocks import EARLIEST, LATEST
from paystreak.orders.kernels.coding import factorize
from paystreak.orders.kernels.quest import Quest, fill_baskets
from paystreak.orders.options import GenerateOptions
from paystreak.times import DAY, SECOND, to_micros

MAX_LINES = 200_000_000
"""The most lines to make in one piece."""


def generate(**options: Any) -> Baskets:
    """IBM Quest baskets. The options are the fields of `GenerateOptions`.

    >>> len(generate(baskets=1000, basket_size=10, pattern_size=6, seed=1))
    1000
    """
    [chosen] = sort_options(options, GenerateOptions)
    if chosen.baskets * chosen.basket_size > MAX_LINES:
        raise LimitError(f"more than {MAX_LINES:,} lines at once: use generate_chunks")
    return next(generate_chunks(chosen, max(1, chosen.baskets)))


def generate_chunks(options: GenerateOptions, size: int | None = None) -> Iterator[Baskets]:
    """The baskets of `generate`, `size` at a time. Each chunk has its own item codes."""
    size = size or int(10**6 / options.basket_size)
    for_shop, for_sizes, for_gaps = np.random.default_rng(options.seed).spawn(3)
    quest, start, elapsed = _open_shop(options, for_shop), _start(options), 0
    for first in range(0, max(1, options.baskets), size):
        count = min(size, options.baskets - first)
        quest.sizes = sizes = 1 + for_sizes.poisson(options.basket_size - 1, count)
        fill_baskets(quest)
        ids = quest.ids.take()
        items, firsts = factorize(ids)
        times = None
        if start is not None:
            gaps = for_gaps.exponential(DAY / options.per_day, count).astype(np.int64)
            clock = elapsed + starts_of(gaps)
            times, elapsed = start + clock[:-1] // SECOND * SECOND, int(clock[-1])
        values, names = quest.values.take(), Numbers(ids[firsts])
        yield Baskets(starts_of(sizes), items, values, 0, names, times=times)


def _start(options: GenerateOptions) -> int | None:
    if options.start is None:
        return None
    try:
        start = to_micros(options.start)
    except ValueError as error:
        raise OptionError(f"--start: {error}") from None
    if not EARLIEST <= start <= LATEST - options.baskets / options.per_day * DAY:
        raise OptionError("--start and --per-day must keep the times within the years 1000 to 9000")
    return start


def _open_shop(options: GenerateOptions, random: np.random.Generator) -> Quest:
    patterns = _patterns(options, random)
    weights = random.exponential(size=options.patterns)
    per_shelf = ("on_shelf", "profits", "last_basket")
    return Quest(
        state=int(random.integers(2**62)),
        max_quantity=options.max_quantity,
        negatives=options.negatives,
        drift=options.drift,
        pattern_starts=starts_of(np.array(list(map(len, patterns)))),
        pattern_shelves=np.concatenate(patterns),
        cumulative=np.cumsum(weights / weights.sum()),
        corruption=random.normal(0.5, 0.1, options.patterns).clip(0, 1),
        **{name: np.zeros(options.catalogue, np.int64) for name in per_shelf},
    )


def _patterns(options: GenerateOptions, random: np.random.Generator) -> list[list[int]]:
    """Sets of shelves. Each takes some of its shelves from the one before."""
    sizes = 1 + random.poisson(options.pattern_size - 1, options.patterns)
    shares = random.exponential(0.5, options.patterns).clip(max=1)
    patterns: list[list[int]] = [[]]
    for size, share in zip(sizes.clip(max=options.catalogue).tolist(), shares, strict=True):
        kept = random.permutation(patterns[-1])[: round(size * share)].tolist()
        fresh = random.choice(options.catalogue, size, replace=False).tolist()
        patterns.append(list(dict.fromkeys(kept + fresh))[:size])
    return patterns[1:]
