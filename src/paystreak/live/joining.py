"""Baskets end to end, with all that is known of each."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from paystreak.baskets import Baskets
from paystreak.orders.assembly import concatenate

NO_BASKETS = Baskets(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int64), 0, ())


def joined(parts: Iterable[Baskets]) -> Baskets:
    """They have times only if all the parts do. Names that no basket holds are let go."""
    filled = [part for part in parts if len(part)]
    if len(filled) <= 1:
        return filled[0] if filled else NO_BASKETS
    columns: dict[str, Any] = {}
    times = [part.times for part in filled if part.times is not None]
    if len(times) == len(filled):
        columns["times"] = np.concatenate(times)
    for name in ("ids", "customers", "keys"):
        texts = [getattr(part, name) for part in filled]
        if any(text is not None for text in texts):
            import polars as pl

            columns[name] = pl.concat(
                pl.repeat(None, len(part), dtype=pl.String, eager=True) if text is None else text
                for part, text in zip(filled, texts, strict=True)
            )
    return replace(concatenate(list(map(trimmed, filled)), "the baskets"), **columns)


def trimmed(baskets: Baskets) -> Baskets:
    """The same baskets, with no names but those of their own items."""
    present = np.zeros(len(baskets.names), bool)
    present[baskets.items] = True
    names = [baskets.names[code] for code in np.flatnonzero(present).tolist()]
    labels = {name: baskets.labels[name] for name in baskets.labels.keys() & names}
    items = (np.cumsum(present, dtype=np.int32) - 1)[baskets.items]
    return replace(baskets, items=items, names=names, labels=labels)


def recoded(baskets: Baskets, names: Sequence[str]) -> Baskets:
    """The same baskets under other codes. `names` must hold all their items."""
    codes = {name: code for code, name in enumerate(names)}
    table = np.array([codes.get(name, -1) for name in baskets.names], np.int32)
    return replace(baskets, items=table[baskets.items], names=names)
