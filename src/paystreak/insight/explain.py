"""`explain`: what lies behind one set."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from difflib import get_close_matches
from typing import Any

import numpy as np
import polars as pl

from paystreak.answers.escapes import visible
from paystreak.answers.frames import money
from paystreak.baskets import Baskets
from paystreak.errors import LimitError, OptionError
from paystreak.insight.measures import measure
from paystreak.insight.sheets import Sheet, json_objects, table_text
from paystreak.insight.trace import Trace, trace
from paystreak.money import from_units
from paystreak.orders.reading import read_orders
from paystreak.query import Query
from paystreak.times import parse_duration, step_end
from paystreak.window import Window
from paystreak.windows.last import last_window
from paystreak.windows.period import Period
from paystreak.windows.schedule import Schedule, Span

MAX_STEPS = 1_000_000

_DURATIONS = ("1m", "10m", "1h", "6h", "1d", "7d", "28d", "91d", "364d", "3640d")
_FEW_STEPS = 32
_BASKETS_SHOWN = 10
_BAR = 30


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Sheet):
    """A set in one window. Its course and its baskets each sum to its utility."""

    items: tuple[str, ...]
    labels: tuple[str, ...]
    utility: Decimal
    count: int
    measures: dict[str, Any]
    """Every measure by its name. `contributions` is in the order of the items."""
    course: pl.DataFrame
    """Start, end, utility and count for steps that do not overlap."""
    baskets: pl.DataFrame
    """Those that hold the set, best first, with each item's value in them."""

    def to_polars(self) -> pl.DataFrame:
        """The baskets."""
        return self.baskets

    def _json(self) -> str:
        whole = {"items": list(self.items), "labels": list(self.labels), "utility": self.utility}
        summary = json_objects(_one_row(whole | {"count": self.count} | self.measures))[0]
        course, baskets = (", ".join(json_objects(part)) for part in (self.course, self.baskets))
        return f'{summary[:-1]}, "course": [{course}], "baskets": [{baskets}]}}'

    def __str__(self) -> str:
        title = visible(" + ".join(self.labels))
        if self.count == 0:
            return f"{title}\n\nNo basket holds all of these items."
        summary = {"utility": self.utility, "baskets": self.count, **self.measures}
        parts = {"contribution": summary.pop("contributions"), "item": self.items}
        if self.labels != self.items:
            parts["label"] = self.labels
        tables = [_one_row(summary), pl.DataFrame(parts), self._charted_course()]
        text = "\n\n".join([title, *map(table_text, [*tables, self.baskets[:_BASKETS_SHOWN]])])
        if self.count <= _BASKETS_SHOWN:
            return text
        others = self.baskets["utility"][_BASKETS_SHOWN:]
        earned = Decimal(others.sum()).normalize()
        return f"{text}\nand {len(others):,} more that earn {earned:,f}; CSV lists them all."

    def _charted_course(self) -> pl.DataFrame:
        course, sizes = self.course, self.course["utility"].cast(float).to_numpy()
        lengths = np.rint(_BAR * sizes / (np.abs(sizes).max() or 1)).astype(int).tolist()
        bars = ["\N{FULL BLOCK}" * length + "\N{LIGHT SHADE}" * -length for length in lengths]
        starts = course["start"]
        if starts.dtype == pl.Datetime and (starts.dt.truncate("1d") == starts).all():
            starts = starts.dt.date()
        columns = {"from": starts, "utility": course["utility"], "baskets": course["count"]}
        return pl.DataFrame(columns | {" ": bars})


def explain(orders: Any, items: str | Iterable[str], **options: Any) -> Explanation:
    """One set's measures, its course over time, and the baskets behind it.

    An item is given by its id or its label. The options are those of `Period`, `Schedule` and
    `read`; `every` is the step of the course, which is otherwise chosen to suit the data.

    >>> why = explain([{"tea": 3, "cake": 4}, {"tea": 3}, {"tea": 6, "cake": 2}], ["tea", "cake"])
    >>> why.utility, why.measures["contributions"], why.baskets["basket"].to_list()
    (Decimal('15'), [Decimal('6'), Decimal('9')], ['3', '1'])
    """
    asked = [str(item) for item in ([items] if isinstance(items, str | int) else items)]
    if not asked:
        raise OptionError("name the set's items with --items")
    baskets, (period, schedule) = read_orders(orders, options, Period, Schedule)
    if baskets.keys is not None:
        raise OptionError("explain describes one set in one stream, so it does not take --by")
    names = tuple(sorted({_id_of(item, baskets) for item in asked}))
    codes = [baskets.names.index(name) for name in names]
    window = last_window(baskets, Query(), period, schedule)
    traced = trace(window.lines, codes)
    columns = measure(window, np.array([0, len(codes)]), np.array(codes), ["all"])
    return Explanation(
        items=names,
        labels=tuple(baskets.labels.get(name, name) for name in names),
        utility=from_units(int(traced.values.sum()), window.scale),
        count=len(traced.baskets),
        measures={name: column.to_list()[0] for name, column in columns.items()},
        course=_course(window, traced, schedule.step),
        baskets=_baskets(window, traced),
    )


def _id_of(item: str, baskets: Baskets) -> str:
    if item in baskets.names:
        return item
    ids = sorted(name for name, label in baskets.labels.items() if label.strip() == item.strip())
    if len(ids) == 1:
        return ids[0]
    if ids:
        raise OptionError(f"{len(ids):,} items are called {item!r}: give an id, such as {ids[0]!r}")
    known = {word.casefold(): word for word in (*baskets.names, *baskets.labels.values())}
    nearest = get_close_matches(item.casefold(), known, n=1)
    hint = f"; did you mean {known[nearest[0]]!r}?" if nearest else ""
    raise OptionError(f"there is no item {item!r} in the orders{hint}")


def _course(window: Window, traced: Trace, step: Span | None) -> pl.DataFrame:
    times = window.baskets.times if len(window) else None
    step = step or _suitable_step(len(window), times)
    if step.timed and times is not None:
        first, last = (step_end(int(time), step.length) for time in times[[0, -1]])
        if (last - first) // step.length > MAX_STEPS:
            raise LimitError(f"--every {step} makes over {MAX_STEPS:,} steps: give a longer one")
        moments = np.arange(first - step.length, last + 1, step.length)
        edges, moments = times.searchsorted(moments), moments.astype("datetime64[us]")
        starts, ends = moments[:-1], moments[1:]
    else:
        edges = np.append(np.arange(0, len(window), step.length), len(window))
        starts, ends = window.first + edges[:-1] + 1, window.first + edges[1:]
    utilities, counts = traced.totals(edges)
    return pl.DataFrame(
        {"start": starts, "end": ends, "utility": money(utilities, window.scale), "count": counts}
    )


def _suitable_step(count: int, times: np.ndarray | None) -> Span:
    if times is None:
        return Span(max(1, -(-count // 10)), timed=False)
    lengths = [parse_duration(duration) for duration in _DURATIONS]
    fitting = (length for length in lengths if int(times[-1] - times[0]) < _FEW_STEPS * length)
    return Span(next(fitting, lengths[-1]), timed=True)


def _baskets(window: Window, traced: Trace) -> pl.DataFrame:
    best_first = np.argsort(-traced.values.sum(axis=1), kind="stable")
    rows, values = traced.baskets[best_first], traced.values[best_first]
    own, numbers = window.baskets[rows], pl.Series(window.first + rows + 1).cast(str)
    columns = {
        "basket": numbers if own.ids is None else own.ids.fill_null(numbers),
        "time": None if own.times is None else pl.Series(own.times).cast(pl.Datetime("us")),
        "customer": own.customers,
        "utility": money(values.sum(axis=1), window.scale),
        "values": money(values.ravel(), window.scale).reshape(values.shape).arr.to_list(),
    }
    return pl.DataFrame({name: column for name, column in columns.items() if column is not None})


def _one_row(values: dict[str, Any]) -> pl.DataFrame:
    return pl.DataFrame({name: [value] for name, value in values.items()})
