"""What lies behind one set: its measures, its course over time, and its baskets."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from paystreak.analysis.measures import margins_in_money, measure
from paystreak.engine.categories import CrossLevelWindow
from paystreak.engine.surplus import SCORE_PLACES, ChanceModel
from paystreak.model.baskets import Baskets, starts_of
from paystreak.model.errors import LimitError, OptionError, option
from paystreak.model.labels import find_item
from paystreak.model.money import from_units
from paystreak.model.series import money_column
from paystreak.model.span import Span
from paystreak.model.times import parse_duration
from paystreak.model.window import Lines, Window
from paystreak.output.escapes import visible
from paystreak.output.frames import Tabular, json_objects
from paystreak.output.terminal import text_table

MAX_STEPS = 1_000_000

_DURATIONS = ("1m", "10m", "1h", "6h", "1d", "7d", "28d", "91d", "364d", "3640d")
_FEW_STEPS = 32
_BASKETS_SHOWN = 10
_BAR = 30
_MARGINS = (
    "An item's margin is its contribution, less what chance would give, less twice the error.\n"
    "The surplus is the least margin times the number of items. A bundle has one above 0."
)


class Trace(NamedTuple):
    """One set, basket by basket."""

    baskets: np.ndarray
    """The indexes of the baskets that hold the set, ascending."""
    values: np.ndarray
    """A row per basket and a column per item."""

    def totals(self, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The set's utility and count in each stretch of baskets edges[i]:edges[i + 1]."""
        cuts = self.baskets.searchsorted(edges)
        # Differences of a running sum are right even where the sum itself wraps.
        return np.diff(starts_of(self.values.sum(axis=1))[cuts]), np.diff(cuts)


def trace(lines: Lines, codes: Sequence[int]) -> Trace:
    """The lines behind a set of different items, whose order is that of the columns."""
    found = np.flatnonzero(np.isin(lines.items, codes))
    baskets = lines.starts.searchsorted(found, "right") - 1
    complete = np.bincount(baskets)[baskets] == len(codes)
    rows = found[complete].reshape(-1, len(codes))
    by_code = np.take_along_axis(rows, lines.items[rows].argsort(axis=1), axis=1)
    columns = np.argsort(np.argsort(codes))
    return Trace(baskets[complete][:: len(codes)], lines.values[by_code[:, columns]])


class Tracer:
    """Traces sets of some items through baskets, whose other lines it has set aside."""

    def __init__(self, baskets: Baskets, items: Container[str]) -> None:
        self._codes = {name: code for code, name in enumerate(baskets.names) if name in items}
        kept = np.flatnonzero(np.isin(baskets.items, list(self._codes.values())))
        starts = kept.searchsorted(baskets.starts)
        self._lines = Lines(starts, baskets.items[kept], baskets.values[kept])

    def trace(self, items: Sequence[str]) -> Trace:
        """An item that the baskets do not know is in none of them."""
        return trace(self._lines, [self._codes.get(item, -1) for item in items])


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Tabular):
    """A set in one window. Its course and its baskets each sum to its utility."""

    items: tuple[str, ...]
    labels: tuple[str, ...]
    utility: Decimal
    count: int
    measures: dict[str, Any]
    """Every measure by its name. `contributions` is in the order of the items."""
    surplus: float | None
    """The money that chance does not explain, perhaps below 0. None for one item or with levels."""
    margins: pl.DataFrame
    """Per item of a set of several: what chance gives it (`expected`), its `error` and `margin`."""
    course: pl.DataFrame
    """Start, end, utility and count for steps that do not overlap."""
    baskets: pl.DataFrame
    """Those that hold the set, best first, with each item's value in them."""

    def to_polars(self) -> pl.DataFrame:
        """The baskets."""
        return self.baskets

    def _json_lines(self) -> list[str]:
        whole = {"items": list(self.items), "labels": list(self.labels), "utility": self.utility}
        parts = {"surplus": self.surplus, **self.margins.to_dict(as_series=False)}
        summary = json_objects(_one_row(whole | {"count": self.count} | self.measures | parts))[0]
        course, baskets = (", ".join(json_objects(part)) for part in (self.course, self.baskets))
        return [f'{summary[:-1]}, "course": [{course}], "baskets": [{baskets}]}}']

    def __str__(self) -> str:
        title = visible(" + ".join(self.labels))
        if self.count == 0:
            return f"{title}\n\nNo basket holds all of these items."
        summary = {"utility": self.utility, "baskets": self.count, **self.measures}
        parts = {
            "contribution": summary.pop("contributions"),
            **self.margins.to_dict(),
            "item": self.items,
        }
        if self.surplus is not None:
            summary["surplus"] = self.surplus
        if self.labels != self.items:
            parts["label"] = self.labels
        sections = [title, text_table(_one_row(summary)), text_table(pl.DataFrame(parts))]
        if self.surplus is not None:
            sections.append(_MARGINS)
        sections += [text_table(self._charted_course()), text_table(self.baskets[:_BASKETS_SHOWN])]
        text = "\n\n".join(sections)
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


def explanation_of(asked: Iterable[str], window: Window, step: Span | None) -> Explanation:
    """Items are given by id or by label. With no `step` for the course, one is chosen."""
    baskets = window.baskets
    names = tuple(sorted({find_item(item, baskets) for item in asked}))
    codes = window.codes_of(names)
    traced = trace(window.lines, codes)
    columns = measure(window, np.array([0, len(codes)]), np.array(codes), ["all"])
    surplus, margins = None, pl.DataFrame()
    if isinstance(window, CrossLevelWindow):
        _refuse_related(window, codes)
    elif len(codes) > 1:
        found = ChanceModel(window).surpluses(np.array([0, len(codes)]), np.array(codes))
        surplus, margins = found.scores.item() / 10**SCORE_PLACES, margins_in_money(found, window)
    return Explanation(
        surplus=surplus,
        margins=margins.drop("chance", strict=False),
        items=names,
        labels=tuple(baskets.labels.get(name, name) for name in names),
        utility=from_units(int(traced.values.sum()), window.scale),
        count=len(traced.baskets),
        measures={name: column.to_list()[0] for name, column in columns.items()},
        course=_course(window, traced, step),
        baskets=_baskets(window, traced),
    )


def _refuse_related(window: CrossLevelWindow, codes: Sequence[int]) -> None:
    for one, other in combinations(codes, 2):
        if window.are_related(one, other):
            raise OptionError(
                f"{window.names[one]!r} and {window.names[other]!r} would count a sale twice, since"
                " one is a category above the other"
            )


def _course(window: Window, traced: Trace, step: Span | None) -> pl.DataFrame:
    times = window.baskets.times if len(window) else None
    step = step or _suitable_step(len(window), times)
    if step.timed and times is not None:
        first, last = step.number_at(times[[0, -1]])
        if last - first > MAX_STEPS:
            raise LimitError(
                f"{option('every', str(step))} makes over {MAX_STEPS:,} steps: give a longer one"
            )
        moments = step.start_of(np.arange(first, last + 2))
        edges, moments = times.searchsorted(moments), moments.astype("datetime64[us]")
        starts, ends = moments[:-1], moments[1:]
    else:
        edges = np.append(np.arange(0, len(window), step.length), len(window))
        starts, ends = window.first + edges[:-1] + 1, window.first + edges[1:]
    utilities, counts = traced.totals(edges)
    return pl.DataFrame(
        {
            "start": starts,
            "end": ends,
            "utility": money_column(utilities, window.scale),
            "count": counts,
        }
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
        "utility": money_column(values.sum(axis=1), window.scale),
        "values": money_column(values.ravel(), window.scale).reshape(values.shape).arr.to_list(),
    }
    return pl.DataFrame({name: column for name, column in columns.items() if column is not None})


def _one_row(values: dict[str, Any]) -> pl.DataFrame:
    return pl.DataFrame({name: [value] for name, value in values.items()})
