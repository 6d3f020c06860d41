"""SPMF's utility format: `items:total:utilities` on each line, with an optional `:time`.

A file of items alone, as in the FIMI repository, is read too, with each item worth 1. No library
reads either, so a kernel does. Nothing here imports Polars, which would take longer than
the reading. The text always ends in a line feed, and every loop stops at one, so none needs to
watch for the end.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Byte, Record, Vector
from paystreak.model.baskets import Baskets, joined, starts_of
from paystreak.model.clock import in_time_order
from paystreak.model.errors import InputError, LimitError, quoted
from paystreak.model.money import PLACES
from paystreak.model.query import cores
from paystreak.model.times import LATEST, epoch_unit
from paystreak.orders.assembly import Coder, Numbers, Skips, assemble, assign_codes
from paystreak.orders.exact import Exact, joined_amounts, limit_of
from paystreak.orders.files import File

TAB, LINE_FEED, RETURN, SPACE, PLUS, MINUS, POINT, ZERO, COLON = b"\t\n\r +-.0:"
_LOWER_E, _UPPER_E = b"eE"

NOT_A_NUMBER, TOO_LARGE = -1, -2
_ROOM = (2**63 - 1) // 10  # Below this, one more digit fits.


class Amounts(Record):
    """Amount i is digits[i] * 10 ** -places[i]. `places` stops after the last that is not 0."""

    digits: Vector[int]
    places: Vector[Byte]


@step
def is_digit(byte: int) -> bool:
    return ZERO <= byte <= ZERO + 9


@step
def is_blank(byte: int) -> bool:
    return (byte == SPACE) | (byte == TAB) | (byte == RETURN)


@step
def skip_blanks(text: Vector[Byte], at: int) -> int:
    while is_blank(text[at]):
        at += 1
    return at


@step
def scan_whole(text: Vector[Byte], at: int) -> tuple[int, int]:
    """The number that up to 18 digits make, and where they end."""
    number, limit = 0, at + 18
    while is_digit(text[at]) and at < limit:
        number = number * 10 + (text[at] - ZERO)
        at += 1
    return number, at


@step
def scan_amount(text: Vector[Byte], at: int, amounts: Amounts) -> int:
    """Append the number at `at`. Returns where it ends, NOT_A_NUMBER or TOO_LARGE."""
    sign = -1 if text[at] == MINUS else 1
    if sign < 0:
        at += 1
    whole, end = scan_whole(text, at)
    following = text[end]
    if (following == POINT) | (following == _LOWER_E) | (following == _UPPER_E) | (end - at == 18):
        return _scan_decimal(text, at, sign, amounts)
    amounts.digits.append(sign * whole)
    return end if end > at else NOT_A_NUMBER


@step
def _scan_decimal(text: Vector[Byte], start: int, sign: int, amounts: Amounts) -> int:
    stop = start
    while is_digit(text[stop]):
        stop += 1
    power = stop - start  # The power of ten just above the first digit.
    if text[stop] == POINT:
        stop += 1
        while is_digit(text[stop]):
            stop += 1
        if stop == start + 1:
            return NOT_A_NUMBER
    end = stop
    if text[stop] == _LOWER_E or text[stop] == _UPPER_E:
        first = stop + 2 if text[stop + 1] == MINUS or text[stop + 1] == PLUS else stop + 1
        exponent, end = scan_whole(text, first)
        if end == first or stop == start:
            return NOT_A_NUMBER
        power += -exponent if text[stop + 1] == MINUS else exponent
    digits, places = _round(text, start, stop, power)
    if digits < 0:
        return TOO_LARGE
    if places:
        amounts.places.pad(len(amounts.digits))
        amounts.places.append(places)
    amounts.digits.append(sign * digits)
    return end


@step
def _round(text: Vector[Byte], start: int, stop: int, power: int) -> tuple[int, int]:
    """The digits, rounded half to even, and the fewest places that hold them. -1 on overflow."""
    digits = last = 0  # `digits` counts units of 10 ** last.
    rest = 0  # Twice the first digit rounded off, and 1 more if anything follows it.
    for at in range(start, stop):
        if text[at] != POINT:
            power -= 1
            digit = text[at] - ZERO
            if digit and power < -PLACES:
                rest |= 2 * digit if power == -PLACES - 1 else 1
            elif digit:
                digits, last = _shift(digits, last - power), power
                if digits < 0:
                    return -1, 0
                digits += digit
    if rest > 10 or (rest == 10 and last == -PLACES and digits & 1):
        digits, last = _shift(digits, last + PLACES), -PLACES
        return (-1 if digits < 0 else digits + 1), PLACES
    return _shift(digits, last), max(0, -last)


@step
def _shift(digits: int, zeros: int) -> int:
    while digits and zeros > 0:
        if digits >= _ROOM:
            return -1
        digits *= 10
        zeros -= 1
    return digits


BAD_UTILITY, HUGE_UTILITY, BAD_ITEM, BAD_FIELDS, BAD_COUNT, BAD_TIME = range(-1, -7, -1)
NO_STAMP = -1
_HASH, _PERCENT, _AT = b"#%@"


class Chunk(Record):
    """Whole lines of a file, and what they hold."""

    text: Vector[Byte]
    items_alone: bool
    ids: Vector[int]
    amounts: Amounts
    sizes: Vector[int]  # Per basket, as are the next two.
    times: Vector[int]
    offsets: Vector[int]
    headers: Vector[int]  # The offsets of the lines that start with @.
    faults: Vector[int]  # Pairs: where a bad line starts, and what is wrong with it.


@kernel
def parse_chunk(chunk: Chunk) -> None:
    """Parse every line. A bad one leaves nothing behind but its fault."""
    text, amounts = chunk.text, chunk.amounts
    at = 0
    while at < len(text):
        at = skip_blanks(text, at)
        first = text[at]
        if first == _AT:
            chunk.headers.append(at)
        elif first != LINE_FEED and first != _HASH and first != _PERCENT:
            before = len(chunk.ids)
            end = _parse_line(chunk, at)
            if end >= 0:
                chunk.sizes.append(len(chunk.ids) - before)
                chunk.offsets.append(at)
                at = end
            else:
                chunk.faults.append(at)
                chunk.faults.append(end)
                chunk.ids.resize(before)
                amounts.digits.resize(before)
                amounts.places.resize(min(before, len(amounts.places)))
        while text[at] != LINE_FEED:
            at += 1
        at += 1


@step
def _parse_line(chunk: Chunk, at: int) -> int:
    text, amounts = chunk.text, chunk.amounts
    while text[at] != COLON:
        if chunk.items_alone and text[at] == LINE_FEED:
            while len(amounts.digits) < len(chunk.ids):
                amounts.digits.append(1)
            chunk.times.append(NO_STAMP)
            return at
        item, end = scan_whole(text, at)
        if end == at or is_digit(text[end]):
            return BAD_FIELDS if text[at] == LINE_FEED else BAD_ITEM
        chunk.ids.append(item)
        at = skip_blanks(text, end)
    if chunk.items_alone:
        return BAD_ITEM
    at += 1
    while text[at] != COLON:  # The total is not trusted, so it is not read.
        if text[at] == LINE_FEED:
            return BAD_FIELDS
        at += 1
    at = skip_blanks(text, at + 1)
    while text[at] != LINE_FEED and text[at] != COLON:
        end = scan_amount(text, at, amounts)
        if end < 0:
            return HUGE_UTILITY if end == TOO_LARGE else BAD_UTILITY
        if not is_blank(text[end]) and text[end] != LINE_FEED and text[end] != COLON:
            return BAD_UTILITY
        at = skip_blanks(text, end)
    if len(amounts.digits) != len(chunk.ids):
        return BAD_COUNT
    time = NO_STAMP
    if text[at] == COLON:
        at = skip_blanks(text, at + 1)
        time, end = scan_whole(text, at)
        if end == at or text[skip_blanks(text, end)] != LINE_FEED:
            return BAD_TIME
    chunk.times.append(time)
    return at


_CHUNK = 2**18
_MOST_PERIODS = 100
_NAME = re.compile(rb"@ITEM=(\d{1,18})=(.*)")
_CAUSES = {
    BAD_UTILITY: "a utility is not a number",
    BAD_ITEM: "an item is not a whole number of at most 18 digits",
    BAD_FIELDS: "the line is not items:total:utilities",
    BAD_COUNT: "there are not as many utilities as items",
    BAD_TIME: "the time is not a whole number",
}


def read_spmf(files: Sequence[File], skips: Skips) -> Baskets:
    """The baskets of some SPMF files, by time if they have times."""
    parts = [read_file(file, skips) for file in files]
    baskets = replace(joined(parts), warnings=skips.notes("line"))
    if all(part.times is None for part in parts):
        return baskets
    for file, part in zip(files, parts, strict=True):
        if part.times is None and len(part):
            raise InputError(f"{file.name} has no times, while another of the files has")
    assert baskets.times is not None
    try:
        unit, times = times_of_stamps(baskets.times, float(np.median(baskets.times)))
    except InputError as error:
        raise InputError(f"{files[0].name}: {error}") from None
    notes: tuple[str, ...] = (*baskets.warnings, f"Times were read as {unit} since 1970.")
    if baskets.times.max() < _MOST_PERIODS and len(np.unique(baskets.times)) < len(baskets):
        notes += (
            "They look like the periods of SPMF's on-shelf format. Paystreak does not find on-shelf"
            " sets, which are measured against only the periods in which they sold.",
        )
    return in_time_order(replace(baskets, times=times, warnings=notes))


def times_of_stamps(stamps: np.ndarray, typical: float) -> tuple[str, np.ndarray]:
    """The unit that a typical one of these numbers shows, and all of them in microseconds."""
    unit, nanoseconds = epoch_unit(typical)
    if int(stamps.max()) * nanoseconds // 1000 > LATEST:
        raise InputError(f"{stamps.max()} is not a time in {unit} since 1970")
    return unit, stamps * (nanoseconds // 1000) if nanoseconds > 1 else stamps // 1000


def read_file(file: File, skips: Skips) -> Baskets:
    """One file's baskets, whose times are still the file's own numbers."""
    coder = Coder()
    items, values, sizes, stamps, offsets = [], [], [], [], []
    labels: dict[str, str] = {}
    for start, chunk in _parse(file.data, file.kind == "fimi"):
        if len(chunk.faults):
            _report(file, start, chunk.faults.view(), skips)
        items.append(np.empty(len(chunk.ids), np.int32))
        coder.ids, coder.codes = chunk.ids.take(), items[-1]
        assign_codes(coder)
        values.append(_exact(chunk.amounts))
        sizes.append(chunk.sizes.take())
        stamps.append(chunk.times.take())
        offsets.append(chunk.offsets.take() + start)
        for at in chunk.headers.view().tolist():
            if named := _NAME.match(file.data, start + at):
                labels[str(int(named[1]))] = named[2].decode().strip()

    def place(basket: int) -> str:
        return f"line {file.line_at(np.concatenate(offsets)[basket]):,}"

    starts, names = starts_of(np.concatenate(sizes)), Numbers(coder.distinct.take())
    codes = np.concatenate(items)
    baskets = assemble(starts, codes, joined_amounts(values), names, file.name, place)
    times = np.concatenate(stamps)
    untimed = np.flatnonzero(times == NO_STAMP)
    if len(untimed) == len(times):
        return replace(baskets, labels=labels)
    baskets = replace(baskets, labels=labels, times=times)
    if len(untimed):
        skips.add(f"{file.name}, {place(untimed[0])}: no time, unlike other lines", len(untimed))
        return baskets[np.flatnonzero(times != NO_STAMP)]
    return baskets


def _parse(data: bytes, items_alone: bool) -> Iterator[tuple[int, Chunk]]:
    """Parsed chunks in order, each with its offset. Threads parse ahead of the caller."""
    text = np.frombuffer(data, np.uint8)
    cuts = sorted({0, *(data.find(b"\n", at) + 1 for at in range(_CHUNK, len(data), _CHUNK))})
    spans = list(pairwise([*cuts, len(data)]))

    def parse(span: tuple[int, int]) -> tuple[int, Chunk]:
        chunk = Chunk(text=text[span[0] : span[1]], items_alone=items_alone, amounts=Amounts())
        parse_chunk(chunk)
        return span[0], chunk

    if len(spans) == 1:
        yield parse(spans[0])
        return
    with ThreadPoolExecutor(min(cores(), 8)) as pool:
        yield from pool.map(parse, spans)


def _report(file: File, start: int, faults: np.ndarray, skips: Skips) -> None:
    def where(fault: int) -> str:
        at = start + int(faults[2 * fault])
        line = file.data[at : file.data.index(b"\n", at)].decode().strip()
        return f"{file.name}, line {file.line_at(at):,}, {quoted(line)}"

    if len(huge := np.flatnonzero(faults[1::2] == HUGE_UTILITY)):
        raise LimitError(f"{where(huge[0])}: a utility has too many digits. {limit_of(0)}")
    skips.add(skips.first or f"{where(0)}: {_CAUSES[faults[1]]}", len(faults) // 2)


def _exact(amounts: Amounts) -> Exact:
    """What the kernel found, at one scale."""
    digits = Exact(amounts.digits.take(), 0)
    if not len(amounts.places):
        return digits
    places = np.zeros(len(digits.units), np.uint8)
    places[: len(amounts.places)] = amounts.places.view()
    scale = int(places.max())
    factors = (10 ** np.arange(scale, -1, -1))[places]
    return Exact(digits.with_room(digits.largest() * 10**scale) * factors, scale)
