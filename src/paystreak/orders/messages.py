"""Basket messages, {"id": ..., "time": ..., "items": {item: value}}, in batches and in files."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from paystreak.model.baskets import NO_BASKETS, NO_NUMBERS, Baskets, amount_of, joined, lines_of
from paystreak.model.clock import in_time_order, with_times
from paystreak.model.errors import OptionError, option, quoted
from paystreak.model.ids import NO_KEY, customer_of, id_of
from paystreak.model.money import PLACES, to_millionths
from paystreak.model.series import text_column
from paystreak.model.times import EARLIEST, LATEST, NO_OFFSET, NO_TIME, epoch_unit, parse_time
from paystreak.orders.assembly import Skips, assemble, coded
from paystreak.orders.exact import Exact, from_millionths
from paystreak.orders.files import File, key_of_lines, sample_records
from paystreak.orders.options import ReadOptions

_BATCH = 5_000
_NUMBER = re.compile(r"-?\d{1,20}(\.\d+)?([eE][-+]?[01]?\d)?")
_NESTED: dict[type, str] = {tuple: "{...}", list: "[...]"}
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")

# An object is read as its pairs, since an item may repeat. A fraction keeps its digits as text.
_decode = json.JSONDecoder(object_pairs_hook=tuple, parse_float=str, parse_constant=str).raw_decode


class Parsed(NamedTuple):
    """What a batch of messages holds."""

    baskets: Baskets
    """Those of the good messages, in order of arrival. They have times if all have one."""
    bad: list[tuple[int, str]]
    """The index of each other message, ascending, and what is wrong with it."""
    instants: np.ndarray
    """Per basket: its time, in UTC if it has an offset, or NO_TIME."""


def parse_messages(
    messages: Sequence[bytes],
    *,
    need_time: bool = False,
    by: str | None = None,
    customer: str = "customer",
    source: str = "the messages",
    place: Callable[[int], str] = lambda index: f"message {index + 1:,}",
) -> Parsed:
    """Parse a batch. `by` and `customer` name fields. With `need_time`, no time is a fault.

    A basket over the limits raises LimitError, which says where by `source` and `place`.
    """
    good, cells, bad = _split(messages, need_time, check_lines=False)
    try:
        items, values, names = _lines(cells)
    except ValueError:  # Lines are checked in bulk, so the messages at fault are yet to be found.
        good, cells, bad = _split(messages, need_time, check_lines=True)
        items, values, names = _lines(cells)
    if not good:
        return Parsed(NO_BASKETS, bad, NO_NUMBERS)
    indexes, heads, ends, times, offsets = zip(*good, strict=True)
    starts = np.array([0, *ends]) // 2
    baskets = assemble(starts, items, values, names, source, lambda at: place(indexes[at]))
    texts: dict[str, Any] = {
        column: text_column(_ids(heads, field, rule))
        for column, field, rule in [("ids", "id", id_of), ("customers", customer, customer_of)]
        if any(field in head for head in heads)
    }
    if by is not None:
        texts["keys"] = text_column([key or NO_KEY for key in _ids(heads, by, id_of)])
    baskets = replace(baskets, **texts)
    timed = with_times(baskets, np.array(times), np.array(offsets))
    instants = np.array(times) if timed.instants is None else timed.instants
    return Parsed(baskets if NO_TIME in instants else timed, bad, instants)


def _split(
    messages: Sequence[bytes], need_time: bool, *, check_lines: bool
) -> tuple[list[Any], list[Any], list[tuple[int, str]]]:
    """A row per good message, the items and values of all in turn, and the faults of the others."""
    good, bad = [], []
    cells: list[Any] = []
    for index, message in enumerate(messages):
        try:
            fields = _fields_of(message)
            lines, (time, offset) = fields.pop("items"), _time_of(fields.get("time"))
            lacks_time = need_time and time == NO_TIME
            if check_lines or lacks_time:
                lines_of((item, _as_written(value)) for item, value in lines)
            if lacks_time:
                raise ValueError("it has no time")
            cells += chain.from_iterable(lines)
            good.append((index, fields, len(cells), time, offset))
        except ValueError as error:
            bad.append((index, str(error)))
    return good, cells, bad


def _lines(cells: list[Any]) -> tuple[np.ndarray, Exact, list[str]]:
    """Item codes, values and ids. Each distinct cell is looked at once. Raises ValueError."""
    if not {int, str}.issuperset(map(type, amounts := cells[1::2])):
        raise ValueError("a value is not a number")
    (items, spellings), (values, written) = coded(cells[::2]), coded(amounts)
    merged, names = coded(list(map(id_of, spellings)))
    if None in names:
        raise ValueError("an item has no id")
    units, scale = from_millionths(list(map(amount_of, written))).reduced()
    return merged[items], Exact(units[values], scale), names


def _fields_of(message: bytes) -> dict[str, Any]:
    """The fields of a message, whose items are (item, value) pairs. Raises ValueError."""
    try:
        text = message.decode().strip(" \t\r\n\ufeff")
        pairs, end = _decode(text)
        if end < len(text):
            raise json.JSONDecodeError("Extra data", text, end)
        if "\\" in text and _SURROGATE.search(text):
            json.dumps(pairs, ensure_ascii=False).encode()
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text") from None
    except UnicodeEncodeError:
        raise ValueError("it holds half of a surrogate pair, which is not text") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON ({error.msg} at character {error.pos + 1})") from None
    except ValueError:
        raise ValueError("it holds a number with thousands of digits") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    fields = dict(pairs) if type(pairs) is tuple else {}
    listed = fields.get("items")
    if type(listed) is list and all(type(item) in (str, int) for item in listed):
        fields["items"] = tuple((str(item), 1) for item in listed)
    if type(fields.get("items")) is not tuple or (
        len(fields) < len(pairs) and [name for name, _ in pairs].count("items") > 1
    ):
        raise ValueError('it is not a basket such as {"items": {"bread": 2.50}}')
    return fields


def _as_written(value: Any) -> str:
    """A value of a message as text, to be parsed or for an error to quote."""
    if type(value) in (str, int):
        return str(value)
    return _NESTED.get(type(value)) or json.dumps(value)


def _time_of(written: Any) -> tuple[int, int]:
    """ISO text, or a number since 1970: the time as written, and its offset from UTC."""
    if written is None:
        return NO_TIME, NO_OFFSET
    text = _as_written(written)
    # Digits in quotes may be a date such as 20240301. A fraction has come as text either way.
    if ":" not in text and _NUMBER.fullmatch(text) and (type(written) is int or not text.isdigit()):
        millionths = to_millionths(text)
        time, offset = millionths * epoch_unit(millionths // 10**PLACES)[1] // 10**9, NO_OFFSET
    else:
        time, offset = parse_time(text)
    if not EARLIEST <= time <= LATEST:
        raise ValueError(f"{quoted(written)} is not a time such as 2024-03-01T09:30")
    return time, offset


def _ids(
    heads: Iterable[dict[str, Any]], field: str, rule: Callable[[Any], str | None]
) -> list[str | None]:
    cells = (head.get(field) for head in heads)
    return [rule(cell) if type(cell) in (str, int) else None for cell in cells]


def holds_baskets(file: File) -> bool:
    """Whether a file of JSON Lines has a basket on each line, rather than an order line."""
    sample = sample_records(file)
    has_items = any(isinstance(record.get("items"), dict | list) for record in sample)
    return has_items and not any(key_of_lines(record) == "items" for record in sample)


def read_messages(files: Iterable[File], options: ReadOptions) -> Baskets:
    """The baskets of files with one on each line, by time if they have times."""
    skips = Skips(options.skip_invalid)
    timed: list[Baskets] = []
    untimed: list[Baskets] = []
    first_untimed = ""
    for file in files:
        for numbers, messages in _batches(file, options):
            baskets, bad, instants = _parse_lines(file.name, numbers, messages, options)
            if bad:
                skips.add(f"{file.name}, line {numbers[bad[0][0]]:,}: {bad[0][1]}", len(bad))
            if len(lacking := np.flatnonzero(instants == NO_TIME)):
                good = np.delete(numbers, [index for index, _ in bad])
                first_untimed = first_untimed or f"{file.name}, line {good[lacking[0]]:,}"
                untimed.append(baskets[lacking])
            if 0 < len(lacking) < len(baskets):
                baskets = _parse_lines(file.name, numbers, messages, options, True).baskets
            if baskets.times is not None:
                timed.append(baskets)
    if timed and untimed:
        skips.add(f"{first_untimed}: no time, unlike other baskets", sum(map(len, untimed)))
    return in_time_order(replace(joined(timed or untimed), warnings=skips.notes("line")))


def _batches(file: File, options: ReadOptions) -> Iterator[tuple[list[int], list[bytes]]]:
    """Each batch of a file's messages, with the number of the line that each is on."""
    for role, name in (("by", options.by), ("customer", options.customer)):
        if name not in (None, "none") and all(name not in each for each in sample_records(file)):
            raise OptionError(
                f"the baskets of {file.name} have no field {name!r} for {option(role)}"
            )
    lines = (pair for pair in enumerate(io.BytesIO(file.data), 1) if not pair[1].isspace())
    while batch := list(islice(lines, _BATCH)):
        yield [number for number, _ in batch], [line for _, line in batch]


def _parse_lines(
    source: str, numbers: list[int], lines: list[bytes], options: ReadOptions, timed: bool = False
) -> Parsed:
    return parse_messages(
        lines,
        need_time=timed,
        by=options.by,
        customer=options.customer or "customer",
        source=source,
        place=lambda index: f"line {numbers[index]:,}",
    )
