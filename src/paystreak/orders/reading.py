"""From whatever holds the orders to Baskets: this picks the reader that suits the source.

The readers of tables are imported only when they are needed, since Polars is slow to import.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from paystreak.model import progress
from paystreak.model.account import Account, are_other_currencies
from paystreak.model.baskets import Baskets, lines_of
from paystreak.model.errors import InputError, OptionError, option, without_passwords
from paystreak.model.schedule import Period
from paystreak.orders.assembly import Skips, from_lines
from paystreak.orders.exact import Exact
from paystreak.orders.files import File, load
from paystreak.orders.hierarchy import read_taxonomy, with_taxonomy
from paystreak.orders.messages import holds_baskets, read_messages
from paystreak.orders.options import ReadOptions
from paystreak.orders.sources import database_in, files_in, folder_columns, name_of, named_file
from paystreak.orders.spmf import read_spmf
from paystreak.orders.tables.names import are_order_lines

_ID = re.compile(r"(?i:^.?id|[ _](id|no)|qty)$|[a-z]I[dD]$")
_BASKETS = "a basket a line"
_FAMILIES = {"spmf": "SPMF's utilities", "fimi": "items alone"}


def read_orders(source: Any, options: ReadOptions, period: Period | None = None) -> Baskets:
    """The baskets in anything that `paystreak.read` takes, in order of time if they have times.

    Baskets outside the `period` may be missing, since their files need not be read.
    """
    if isinstance(source, Baskets):
        if options.by not in (None, "none") and source.keys is None and len(source):
            raise OptionError("these baskets were read without `by`: give it to read()")
        options.refuse_columns("baskets that have been read", allowed=("by",))
        return with_taxonomy(source, read_taxonomy(options.taxonomy))
    taxonomy = read_taxonomy(options.taxonomy)
    if database := database_in(source):
        baskets = _read_database(database, options)
    elif given := options.given() & {"query", "table"}:
        for file in files_in(source) or ():
            if isinstance(file, Path) and not file.exists():
                raise InputError(f"{without_passwords(str(file))}: there is no such database file")
        raise OptionError(
            f"{option(given.pop())} is for a database's URL, or a SQLite or DuckDB file"
        )
    elif files := files_in(source):
        baskets = _read_files(files_needed(files, options, period or Period()), options)
    else:
        baskets = _read_objects(source, options)
    return with_taxonomy(_accounted(baskets, options), taxonomy or baskets.taxonomy)


def files_needed(files: list[Any], options: ReadOptions, period: Period) -> list[Any]:
    """The files, less those partitions that a question can do without."""
    if not (options.where or period != Period()) or len(files) < 2:
        return files
    if not all(folder_columns(name_of(file)) for file in files):
        return files
    from paystreak.orders.tables.folders import needed_partitions

    if len(needed := needed_partitions(files, options, period)) < len(files):
        progress.note(f"By their folders, {len(needed):,} of {len(files):,} files are needed.")
    return needed


def _read_database(source: str | Path, options: ReadOptions) -> Baskets:
    from paystreak.orders.tables.databases import open_database
    from paystreak.orders.tables.lines import from_tables

    with open_database(source, options) as table:
        return from_tables(table, (), options)


def _accounted(baskets: Baskets, options: ReadOptions) -> Baskets:
    """The baskets with their reader's account brought up to what they hold."""
    account = baskets.account or Account(rows=len(baskets), items=len(baskets.names))
    currency = options.currency if options.currency not in (None, "none") else account.currency
    if are_other_currencies(account.currency, currency):
        raise OptionError(f"the amounts are in {account.currency}, not in `currency={currency!r}`")
    first, last = (baskets.time(at) if len(baskets) else None for at in (0, -1))
    account = replace(
        account,
        currency=currency,
        baskets=len(baskets),
        items=account.items or int(np.count_nonzero(np.bincount(baskets.items))),
        span=(first, last) if first and last else None,
        totals=account.totals or {currency: Exact(baskets.values, baskets.scale).total()},
    )
    return replace(baskets, account=account)


def _read_objects(source: Any, options: ReadOptions) -> Baskets:
    if _is_table(source):
        return _from_frames(iter([source]), options)
    if not isinstance(source, Iterable) or isinstance(source, Mapping | bytes):
        raise InputError(
            f"cannot read orders from a {type(source).__name__}: give a path, a table, "
            "or a list of baskets or of order lines"
        )
    rest = iter(source)
    entries = list(islice(rest, 1))
    if entries and _is_table(entries[0]):
        return _from_frames(chain(entries, rest), options)
    entries += rest
    if files := files_in(entries):
        return _read_files(files, options)
    if entries and all(isinstance(entry, Mapping) for entry in entries):
        if isinstance(entries[0].get("items"), Mapping):
            lines = "\n".join(json.dumps(dict(entry), default=str) for entry in entries)
            return _read_files([named_file("the baskets", lines.encode())], options)
        if _are_order_lines(entries, options):
            from paystreak.orders.tables.lines import from_tables
            from paystreak.orders.tables.opening import from_records

            return from_tables(from_records(entries), (), options)
    options.refuse_columns("a list of baskets", ("layout",))
    return _from_baskets(entries, Skips(options.skip_invalid))


def _is_table(source: Any) -> bool:
    is_column = hasattr(type(source), "dtype") or hasattr(type(source), "type")
    marks = "columns", "__arrow_c_stream__"
    return any(hasattr(type(source), mark) for mark in marks) and not is_column


def _are_order_lines(entries: list[Mapping[Any, Any]], options: ReadOptions) -> bool:
    """Whether the keys of some mappings are the names of columns, and not of items."""
    first = entries[0]
    if options.layout is not None or any(isinstance(cell, list) for cell in first.values()):
        return options.layout != "baskets"
    if options.names_any(first) or are_order_lines(first):
        return True
    has_id = any(_ID.search(str(key)) for key in first)
    return has_id and len(entries) > 1 and all(own.keys() == first.keys() for own in entries)


def _from_frames(frames: Iterator[Any], options: ReadOptions) -> Baskets:
    from paystreak.orders.tables.lines import from_tables
    from paystreak.orders.tables.opening import from_memory

    def tables() -> Iterator[Any]:
        for number, frame in enumerate(frames, 1):
            name = "the table" if number == 1 else f"table {number:,}"
            if (table := from_memory(frame, name)) is None:
                raise InputError(f"{name} is a {type(frame).__name__}, which cannot be read")
            yield table

    rest = tables()
    return from_tables(next(rest), rest, options, are_chunks=True)


def _from_baskets(entries: list[Any], skips: Skips) -> Baskets:
    baskets = []
    for number, entry in enumerate(entries, 1):
        try:
            baskets.append(lines_of(entry))
        except ValueError as error:
            skips.add(f"basket {number:,}, {error}")
    return replace(from_lines(baskets, "the baskets"), warnings=skips.notes("basket"))


def _read_files(paths: list[Any], options: ReadOptions) -> Baskets:
    notes: dict[str, None] = {}

    def files() -> Iterator[File]:
        """One at a time, so that a file's bytes can go once its columns are loaded."""
        for path in paths:
            file = load(path, options)
            notes.update(dict.fromkeys(file.notes))
            if not file.data.isspace():
                yield file

    rest = files()
    first = next(rest, None)
    if first is None:
        raise InputError(f"{name_of(paths[0])} is empty: it has no rows")
    baskets = _read_alike(first, _all_like(first, rest), options)
    return replace(baskets, warnings=(*baskets.warnings, *notes))


def _read_alike(first: File, others: Iterator[File], options: ReadOptions) -> Baskets:
    if first.kind in _FAMILIES:
        options.refuse_columns(f"{first.name}, an SPMF file", ("layout",) * (first.kind == "fimi"))
        return read_spmf([first, *others], Skips(options.skip_invalid))
    if _family(first) == _BASKETS:
        return read_messages(chain([first], others), options)
    from paystreak.orders.tables.lines import from_tables
    from paystreak.orders.tables.opening import open_tables

    tables = open_tables(chain([first], others), options)
    if (table := next(tables, None)) is None:
        raise InputError(f"{first.name} is empty: it has no rows")
    return from_tables(table, tables, options)


def _family(file: File) -> str:
    if file.kind == "jsonl" and holds_baskets(file):
        return _BASKETS
    return _FAMILIES.get(file.kind, "order lines")


def _all_like(first: File, others: Iterator[File]) -> Iterator[File]:
    for file in others:
        if _family(file) != _family(first):
            raise InputError(
                f"{first.name} holds {_family(first)} and {file.name} holds {_family(file)}: "
                "they cannot be read together"
            )
        yield file
