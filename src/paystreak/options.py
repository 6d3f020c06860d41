"""Checks that all options share, and the sorting of keywords into option classes.

Each option is one field of one dataclass. Python passes it as a keyword, and the command line
makes a flag of it.
"""

from collections.abc import Mapping
from dataclasses import fields
from decimal import Decimal
from difflib import get_close_matches
from numbers import Integral
from typing import Any

from paystreak.errors import OptionError, flag
from paystreak.money import to_decimal


def sort_options(keywords: Mapping[str, Any], *classes: Any) -> list[Any]:
    """One instance of each dataclass, made of the keywords that are its fields."""
    homes = {field.name: home for home in classes for field in fields(home)}
    for keyword in keywords.keys() - homes.keys():
        nearest = get_close_matches(keyword, homes, n=1)
        hint = f"; did you mean {nearest[0]}?" if nearest else ""
        raise OptionError(f"there is no option {keyword} here{hint}")
    return [
        home(**{name: value for name, value in keywords.items() if homes[name] is home})
        for home in classes
    ]


def keywords_of(*options: Any) -> dict[str, Any]:
    """The keywords that make these option objects again, without those at their default."""
    return {
        field.name: getattr(option, field.name)
        for option in options
        for field in fields(option)
        if getattr(option, field.name) != field.default
    }


def settle(options: Any, name: str, value: Any) -> None:
    """Put a checked value in place of the given one, while a frozen dataclass is being made."""
    object.__setattr__(options, name, value)


def whole_number(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise OptionError(f"{flag(name)} must be a whole number of 1 or more, not {value!r}")
    return int(value)


def positive_number(name: str, value: Any) -> Decimal:
    try:
        number = to_decimal(value)
    except ValueError as error:
        raise OptionError(f"{flag(name)}: {error}") from None
    if number <= 0:
        raise OptionError(f"{flag(name)} must be above 0, not {value}")
    return number


def fraction(name: str, value: Any) -> Decimal:
    number = positive_number(name, value)
    if number > 1:
        raise OptionError(f"{flag(name)} is a fraction of at most 1 (0.02 for 2%), not {value}")
    return number
