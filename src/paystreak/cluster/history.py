"""The baskets of a job on a cluster: at hand, or left in Parquet files for the workers to read."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from paystreak.inputs import finished_input, tell_reading, within_period
from paystreak.keywords import Options
from paystreak.model.account import summed
from paystreak.model.baskets import NO_BASKETS, Baskets, joined, recoded, starts_of
from paystreak.model.errors import InputError
from paystreak.orders.assembly import assemble
from paystreak.orders.exact import Exact
from paystreak.orders.options import ReadOptions
from paystreak.orders.reading import files_needed, read_orders
from paystreak.orders.sources import Stored, files_in, has_parquet_name, name_of

if TYPE_CHECKING:
    import polars as pl

    from paystreak.cluster.client import Cluster


@dataclass(frozen=True)
class History:
    """Baskets in stream order. It can be cut, and a cut can be sent to a worker to `load`."""

    index: Baskets
    """The baskets themselves or, with `reading`, their times and keys and where they lie.

    A line then stands for the piece of a basket that one file holds: its item is the file's path,
    and its value is the piece's place among that file's baskets.
    """
    reading: ReadOptions | None = None

    @staticmethod
    def of(orders: Any, options: Options, cluster: Cluster, *, by_time: bool) -> History:
        """The baskets that count. Parquet files are only surveyed, each by a worker."""
        files = files_in(orders) or []
        are_for_workers = bool(files) and all(map(_is_for_workers, files))
        if not are_for_workers or _looks_across_files(options.reading):
            return History(finished_input(orders, options, by_time=by_time))
        files = files_needed(files, options.reading, options.period)
        paths = [name_of(own.absolute() if isinstance(own, Path) else own) for own in files]
        named = {*options.query.include, *options.query.exclude}
        surveys = list(cluster.map(partial(_survey, reading=options.reading, named=named), paths))
        accounts = [read.account for _, read in surveys]
        if not _stand_alone(accounts) or _may_overlap([own for own, _ in surveys]):
            return History(finished_input(orders, options, by_time=by_time))
        index = _index(paths, surveys)
        tell_reading(index)
        return History(within_period(index, options, by_time=by_time), options.reading)

    @property
    def catalog(self) -> Baskets:
        """Baskets that have the ids and the labels of the items that the question names."""
        return self.index if self.reading is None else replace(NO_BASKETS, labels=self.index.labels)

    def __getitem__(self, rows: np.ndarray) -> History:
        return replace(self, index=replace(self.index[rows], keys=None))

    def load(self) -> Baskets:
        """The baskets themselves, read from their files if they are not at hand."""
        index = self.index
        if self.reading is None:
            return index
        files = np.unique(index.items).tolist()
        pieces = joined(
            read_orders(index.names[file], self.reading)[index.values[index.items == file]]
            for file in files
        )
        pieces = pieces[index.items.argsort(kind="stable").argsort()]
        if len(pieces) > len(index):
            pieces = _made_whole(pieces, index.starts)
        # A lost worker's share is loaded again, and must then have the same codes.
        return replace(recoded(pieces, sorted(pieces.names)), times=index.times, keys=None)


def _is_for_workers(file: Any) -> bool:
    return isinstance(file, Path | Stored) and has_parquet_name(file)


def _looks_across_files(reading: ReadOptions) -> bool:
    """Whether an option lets a line of one file bear on the baskets of another."""
    wide = {"where", "items_where", "across", "level", "taxonomy"}
    return bool(reading.given() & wide) or reading.repeats not in (None, "auto")


def _stand_alone(accounts: list[Any]) -> bool:
    """Whether files can be read one by one, with nothing in one that bears on another's baskets."""
    readings = {(account.columns, *account.totals) for account in accounts if account.baskets}
    reaches = (account.returns or account.taken_off or account.left_out for account in accounts)
    return len(readings) <= 1 and not any(reaches)


def _may_overlap(surveys: list[pl.DataFrame]) -> bool:
    """Whether the files seem to repeat orders, rather than to hold different lines of them.

    Of the orders that lie in several files, either over a tenth have pieces that share an item
    and a time, or nine tenths have pieces that share an item. Items are known by one of 64 bits.
    """
    import polars as pl

    pieces, bits = pl.concat(surveys, how="diagonal"), pl.col("bits")
    orders = pieces.group_by(name for name in ("high", "low", "key") if name in pieces).agg(
        shares=bits.bitwise_count_ones().sum() > bits.bitwise_or().bitwise_count_ones(),
        pieces=pl.len(),
        at_once=pl.col("time").n_unique() < pl.len() if "time" in pieces else pl.len() > 0,
    )
    shared = orders.filter(pl.col("pieces") > 1)
    alike, again = int(shared["shares"].sum()), int((shared["shares"] & shared["at_once"]).sum())
    return 10 * again > len(shared) or 0 < 9 * len(shared) <= 10 * alike


def _survey(path: str, reading: ReadOptions, named: set[str]) -> tuple[pl.DataFrame, Baskets]:
    """On a worker: a row for each basket of a file, and an empty `Baskets` with the reader's notes.

    The latter also has the labels that are `named` in the question.
    """
    import polars as pl

    if "://" not in path and not Path(path).exists():
        raise InputError(f"{path}: a worker finds no such file. Workers read Parquet themselves.")
    baskets = read_orders(path, reading)
    ids = baskets.ids
    if ids is None:
        ids = pl.select(pl.concat_str(pl.lit(path), pl.int_range(len(baskets)))).to_series()
    # Two hashes are smaller than most ids, and too wide for any two ids to share.
    columns: dict[str, Any] = {
        "high": ids.hash(1),
        "low": ids.hash(2),
        "time": baskets.times,
        "key": baskets.keys,
    }
    hashes = pl.Series(list(baskets.names), dtype=pl.String).hash().to_numpy()
    bits = 1 << (hashes % 64).astype(np.uint64)
    columns["bits"] = np.bitwise_or.reduceat(bits[baskets.items], baskets.starts[:-1])
    known = {name: column for name, column in columns.items() if column is not None}
    labels = {
        id: label
        for id, label in baskets.labels.items()
        if label in named and label not in baskets.labels
    }
    notes = replace(NO_BASKETS, labels=labels, account=baskets.account, warnings=baskets.warnings)
    return pl.DataFrame(known), notes


def _index(paths: list[str], surveys: list[tuple[pl.DataFrame, Baskets]]) -> Baskets:
    """The `History.index` of surveyed files."""
    import polars as pl

    if len({tuple(frame.columns) for frame, _ in surveys if len(frame)}) > 1:
        raise InputError("some of the Parquet files have times and some have none")
    pieces = pl.concat(
        (
            frame.with_row_index("row").with_columns(file=pl.lit(file, pl.Int32))
            for file, (frame, _) in enumerate(surveys)
        ),
        how="diagonal",
    )
    timed = "time" in pieces
    same = [name for name in ("high", "low", "key") if name in pieces]
    earliest = [pl.col("time").min()] if timed else []
    baskets = pieces.group_by(same, maintain_order=True).agg("file", "row", *earliest)
    baskets = baskets.sort("time", maintain_order=True) if timed else baskets
    return Baskets(
        starts_of(baskets["file"].list.len().to_numpy()),
        baskets["file"].explode().drop_nulls().to_numpy(),
        baskets["row"].explode().drop_nulls().to_numpy().astype(np.int64),
        0,
        paths,
        {id: label for _, read in surveys for id, label in read.labels.items()},
        times=baskets["time"].to_numpy() if timed else None,
        keys=baskets.get_column("key", default=None),
        account=replace(
            summed([read.account for _, read in surveys if read.account]), baskets=len(baskets)
        ),
        warnings=tuple(dict.fromkeys(note for _, read in surveys for note in read.warnings)),
    )


def _made_whole(pieces: Baskets, firsts: np.ndarray) -> Baskets:
    """Basket b is made of the pieces firsts[b]:firsts[b + 1]."""
    values = Exact(pieces.values.copy(), pieces.scale)
    lines = assemble(pieces.starts[firsts], pieces.items.copy(), values, pieces.names, "the orders")
    heads = pieces[firsts[:-1]]
    return replace(lines, labels=pieces.labels, ids=heads.ids, customers=heads.customers)
