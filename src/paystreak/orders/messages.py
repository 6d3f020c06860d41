"""Basket messages, {"id": ..., "time": ..., "items": {item: value}}, parsed in bulk.

A kernel reads the items of plainly written messages. Any other message goes through the JSON
library, which either says what is wrong with it or writes it again plainly.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from paystreak.baskets import Baskets, starts_of
from paystreak.money import PLACES, from_units, plain, to_millionths
from paystreak.orders.assembly import NO_KEY, assemble, quoted
from paystreak.orders.clocks import EARLIEST, LATEST, epoch_unit
from paystreak.orders.exact import MAX_INT, from_scanned
from paystreak.orders.kernels.messages import Batch, parse_batch
from paystreak.orders.kernels.scanning import Amounts
from paystreak.times import to_micros

NO_TIME = np.iinfo(np.int64).min
"""In `Parsed.times`, a message that has no time."""

_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)


class _Digits(str):
    """A JSON number, as it was written."""


class _Pairs(tuple[tuple[str, Any], ...]):
    """A JSON object, with its repeated keys."""


_NUMBERS: dict[str, Any] = {"parse_int": _Digits, "parse_float": _Digits}
_decode_flat = json.JSONDecoder(**_NUMBERS).decode
_decode = json.JSONDecoder(object_pairs_hook=_Pairs, **_NUMBERS).decode


class Parsed(NamedTuple):
    """What a batch of messages holds."""

    baskets: Baskets
    """Those of the good messages, in order of arrival. They have times if all have one."""
    bad: list[tuple[int, str]]
    """The index of each other message, ascending, and what is wrong with it."""
    times: np.ndarray
    """Per basket, its local time or NO_TIME."""
    offsets: np.ndarray
    """Per basket, its time's offset from UTC in microseconds, or 0."""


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
    bad: dict[int, str] = {}
    try:
        batch, heads, names = _scan(messages)
        odd = np.flatnonzero(batch.sizes.view() < 0).tolist()
    except ValueError:
        odd = list(range(len(messages)))
    if odd:
        messages = list(messages)
        for index in odd:
            try:
                messages[index] = _rewritten(messages[index])
            except ValueError as error:
                messages[index], bad[index] = b"", str(error)
        batch, heads, names = _scan(messages)
    sizes = batch.sizes.take()
    indexes = np.flatnonzero(sizes >= 0)
    items, names = _merge_spellings(batch.items.take(), names)
    starts, values = starts_of(sizes[indexes]), from_scanned(batch.amounts)
    baskets = assemble(starts, items, values, names, source, lambda b: place(int(indexes[b])))
    times, offsets, faults = _read_times(heads, need_time)
    keys = (
        None
        if by is None
        else pl.Series([_text(head.get(by)) or NO_KEY for head in heads], dtype=pl.String)
    )
    baskets = replace(
        baskets, ids=_column(heads, "id"), customers=_column(heads, customer), keys=keys
    )
    if faults:
        bad |= {int(indexes[basket]): cause for basket, cause in faults.items()}
        good = np.delete(np.arange(len(heads)), list(faults))
        baskets, times, offsets = baskets[good], times[good], offsets[good]
    if need_time or (len(times) and times.min() != NO_TIME):
        baskets = replace(baskets, times=times)
    return Parsed(baskets, sorted(bad.items()), times, offsets)


def _scan(messages: Sequence[bytes]) -> tuple[Batch, list[dict[str, Any]], list[str]]:
    """Run the kernel. Raises ValueError if a message that it took for plain is not valid JSON."""
    text = b"\n".join([*messages, b""])
    if text.count(b"\n") != len(messages):
        text = b"\n".join([*(message.replace(b"\n", b"\r") for message in messages), b""])
    # Every item is followed by a colon, so the table never fills.
    slots = np.zeros(2 << text.count(b":").bit_length(), np.int32)
    batch = Batch(text=np.frombuffer(text, np.uint8), amounts=Amounts(), slots=slots)
    parse_batch(batch)
    heads, names = (part.view()[:-1].tobytes().decode() for part in (batch.heads, batch.names))
    fields, ids = _decode_flat(f"[[{heads}],[{names}]]")
    if "\\" in heads or "\\" in names:
        json.dumps([fields, ids], ensure_ascii=False).encode()  # Refuses half of a surrogate pair.
    return batch, fields, ids


def _rewritten(message: bytes) -> bytes:
    """The message in the plain shape. Raises ValueError with the reason why it has none."""
    try:
        pairs = _decode(message.decode("utf-8-sig"))
    except UnicodeError:
        raise ValueError("it is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON ({error.msg} at character {error.pos + 1})") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    found = [value for key, value in pairs if key == "items"] if isinstance(pairs, _Pairs) else []
    if len(found) != 1 or not isinstance(found[0], _Pairs):
        raise ValueError('it is not a basket such as {"items": {"bread": 2.50}}')
    lines = ",".join(f"{_json(item)}:{_amount(item, value)}" for item, value in found[0])
    head = "".join(f"{_json(key)}:{_json(value)}," for key, value in pairs if key != "items")
    try:
        return f'{{{head}"items":{{{lines}}}}}'.encode()
    except UnicodeError:
        raise ValueError("it holds half of a surrogate pair, which is not text") from None


def _json(value: Any) -> str:
    if isinstance(value, _Digits):
        return value
    # No field that we read is nested, and as `false` one is refused or ignored like any other.
    return json.dumps(False if isinstance(value, tuple | list) else value, ensure_ascii=False)


def _amount(item: str, value: Any) -> str:
    if not item:
        raise ValueError("an item has no id")
    if not isinstance(value, str):
        shown = "nested" if isinstance(value, tuple | list) else _json(value)
        raise ValueError(f"the value of {quoted(item)} is {shown}, not a number")
    try:
        digits = plain(from_units(to_millionths(value), PLACES))
    except ValueError:
        raise ValueError(
            f"the value of {quoted(item)}, {quoted(value)}, is not a usable number"
        ) from None
    if abs(int(digits.replace(".", ""))) >= MAX_INT // 10 * 10:
        raise ValueError(f"the value of {quoted(item)}, {digits}, does not fit in 64 bits")
    return digits


def _merge_spellings(items: np.ndarray, names: list[str]) -> tuple[np.ndarray, list[str]]:
    """Give one code to a name that was written both with escapes and without."""
    if len(set(names)) == len(names):
        return items, names
    codes: dict[str, int] = {}
    merged = np.array([codes.setdefault(name, len(codes)) for name in names], np.int32)
    return merged[items], list(codes)


def _text(value: Any) -> str | None:
    return str(value) if isinstance(value, str) and value else None


def _column(heads: list[dict[str, Any]], field: str) -> pl.Series | None:
    cells = [_text(head[field]) if field in head else None for head in heads]
    return pl.Series(cells, dtype=pl.String) if any(cells) else None


def _read_times(
    heads: list[dict[str, Any]], need_time: bool
) -> tuple[np.ndarray, np.ndarray, dict[int, str]]:
    times, offsets = [NO_TIME] * len(heads), np.zeros(len(heads), np.int64)
    faults = {}
    for basket, head in enumerate(heads):
        written = head.get("time")
        if written is None:
            if need_time:
                faults[basket] = "it has no time"
            continue
        try:
            if type(written) is _Digits:
                micros = to_millionths(written) * epoch_unit(float(written))[1] // 10**9
            elif (time := datetime.fromisoformat(written.strip())).tzinfo is None:
                micros = (time - _EPOCH) // _MICROSECOND
            else:
                micros = to_micros(time)
                offsets[basket] = (time.utcoffset() or timedelta()) // _MICROSECOND
        except (ValueError, AttributeError):
            micros = NO_TIME
        if EARLIEST <= micros <= LATEST:
            times[basket] = micros
        else:
            faults[basket] = f"{quoted(written)} is not a time such as 2024-03-01T09:30"
    return np.array(times, np.int64), offsets, faults
