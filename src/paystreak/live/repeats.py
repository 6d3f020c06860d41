"""Telling the baskets of an input that an earlier run has counted."""

from __future__ import annotations

import hashlib

import numpy as np
import polars as pl

from paystreak.baskets import Baskets, starts_of
from paystreak.live.joining import trimmed
from paystreak.money import PLACES


def repeats_of_file(baskets: Baskets, earlier: Baskets) -> np.ndarray:
    """A mask of the baskets that were in an earlier, shorter form of the same file."""

    def numbered(prints: np.ndarray) -> pl.Series:  # Equal baskets cancel one for one.
        frame = pl.DataFrame({"print": prints})
        return frame.with_columns(nth=pl.int_range(pl.len()).over("print")).hash_rows()

    return np.isin(numbered(_prints(baskets)).to_numpy(), numbered(_prints(earlier)).to_numpy())


def repeats_of_window(baskets: Baskets, window: Baskets, *, has_moved: bool) -> np.ndarray:
    """A mask of the baskets with the id, time and lines of one in the window.

    If the window `has_moved` and the input holds its first basket, those before it were counted.
    """
    if any(part is None for part in (baskets.ids, baskets.times, window.ids, window.times)):
        return np.zeros(len(baskets), bool)
    assert baskets.ids is not None
    prints, known = _prints(baskets), _prints(window)
    named = baskets.ids.is_not_null().to_numpy()
    repeats = np.isin(prints, known) & named
    if has_moved and len(window):
        repeats[: np.argmax((prints == known[0]) & named)] = True
    return repeats


def digest_of(baskets: Baskets) -> bytes:
    """The same for the same baskets, in any process and with any release of Polars."""
    digest = hashlib.sha256(repr([baskets.scale, list(baskets.names)]).encode())
    for array in (baskets.starts, baskets.items, baskets.values, baskets.times):
        digest.update(b"" if array is None else array.tobytes())
    for column in (baskets.ids, baskets.keys):
        digest.update(b"" if column is None else str(column.str.join("\0").item()).encode())
    return digest.digest()


def _prints(baskets: Baskets) -> np.ndarray:
    """A hash per basket, whatever its codes, its scale and the order of its lines."""
    baskets = trimmed(baskets)
    names = pl.Series(list(baskets.names), dtype=pl.String).hash().to_numpy()
    millionths = baskets.values * 10 ** (PLACES - baskets.scale)
    lines = pl.DataFrame({"item": names[baskets.items], "value": millionths}).hash_rows()
    sums = np.diff(starts_of(lines.to_numpy().view(np.int64))[baskets.starts])
    columns = {"lines": sums, "time": baskets.times, "id": baskets.ids, "key": baskets.keys}
    known = {name: column for name, column in columns.items() if column is not None}
    return pl.DataFrame(known).hash_rows().to_numpy()
