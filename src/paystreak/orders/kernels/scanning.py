"""What the byte parsers share: blanks and exact numbers.

The text always ends in a line feed. Every loop stops at one, so none needs to watch for the end.
"""

from paystreak.compiled.kernel import step
from paystreak.compiled.records import Byte, Record, Vector

TAB, LINE_FEED, RETURN, SPACE, PLUS, MINUS, POINT, ZERO, COLON = b"\t\n\r +-.0:"
_LOWER_E, _UPPER_E = b"eE"

NOT_A_NUMBER, TOO_LARGE = -1, -2
_PLACES = 6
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
    power = stop - start  # Of the digit before the first.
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
            if digit and power < -_PLACES:
                rest |= 2 * digit if power == -_PLACES - 1 else 1
            elif digit:
                digits, last = _shift(digits, last - power), power
                if digits < 0:
                    return -1, 0
                digits += digit
    if rest > 10 or (rest == 10 and last == -_PLACES and digits & 1):
        digits, last = _shift(digits, last + _PLACES), -_PLACES
        return (-1 if digits < 0 else digits + 1), _PLACES
    return _shift(digits, last), max(0, -last)


@step
def _shift(digits: int, zeros: int) -> int:
    while digits and zeros > 0:
        if digits >= _ROOM:
            return -1
        digits *= 10
        zeros -= 1
    return digits
