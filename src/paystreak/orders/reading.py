"""`read`: from whatever holds the orders to Baskets."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, replace
from itertools import chain
from typing import Any

from paystreak.baskets import Baskets
from paystreak.errors import InputError, OptionError, flag
from paystreak.options import sort_options
from paystreak.orders.assembly import Skips, from_mappings
from paystreak.orders.files import File, expand, is_file_like, load
from paystreak.orders.options import ReadOptions
from paystreak.orders.spmf import read_spmf

_FOR_ANY_INPUT = ("input_format", "encoding", "skip_invalid")
_BASKETS = "a basket a line"


def read(source: Any, **options: Any) -> Baskets:
    """Read orders into baskets, in order of time if they have times.

    `source` is a path, a folder, a pattern, "-" for standard input, an open file, or a list of
    those; a pandas, Polars or Arrow table of order lines; or an iterable of {item: value}.
    The options are the fields of `ReadOptions`. `notes` on the result says what was decided.

    >>> read([{"bread": 2.50, "milk": 1.20}, {"bread": 2.50}])
    <Baskets: 2 baskets, 3 lines>
    """
    return read_orders(source, options)[0]


def read_orders(orders: Any, options: dict[str, Any], *classes: Any) -> tuple[Baskets, list[Any]]:
    """The baskets, and an option object of each class. Options are checked before any reading."""
    reading, *others = sort_options(options, ReadOptions, *classes)
    return read_with(orders, reading), others


def read_with(source: Any, options: ReadOptions) -> Baskets:
    """`read`, for options that are already gathered."""
    if isinstance(source, Baskets):
        if options.by not in (None, "none") and source.keys is None and len(source):
            raise OptionError("these baskets were read without --by: give it to `read`")
        refuse_columns(options, "baskets that have been read", allowed=("by",))
        return source
    if is_file_like(source):
        return _read_files([source], options)
    if any(hasattr(type(source), mark) for mark in ("columns", "__arrow_c_stream__")):
        from paystreak.orders.lines import from_tables
        from paystreak.orders.tables import from_memory

        if table := from_memory(source):
            return from_tables(table, (), options)
    if not isinstance(source, Iterable) or isinstance(source, Mapping | bytes):
        raise InputError(
            f"cannot read orders from a {type(source).__name__}: give a path, a table, "
            "or a list of {item: value} mappings"
        )
    entries = list(source)
    if entries and all(map(is_file_like, entries)):
        return _read_files(entries, options)
    refuse_columns(options, "a list of baskets")
    return from_mappings(entries, Skips(options.skip_invalid))


def _read_files(sources: list[Any], options: ReadOptions) -> Baskets:
    # A file that two patterns match is still one file.
    paths = list(dict.fromkeys(chain.from_iterable(map(expand, sources))))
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
        raise InputError(f"{'standard input' if paths[0] == '-' else paths[0]} is empty")
    baskets = _read_alike(first, _all_like(first, rest), options)
    return replace(baskets, notes=(*baskets.notes, *notes))


def _read_alike(first: File, others: Iterator[File], options: ReadOptions) -> Baskets:
    skips = Skips(options.skip_invalid)
    if first.kind == "spmf":
        refuse_columns(options, f"{first.name}, an SPMF file")
        return read_spmf([first, *others], skips)
    from paystreak.orders.jsonl import read_baskets
    from paystreak.orders.lines import from_tables
    from paystreak.orders.tables import open_tables

    if _family(first) == _BASKETS:
        refuse_columns(options, f"{first.name}, a file of baskets", ("by", "customer"))
        return read_baskets(chain([first], others), options)
    tables = open_tables(chain([first], others), options)
    if (table := next(tables, None)) is None:
        raise InputError(f"{first.name} is empty")
    return from_tables(table, tables, options)


def _family(file: File) -> str:
    if file.kind == "jsonl":
        from paystreak.orders.jsonl import holds_baskets

        if holds_baskets(file):
            return _BASKETS
    return "SPMF" if file.kind == "spmf" else "order lines"


def _all_like(first: File, others: Iterator[File]) -> Iterator[File]:
    for file in others:
        if _family(file) != _family(first):
            raise InputError(
                f"{first.name} holds {_family(first)} and {file.name} holds {_family(file)}: "
                "they cannot be read together"
            )
        yield file


def refuse_columns(options: ReadOptions, source: str, allowed: tuple[str, ...] = ()) -> None:
    """An option that cannot be honoured is refused, never ignored."""
    for field in fields(options):
        given = getattr(options, field.name)
        declined = isinstance(given, str | tuple) and given in ((), "none")
        if given is not None and not declined and field.name not in (*_FOR_ANY_INPUT, *allowed):
            raise OptionError(f"{flag(field.name)} is for tables of order lines, not for {source}")
