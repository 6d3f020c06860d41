"""JSON Lines files, which hold either a basket or an order line on each line."""

from __future__ import annotations

import io
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from paystreak.baskets import Baskets
from paystreak.errors import InputError, OptionError
from paystreak.orders.assembly import Skips, concatenate
from paystreak.orders.clocks import in_time_order
from paystreak.orders.columns import Header
from paystreak.orders.files import File
from paystreak.orders.messages import NO_TIME, Parsed, parse_messages
from paystreak.orders.options import ReadOptions
from paystreak.orders.tables import UNPARSED, Table

_BATCH = 50_000
_SAMPLE = 100
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode


def _record(line: bytes) -> dict[str, Any] | None:
    """The object on a line, with its numbers as they are written."""
    with suppress(ValueError, RecursionError):
        if isinstance(record := _decode(line.decode()), dict):
            return record
    return None


def _sample(file: File) -> list[dict[str, Any]]:
    lines = (line for line in io.BytesIO(file.data) if not line.isspace())
    records = list(filter(None, map(_record, islice(lines, _SAMPLE))))
    if not records or file.data[:100].lstrip().startswith(b"["):
        raise InputError(f"{file.name} is not JSON Lines: each line must be one whole JSON object")
    return records


def holds_baskets(file: File) -> bool:
    """Whether a file has a basket on each line."""
    return any(isinstance(record.get("items"), dict | list) for record in _sample(file))


def records_table(file: File) -> Table:
    """A file of order lines as a table of text, with a row for every line."""
    header = list(dict.fromkeys(key for record in _sample(file) for key in record))

    def load(names: dict[str, str]) -> pl.DataFrame:
        lines, frames = io.BytesIO(file.data), []
        while batch := list(islice(lines, _BATCH)):
            records = [_cells(line, names) for line in batch]
            schema = dict.fromkeys([*names, UNPARSED], pl.String)
            try:
                frames.append(pl.DataFrame(records, schema, orient="row"))
            except (UnicodeError, pl.exceptions.PolarsError):
                raise InputError(f"{file.name} has an escape that is not text") from None
        return pl.concat(frames)

    return Table(Header(header, file.name), load)


def _cells(line: bytes, names: dict[str, str]) -> list[str | None]:
    record = {} if line.isspace() else _record(line)
    if record is not None:
        cells = [record.get(name) for name in names]
        if not any(isinstance(cell, dict | list) for cell in cells):
            return [*(None if cell is None else str(cell) for cell in cells), None]
    return [*[None] * len(names), line.decode()]


def read_baskets(files: Iterable[File], options: ReadOptions) -> Baskets:
    """The baskets of files with one on each line, by time if they have times."""
    skips = Skips(options.skip_invalid)
    parts: list[Parsed] = []
    untimed = ""
    for file in files:
        for numbers, parsed in _batches(file, options):
            if parsed.bad:
                index, cause = parsed.bad[0]
                skips.add(f"{file.name}, line {numbers[index]:,}: {cause}", len(parsed.bad))
            if not untimed and NO_TIME in parsed.times:
                good = np.delete(numbers, [index for index, _ in parsed.bad])
                untimed = f"{file.name}, line {good[parsed.times.argmin()]:,}"
            parts.append(parsed)
    fields = {name: _joined(parts, name) for name in ("ids", "customers", "keys")}
    baskets = replace(concatenate([part.baskets for part in parts], file.name), **fields)  # type: ignore[arg-type]
    times = np.concatenate([part.times for part in parts])
    offsets = np.concatenate([part.offsets for part in parts])
    timed = np.flatnonzero(times != NO_TIME)
    if len(timed):
        baskets = replace(baskets, times=times)
        if untimed:
            skips.add(f"{untimed}: no time, unlike other baskets", len(times) - len(timed))
            baskets, offsets = baskets[timed], offsets[timed]
    return in_time_order(replace(baskets, notes=skips.notes("line")), offsets)


def _batches(file: File, options: ReadOptions) -> Iterator[tuple[list[int], Parsed]]:
    """Each batch of a file, with the number of the line that each message is on."""
    for option, name in (("--by", options.by), ("--customer", options.customer)):
        if name not in (None, "none") and not any(name in record for record in _sample(file)):
            raise OptionError(f"the baskets of {file.name} have no field {name!r} for {option}")
    lines = (pair for pair in enumerate(io.BytesIO(file.data), 1) if not pair[1].isspace())
    while batch := list(islice(lines, _BATCH)):
        numbers = [number for number, _ in batch]
        parsed = parse_messages(
            [line[:-1] for _, line in batch],
            by=options.by,
            customer=options.customer or "customer",
            source=file.name,
            place=lambda index: f"line {batch[index][0]:,}",
        )
        yield numbers, parsed


def _joined(parts: list[Parsed], name: str) -> pl.Series | None:
    columns = [getattr(part.baskets, name) for part in parts]
    if all(column is None for column in columns):
        return None
    return pl.concat(
        pl.repeat(None, len(part.baskets), dtype=pl.String, eager=True) if own is None else own
        for part, own in zip(parts, columns, strict=True)
    )
