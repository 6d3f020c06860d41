"""Returns, set against the sales that they undo.

A credit note is a basket with negative quantities and no positive one. Each of its returns goes to
the same customer's latest earlier basket with that item, so the sets that held the sale lose it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl

from paystreak.model.baskets import NO_CUSTOMER


class Matching(NamedTuple):
    """Where each line belongs once the returns have been matched."""

    owners: np.ndarray
    """Per line, its basket."""
    undone: np.ndarray
    """The lines of the sales that came back whole, with those of their returns."""
    returns: np.ndarray
    """The lines of credit notes."""
    matched: np.ndarray
    """Those of them that found a sale."""


def match_returns(
    owners: np.ndarray,
    items: np.ndarray,
    quantities: np.ndarray,
    values: np.ndarray,
    buyers: np.ndarray,
    turns: np.ndarray,
) -> Matching:
    """Move each return that has a sale into that sale's basket.

    The first four arrays are per line, and `owners` has its basket. `buyers` and `turns` are per
    basket: its customer's code, and its rank in time.
    """
    has_sale = np.zeros(len(buyers), bool)
    has_sale[owners[quantities > 0]] = True
    returns = np.flatnonzero(quantities < 0)
    returns = returns[~has_sale[owners[returns]]]
    known = returns[buyers[owners[returns]] != NO_CUSTOMER]
    pairs = buyers[owners].astype(np.int64) << 32 | items
    lines = pl.DataFrame({"pair": pairs, "basket": owners, "turn": turns[owners]})
    lines = lines.with_row_index("line")
    related = lines.filter(pl.col("pair").is_in(np.unique(pairs[known])))
    sales = related.filter(quantities[related["line"].to_numpy()] > 0)
    moves = (
        lines[known]
        .sort("turn", maintain_order=True)
        .join_asof(
            sales.select("pair", "turn", sale="basket").sort("turn"),
            on="turn",
            by="pair",
            check_sortedness=False,
        )
        .drop_nulls("sale")
    )
    owners = owners.copy()
    owners[moves["line"].to_numpy()] = moves["sale"].to_numpy()
    own = related["line"].to_numpy()
    _, groups = np.unique(owners[own].astype(np.int64) << 32 | items[own], return_inverse=True)
    is_undone = np.zeros(len(own), bool)
    is_undone[groups[np.isin(own, moves["line"].to_numpy())]] = True
    for amounts in (quantities, values):
        sums = np.zeros(len(own), amounts.dtype)
        np.add.at(sums, groups, amounts[own])
        is_undone &= sums == 0
    return Matching(owners, own[is_undone[groups]], returns, moves["line"].to_numpy())
