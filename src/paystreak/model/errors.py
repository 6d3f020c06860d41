"""The errors that Paystreak raises, and the words that their messages share.

A message names an option as Python spells it, in backticks. The command line turns those into
flags before it prints the message.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

from paystreak.model.money import plain


class PaystreakError(Exception):
    """The base of all our errors. Its message can be shown to a user as it is."""

    status = 2
    """The exit status of the command."""


class OptionError(PaystreakError, ValueError):
    """An option is missing, out of range or at odds with another."""

    choices: Sequence[Mapping[str, Any]] = ()
    """The ways to settle a question about the input, each as the keywords to add."""


class InputError(PaystreakError, ValueError):
    """The data cannot be read as baskets."""


class LimitError(PaystreakError):
    """A limit was reached. Limits raise; they never shorten an answer."""

    status = 3


def asking(doubt: str, *choices: Mapping[str, Any]) -> OptionError:
    """The error for input that could mean several things, with the keywords that settle it."""
    error = OptionError(f"{doubt} Give {' or '.join(map(spelt, choices))}.")
    error.choices = choices
    return error


def option(name: str, value: Any = ...) -> str:
    """An option as a message names it: `top`, or with a value `top=20`."""
    return f"`{name}`" if value is ... else spelt({name: value})


def spelt(keywords: Mapping[str, Any]) -> str:
    """Several options with their values, as they would stand in a call."""
    return "`" + ", ".join(f"{name}={_literal(value)}" for name, value in keywords.items()) + "`"


def _literal(value: Any) -> str:
    if isinstance(value, tuple | list):
        return repr(value[0] if len(value) == 1 else list(value))
    return plain(value) if isinstance(value, Decimal) else repr(value)


@contextmanager
def naming(key: str | None) -> Iterator[None]:
    """Add to our errors which store, country or other key they are about."""
    try:
        yield
    except PaystreakError as error:
        if key is None:
            raise
        raise type(error)(f"for {key!r}: {error}") from None


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def quoted(text: object) -> str:
    """Text from the input, made short and safe enough for a message."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def without_passwords(text: str) -> str:
    """Text in which no URL shows its password."""
    if "@" in text:
        text = re.sub(r"(://[^\s:/]*:)(?!\d+/[^\s?]*\?)[^\n]*@", r"\1***@", text)
    return re.sub(
        r"(?i)([?&;\s]\w*(password|passwd|pwd|secret|token|_connect)=)[^&\s]*", r"\1***", text
    )
