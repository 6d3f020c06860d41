"""What a result remembers of how it came about, so that a workbook can be read on its own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import wraps
from typing import Any, cast

from paystreak.keywords import F
from paystreak.model import progress
from paystreak.model.baskets import Baskets
from paystreak.model.errors import without_passwords
from paystreak.orders.sources import described

_MOST_ENTRIES = 200


@contextmanager
def noting_origin(
    job: str, source: Any, keywords: Mapping[str, Any]
) -> Iterator[list[tuple[str, str]]]:
    """An `Origin` that gains each note made in the meantime, such as the account of the reading."""
    is_read = isinstance(source, Baskets)
    origin = [
        ("Asked for", job),
        ("Data", "orders that had been read" if is_read else described(source)),
    ]
    origin += [
        (name.rstrip("_"), _text(value)) for name, value in keywords.items() if value is not None
    ]
    origin += [("Made", f"{datetime.now():%Y-%m-%d %H:%M}, by Paystreak")]

    def hear(note: str) -> None:
        if len(origin) < _MOST_ENTRIES and not note.startswith("Question:"):
            origin.append(("Note", note.replace("`", "")))

    for note in source.notes if is_read else ():
        hear(note)
    with progress.overheard(hear):
        yield origin


def with_origin(function: F) -> F:
    """Decorate a function that takes orders, so that its result has an `origin`."""

    @wraps(function)
    def job(source: Any, *items: Any, **keywords: Any) -> Any:
        given = {"items": items[0]} if items else {}
        given |= {name: value for name, value in keywords.items() if not _is_empty(value)}
        with noting_origin(function.__name__, source, given) as origin:
            result = function(source, *items, **keywords)
        object.__setattr__(result, "origin", origin)  # Some results are frozen.
        return result

    return cast(F, job)


def _is_empty(value: Any) -> bool:
    return isinstance(value, tuple | list) and not value


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    is_table = isinstance(value, Mapping) or hasattr(type(value), "columns")
    return described(value) if is_table else without_passwords(str(value))
