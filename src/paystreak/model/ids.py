"""The one rule for ids, whether they come in a table, in a message or from Python.

An id is text, so `007` is not `7` and `Tea` is not `TEA`. What only reflects the way in which it
travelled is taken off: spaces around it, the `.0` of a whole number that has been through a float,
and the choice among Unicode's spellings of an accent or a space.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from numbers import Integral, Real
from typing import Any

Ids = str | int | Iterable[str | int]
"""One id or several, as an option takes them."""

NO_KEY = "(blank)"
"""The key of a basket that has none."""

PLAIN_ID = r"^[0-9A-Za-z_-]+( [0-9A-Za-z_-]+)*$"
"""Text of this shape is already an id, so a table's reader need not put it to the rule."""

EXACT_FLOATS = 2.0**53
"""From here on a float may have lost the last digits of a whole number."""

_SPACES = dict.fromkeys(map(ord, "\u00a0\u2007\u202f"), " ")  # Those that do not break.
_THROUGH_A_FLOAT = re.compile(r"\d+\.0")
# What a spreadsheet leaves where an id used to be: an error, or a long number cut to 5.36E+11.
_RUINED = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NULL!|NUM!)|\d([.,]\d+)?E\+\d\d")
_MISSING = frozenset(["None", "NaN", "<NA>", "NaT"])  # How missing values that are not text print.
_NOBODY = frozenset(["NA", "N/A", "NULL", "null", "NaN", "nan", "None"])


def id_of(value: Any) -> str | None:
    """The id of an item, a basket or a key. It is None if the value is blank or has lost digits."""
    if isinstance(value, str):
        return value if value.isalnum() and value.isascii() else _id_of_text(value)
    if type(value) is int:
        return str(value)
    if isinstance(value, Real) and not isinstance(value, Integral):
        if not abs(float(value)) < EXACT_FLOATS:  # NaN is caught here too.
            return None
        value = int(float(value)) if float(value).is_integer() else value
    return None if str(value) in _MISSING else id_of(str(value))


@lru_cache(1 << 16)  # The same few names come again and again.
def _id_of_text(written: str) -> str | None:
    text = unicodedata.normalize("NFC", written.strip().translate(_SPACES))
    if text.endswith(".0") and _THROUGH_A_FLOAT.fullmatch(text):
        return text[:-2]
    return None if not text or _RUINED.fullmatch(text) else text


def customer_of(value: Any) -> str | None:
    """A customer's id. It is also None for the words that exports write for an unknown one."""
    customer = id_of(value)
    return None if customer in _NOBODY else customer


def ids_of(given: Any) -> tuple[str, ...]:
    """The ids that an option names, in ascending order. It may give one or several."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    named = given if several else [given] * (given != "")
    return tuple(sorted({id_of(item) or str(item) for item in named}))
