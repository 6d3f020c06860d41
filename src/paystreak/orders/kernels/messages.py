"""The byte parser of basket messages. It reads `items`, and leaves the rest to a JSON library."""

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.machine import scramble
from paystreak.compiled.records import Byte, Int32, Record, Vector
from paystreak.orders.kernels.scanning import (
    COLON,
    LINE_FEED,
    SPACE,
    ZERO,
    Amounts,
    scan_amount,
    skip_blanks,
)

_QUOTE, _COMMA, _BACKSLASH, _OPEN, _CLOSE, _OPEN_LIST = b'",\\{}['
_ITEMS = int.from_bytes(b'"items"')
_ODD = -1


class Batch(Record):
    """Messages, a line each, and what those of the plain shape hold."""

    text: Vector[Byte]
    sizes: Vector[int]  # Per message: its number of lines, or -1 if it is not plain.
    items: Vector[Int32]
    amounts: Amounts
    heads: Vector[Byte]  # The plain messages with 0 for their items, a comma after each.
    names: Vector[Byte]  # The distinct items as JSON strings, a comma after each.
    name_starts: Vector[int]
    slots: Vector[Int32]  # A hash table of code + 1, which the caller makes large enough.


@kernel
def parse_batch(batch: Batch) -> None:
    """Parse every line. One that is not plain leaves nothing behind, except perhaps names."""
    text, amounts = batch.text, batch.amounts
    at = 0
    while at < len(text):
        lines, heads = len(batch.items), len(batch.heads)
        end = _parse_message(batch, skip_blanks(text, at))
        if end == _ODD:
            batch.sizes.append(_ODD)
            batch.items.resize(lines)
            batch.heads.resize(heads)
            amounts.digits.resize(lines)
            amounts.places.resize(min(lines, len(amounts.places)))
        else:
            batch.sizes.append(len(batch.items) - lines)
            at = end
        while text[at] != LINE_FEED:
            at += 1
        at += 1


@step
def _parse_message(batch: Batch, at: int) -> int:
    """A plain message is one object with no other nested value than its items."""
    text = batch.text
    if text[at] != _OPEN:
        return _ODD
    copied, found = at, 0
    at += 1
    while text[at] != _CLOSE:
        if text[at] == LINE_FEED or text[at] == _OPEN or text[at] == _OPEN_LIST:
            return _ODD
        end = _end_of_string(text, at) if text[at] == _QUOTE else at + 1
        if end == _ODD:
            return _ODD
        if end - at == 7 and _word(text, at) == _ITEMS and text[skip_blanks(text, end)] == COLON:
            start = skip_blanks(text, skip_blanks(text, end) + 1)
            _copy(text, copied, start, batch.heads)
            batch.heads.append(ZERO)
            batch.heads.append(SPACE)
            copied = end = _parse_items(batch, start)
            found += 1
            if end == _ODD:
                return _ODD
        at = end
    _copy(text, copied, at + 1, batch.heads)
    batch.heads.append(_COMMA)
    at = skip_blanks(text, at + 1)
    return at if found == 1 and text[at] == LINE_FEED else _ODD


@step
def _parse_items(batch: Batch, at: int) -> int:
    text = batch.text
    if text[at] != _OPEN:
        return _ODD
    if text[skip_blanks(text, at + 1)] == _CLOSE:
        return skip_blanks(text, at + 1) + 1
    while True:
        start = skip_blanks(text, at + 1)
        end = _end_of_string(text, start) if text[start] == _QUOTE else _ODD
        if end <= start + 2 or text[skip_blanks(text, end)] != COLON:
            return _ODD
        batch.items.append(_code(batch, start, end))
        at = scan_amount(text, skip_blanks(text, skip_blanks(text, end) + 1), batch.amounts)
        if at < 0:
            return _ODD
        at = skip_blanks(text, at)
        if text[at] != _COMMA:
            return at + 1 if text[at] == _CLOSE else _ODD


@step
def _end_of_string(text: Vector[Byte], at: int) -> int:
    at += 1
    while text[at] != _QUOTE:
        if text[at] == _BACKSLASH:
            at += 1
        if text[at] < SPACE:
            return _ODD
        at += 1
    return at + 1


@step
def _word(text: Vector[Byte], at: int) -> int:
    word = 0
    for byte in range(at, at + 7):
        word = word << 8 | text[byte]
    return word


@step
def _copy(text: Vector[Byte], start: int, end: int, target: Vector[Byte]) -> None:
    for at in range(start, end):
        target.append(text[at])


@step
def _code(batch: Batch, start: int, end: int) -> int:
    text, mask = batch.text, len(batch.slots) - 1
    slot = 0
    for at in range(start + 1, end - 1):
        slot = scramble(slot ^ text[at])
    slot &= mask
    while batch.slots[slot]:
        # No JSON string is the start of another, so a difference comes before either ends.
        known, at = batch.name_starts[batch.slots[slot] - 1], start
        while at < end and batch.names[known + at - start] == text[at]:
            at += 1
        if at == end:
            return batch.slots[slot] - 1
        slot = (slot + 1) & mask
    batch.name_starts.append(len(batch.names))
    _copy(text, start, end, batch.names)
    batch.names.append(_COMMA)
    batch.slots[slot] = len(batch.name_starts)
    return len(batch.name_starts) - 1
