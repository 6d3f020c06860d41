"""The few Polars columns that every part makes. Polars is imported only when one is needed.

Its import takes longer than a small search, and its threads do not survive a fork.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from paystreak.model.errors import PaystreakError

if TYPE_CHECKING:
    import polars as pl


def text_column(cells: Sequence[str | None]) -> pl.Series:
    import polars as pl

    return pl.Series(cells, dtype=pl.String)


def cells_at(column: pl.Series, which: slice | np.ndarray) -> pl.Series:
    """`column[which]`, without the cast of indexes in which Polars turns Ctrl-C into TypeError."""
    import polars as pl

    return column[which if isinstance(which, slice) else pl.Series(which.astype(np.uint32))]


def money_column(units: Any, scale: int) -> pl.Series:
    """Whole units of 10 ** -scale as an exact decimal column."""
    import polars as pl

    refuse_if_forked()
    return pl.Series(units).cast(pl.Decimal(38, scale)) * pl.Series([Decimal(1).scaleb(-scale)])


def as_lists(lines: pl.DataFrame, starts: np.ndarray) -> pl.DataFrame:
    """A row of lists for each run lines[starts[r]:starts[r + 1]] that is not empty."""
    import polars as pl

    runs = pl.Series("run", np.arange(len(starts) - 1).repeat(np.diff(starts))).set_sorted()
    return lines.with_columns(runs).group_by("run", maintain_order=True).agg(pl.all()).drop("run")


def refuse_if_forked() -> None:
    """Call it before work on tables, which would wait for ever for threads that are gone."""
    if _owner_of_threads not in (None, os.getpid()):
        raise PaystreakError(
            "this process was forked from one that had used Polars, which cannot work on tables"
            " after that. Start it with multiprocessing.get_context('spawn')."
        )


_owner_of_threads: int | None = None


def _before_fork() -> None:
    """Note whether Polars has started its threads. Only Linux shows it, so elsewhere assume so."""
    global _owner_of_threads
    if _owner_of_threads is None and "polars" in sys.modules:
        names = []
        for thread in Path("/proc/self/task").glob("*/comm"):
            with suppress(OSError):  # It has just ended.
                names.append(thread.read_text())
        if not names or any(name.startswith(("polars-", "async-executor")) for name in names):
            _owner_of_threads = os.getpid()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)
