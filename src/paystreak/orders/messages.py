"""Messages, in batches and in files: baskets, order lines, and changes to either.

A basket is {"id": ..., "time": ..., "items": {item: value}}.
"""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from paystreak.model.account import Account
from paystreak.model.baskets import (
    NO_BASKETS,
    NO_NUMBERS,
    Baskets,
    amount_of,
    joined,
    lines_of,
    starts_of,
)
from paystreak.model.clock import in_time_order, with_times
from paystreak.model.errors import InputError, OptionError, option, quoted
from paystreak.model.ids import NO_KEY, customer_of, id_of
from paystreak.model.money import PLACES, to_millionths
from paystreak.model.repeats import REMOVED, VERSION
from paystreak.model.series import text_column
from paystreak.model.times import EARLIEST, LATEST, NO_OFFSET, NO_TIME, epoch_unit, parse_time
from paystreak.orders.assembly import Skips, assemble, coded, final_orders
from paystreak.orders.envelopes import DELETION, KIND, fields_of, is_enveloped
from paystreak.orders.exact import Exact, from_millionths
from paystreak.orders.files import File, key_of_lines, sample_records
from paystreak.orders.forms import REMOVING, Seen, as_written, holds_order_lines
from paystreak.orders.options import ReadOptions

_BATCH = 5_000
_PLAIN = frozenset(["id", "time", "customer", "items"])
_NO_OPTIONS = ReadOptions()
_NUMBER = re.compile(r"-?\d{1,20}(\.\d+)?([eE][-+]?[01]?\d)?")


class Parsed(NamedTuple):
    """What a batch of messages holds."""

    baskets: Baskets
    """Those of the good messages, in order of arrival. They have times if all have one."""
    bad: list[tuple[int, str]]
    """The index of each other message, ascending, and what is wrong with it."""
    instants: np.ndarray
    """Per basket: its time, in UTC if it has an offset, or NO_TIME. A removal has none."""


def parse_messages(
    messages: Sequence[bytes],
    options: ReadOptions = _NO_OPTIONS,
    *,
    need_time: bool = False,
    seen: Seen | None = None,
    source: str = "the messages",
    place: Callable[[int], str] = lambda index: f"message {index + 1:,}",
) -> Parsed:
    """Parse a batch. With `need_time`, a sale that has no time is a bad message.

    Pass the same `seen` with every batch of one source.
    A basket over the limits raises LimitError, which says where by `source` and `place`.
    """
    opened, bad = _opened(messages, options, need_time, seen or Seen())
    try:
        items, values, names = _lines(opened)
    except ValueError:  # Lines are checked in bulk, so the messages at fault are yet to be found.
        faults = {each[0]: cause for each in opened if (cause := _fault_in(each[1]["items"]))}
        opened = [each for each in opened if each[0] not in faults]
        items, values, names = _lines(opened)
        bad += faults.items()
    if not opened:
        return Parsed(NO_BASKETS, sorted(bad), NO_NUMBERS)
    indexes, heads, times, offsets = zip(*opened, strict=True)
    starts = starts_of(np.array([len(head["items"]) // 2 for head in heads]))
    baskets = assemble(starts, items, values, names, source, lambda at: place(indexes[at]))
    known = set[str]().union(*heads)
    id = next((name for name in ("id", "order_id") if name in known), None)
    fields: list[tuple[str, Any, Any]] = [
        ("ids", id, id_of),
        ("customers", options.customer or "customer", customer_of),
        ("kinds", KIND, str),
    ]
    texts: dict[str, Any] = {
        column: text_column(_ids(heads, field, rule))
        for column, field, rule in fields
        if field in known
    }
    if options.by not in (None, "none"):
        texts["keys"] = text_column([key or NO_KEY for key in _ids(heads, options.by, id_of)])
    baskets = replace(baskets, **texts)
    timed = with_times(baskets, np.array(times), np.array(offsets))
    instants = np.array(times) if timed.instants is None else timed.instants
    is_timed = ((instants != NO_TIME) | baskets.removals()).all()
    return Parsed(timed if is_timed else baskets, sorted(bad), instants)


_Opened = tuple[int, dict[str, Any], int, int]
"""A message's index, its fields as those of a basket, its time as written, and its offset."""


def _opened(
    messages: Sequence[bytes], options: ReadOptions, need_time: bool, seen: Seen
) -> tuple[list[_Opened], list[tuple[int, str]]]:
    """The good messages, and the faults of the others."""
    opened: list[_Opened] = []
    bad: list[tuple[int, str]] = []
    lines: dict[int, dict[str, Any]] = {}
    for index, message in enumerate(messages):
        try:
            fields = fields_of(message)
            is_plain = _PLAIN.issuperset(fields) and type(fields.get("items")) is tuple
            if not is_plain and holds_order_lines(fields, options, seen):
                lines[index] = fields
            elif type(fields.get("items")) is tuple and fields.get(KIND) not in REMOVING:
                opened.append((index, _flattened(fields), *_time_of(fields.get("time"))))
            else:
                opened.append((index, _removal(fields, seen.has_lines), NO_TIME, NO_OFFSET))
        except ValueError as error:
            bad.append((index, str(error)))
    if any(fields["items"] for _, fields, _, _ in opened[:1]):
        options.refuse_columns("messages that hold whole baskets", ("by", "customer", "cancelled"))
    if lines:
        opened = sorted([*opened, *_opened_lines(lines, options, bad)], key=itemgetter(0))
    if need_time:
        untimed = [each for each in opened if each[2] == NO_TIME and _is_sale(each[1])]
        bad += [(each[0], _fault_in(each[1]["items"]) or "it has no time") for each in untimed]
        opened = [each for each in opened if each[2] != NO_TIME or not _is_sale(each[1])]
    return opened, bad


def _flattened(fields: dict[str, Any]) -> dict[str, Any]:
    """Make `items` one tuple of item, value, item, value. Pairs would slow garbage collection."""
    fields["items"] = tuple(chain.from_iterable(fields["items"]))
    return fields


def _is_sale(fields: dict[str, Any]) -> bool:
    return bool(fields["items"]) or fields.get(KIND) in (None, VERSION)


def _removal(fields: dict[str, Any], has_lines: bool) -> dict[str, Any]:
    """The fields of a message that takes an order out. Raises ValueError if it is none."""
    if (kind := fields.get(KIND)) not in REMOVING:
        raise ValueError('it is not a basket such as {"items": {"bread": 2.50}}, nor an order line')
    if kind == DELETION and has_lines:
        raise ValueError(
            "it deletes a line without naming its order: have the database log whole rows,"
            " as with REPLICA IDENTITY FULL"
        )
    return fields | {"items": (), KIND: REMOVED if kind == DELETION else kind}


def _opened_lines(
    lines: dict[int, dict[str, Any]], options: ReadOptions, bad: list[tuple[int, str]]
) -> list[_Opened]:
    """Order lines as baskets. A fault among them is narrowed down, and added to `bad`."""
    from paystreak.orders.tables.line_messages import read_lines

    indexes = list(lines)
    try:
        read = read_lines(list(lines.values()), options)
        return [(at, _flattened(own[0]), *own[1:]) for at, own in zip(indexes, read, strict=True)]
    except InputError as error:
        if len(lines) == 1:
            cause = str(error).removeprefix("it, row 1, ").partition(". Mend it")[0]
            bad.append((indexes[0], cause.replace("column", "field", 1)))
            return []
    halves = indexes[: len(indexes) // 2], indexes[len(indexes) // 2 :]
    parts = (
        _opened_lines({index: lines[index] for index in half}, options, bad) for half in halves
    )
    return list(chain.from_iterable(parts))


def _fault_in(cells: tuple[Any, ...]) -> str | None:
    try:
        lines_of(list(zip(cells[::2], map(as_written, cells[1::2]), strict=True)))
    except ValueError as error:
        return str(error)
    return None


def _lines(opened: list[_Opened]) -> tuple[np.ndarray, Exact, list[str]]:
    """Item codes, values and ids. Each distinct cell is looked at once. Raises ValueError."""
    cells = list(chain.from_iterable(each[1]["items"] for each in opened))
    if not {int, str}.issuperset(map(type, amounts := cells[1::2])):
        raise ValueError("a value is not a number")
    (items, spellings), (values, written) = coded(cells[::2]), coded(amounts)
    merged, names = coded(list(map(id_of, spellings)))
    if None in names:
        raise ValueError("an item has no id")
    units, scale = from_millionths(list(map(amount_of, written))).reduced()
    return merged[items], Exact(units[values], scale), names


def _time_of(written: Any) -> tuple[int, int]:
    """ISO text, or a number since 1970: the time as written, and its offset from UTC."""
    if written is None:
        return NO_TIME, NO_OFFSET
    text = as_written(written)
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
    heads: Iterable[dict[str, Any]], field: Any, rule: Callable[[Any], str | None]
) -> list[str | None]:
    cells = (head.get(field) for head in heads)
    return [rule(cell) if type(cell) in (str, int) else None for cell in cells]


def holds_baskets(file: File) -> bool:
    """Whether a file of JSON Lines has a message on each line, rather than a row of a table."""
    sample = sample_records(file)
    has_items = any(isinstance(record.get("items"), dict | list) for record in sample)
    has_items &= not any(key_of_lines(record) == "items" for record in sample)
    return has_items or all(map(is_enveloped, sample))


def read_messages(files: Iterable[File], options: ReadOptions) -> Baskets:
    """The orders that files of messages end up with, by time if they have times."""
    files = list(files)
    parts, skips, count = _parse_files(files, options, need_time=False)
    is_timed = [(own != NO_TIME)[~baskets.removals()] for baskets, _, own in parts]
    if any(own.any() for own in is_timed) and not all(own.all() for own in is_timed):
        parts, skips, count = _parse_files(files, options, need_time=True)
    try:
        messages = joined(part.baskets for part in parts)
        baskets, repeats = final_orders(messages, options.repeats or "auto")
    except OptionError as error:
        error.args = (f"{files[0].name}: {error}",)
        raise
    account = Account(rows=count, repeats=repeats)
    return in_time_order(replace(baskets, account=account, warnings=skips.notes("line")))


def _parse_files(
    files: list[File], options: ReadOptions, *, need_time: bool
) -> tuple[list[Parsed], Skips, int]:
    """The batches of all the files, what was skipped, and how many messages there were."""
    parts: list[Parsed] = []
    skips, count, seen = Skips(options.skip_invalid), 0, Seen()
    for file in files:
        for numbers, messages in _batches(file, options):
            parsed = parse_messages(
                messages,
                options,
                need_time=need_time,
                seen=seen,
                source=file.name,
                place=lambda index, numbers=numbers: f"line {numbers[index]:,}",  # type: ignore[misc]
            )
            for index, cause in parsed.bad[:1]:
                cause = cause.replace("it has no time", "no time, unlike other baskets")
                skips.add(f"{file.name}, line {numbers[index]:,}: {cause}", len(parsed.bad))
            parts.append(parsed)
            count += len(messages)
    return parts, skips, count


def _batches(file: File, options: ReadOptions) -> Iterator[tuple[list[int], list[bytes]]]:
    """Each batch of a file's messages, with the number of the line that each is on."""
    for role, name in (("by", options.by), ("customer", options.customer)):
        if name in (None, "none"):
            continue
        if not any(name in each or is_enveloped(each) for each in sample_records(file)):
            raise OptionError(
                f"the baskets of {file.name} have no field {name!r} for {option(role)}"
            )
    lines = (pair for pair in enumerate(io.BytesIO(file.data), 1) if not pair[1].isspace())
    while batch := list(islice(lines, _BATCH)):
        yield [number for number, _ in batch], [line for _, line in batch]
