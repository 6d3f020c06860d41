"""The byte parser of SPMF lines: `items:total:utilities`, with an optional `:time`."""

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Byte, Record, Vector
from paystreak.orders.kernels.scanning import (
    COLON,
    LINE_FEED,
    TOO_LARGE,
    Amounts,
    is_blank,
    is_digit,
    scan_amount,
    scan_whole,
    skip_blanks,
)

BAD_UTILITY, HUGE_UTILITY, BAD_ITEM, BAD_FIELDS, BAD_COUNT, BAD_TIME = range(-1, -7, -1)
NO_TIME = -1
_HASH, _PERCENT, _AT = b"#%@"


class Chunk(Record):
    """Whole lines of a file, and what they hold."""

    text: Vector[Byte]
    ids: Vector[int]
    amounts: Amounts
    sizes: Vector[int]  # Per basket, as are the next two.
    times: Vector[int]
    offsets: Vector[int]
    headers: Vector[int]  # Where the lines that start with @ do.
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
        item, end = scan_whole(text, at)
        if end == at or is_digit(text[end]):
            return BAD_FIELDS if text[at] == LINE_FEED else BAD_ITEM
        chunk.ids.append(item)
        at = skip_blanks(text, end)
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
    time = NO_TIME
    if text[at] == COLON:
        at = skip_blanks(text, at + 1)
        time, end = scan_whole(text, at)
        if end == at or text[skip_blanks(text, end)] != LINE_FEED:
            return BAD_TIME
    chunk.times.append(time)
    return at
