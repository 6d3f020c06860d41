"""A varied list: a set is left out if it shares two items with a row above."""

from __future__ import annotations

from collections.abc import Collection
from itertools import combinations, pairwise

import numpy as np

from paystreak.engine.sets import Sets


def pick_varied(ranked: Sets, top: int | None, included: Collection[int]) -> Sets:
    """The first `top` rows. The `included` items are in every set, so no pair of them counts."""
    starts, items = (own.tolist() for own in ranked.lists())
    taken: set[tuple[int, int]] = set()
    picks, everywhere = [], set(combinations(sorted(included), 2))
    for row, (start, end) in enumerate(pairwise(starts)):
        pairs = set(combinations(sorted(items[start:end]), 2)) - everywhere
        if taken.isdisjoint(pairs):
            taken |= pairs
            picks.append(row)
            if len(picks) == top:
                break
    return ranked[np.array(picks, np.int64)]
