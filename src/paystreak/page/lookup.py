"""The data behind the page's search box: every product that sold, with its best partners."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from paystreak.analysis.partners import best_partners
from paystreak.model.baskets import Baskets

_MANY_PRODUCTS = 10_000


def lookup_data(baskets: Baskets) -> dict[str, Any]:
    """Lists with an entry per product, best-selling first. They are flat, to keep the page small.

    A product's `partners` are numbers in threes: the partner's place in these lists, the baskets
    that the two share, and those that chance would give. If it has none that is clear, it has the
    next best, and is listed as `unsure`. `ids` has only those that tell namesakes apart.
    """
    counts = np.bincount(baskets.items, minlength=len(baskets.names))
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    money, places = np.zeros(len(counts), np.int64), np.zeros(len(counts), np.int64)
    np.add.at(money, baskets.items, baskets.values)
    places[order] = np.arange(len(order))
    found = best_partners(baskets, least_customers=3 if len(order) > _MANY_PRODUCTS else 2)
    columns = places[found.items], found.counts, np.rint(found.by_chance).astype(np.int64)
    triples = np.stack(columns, axis=2).reshape(len(counts), -1)[order].tolist()
    clear = found.are_clear.sum(1)[order]
    others = np.count_nonzero(found.counts[order, :2], axis=1)
    lengths = (3 * np.where(clear, clear, others)).tolist()
    ids = [baskets.names[code] for code in order.tolist()]
    labels = [baskets.labels.get(id, id) for id in ids]
    uses = Counter(labels)
    numbers = {label: number for number, label in enumerate(uses)}
    return {
        "labels": list(uses),
        "names": [numbers[label] for label in labels],
        "ids": [id if uses[label] > 1 else "" for id, label in zip(ids, labels, strict=True)],
        "counts": counts[order].tolist(),
        "money": (money[order] / 10**baskets.scale).round(2).tolist(),
        "unsure": np.flatnonzero((clear == 0) & (others > 0)).tolist(),
        "partners": [own[:length] for own, length in zip(triples, lengths, strict=True)],
    }
