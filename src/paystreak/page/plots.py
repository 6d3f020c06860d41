"""Plotly figures of an answer and of a watch."""

from __future__ import annotations

import html
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from importlib import import_module
from textwrap import shorten
from typing import Any

from paystreak.answers.itemsets import Itemsets
from paystreak.answers.reports import Report
from paystreak.errors import OptionError
from paystreak.insight.measures import measured_rows
from paystreak.options import whole_number
from paystreak.page.words import Edge, money

COLOURS = (
    *("#1f6f8b", "#e08a1e", "#3f9b5f", "#c2477f", "#7a5cc4"),
    *("#8c6239", "#2aa9c4", "#8a9a1f", "#d9534f", "#5d6b78"),
)
"""Of the leaders, by rank."""

_SHADES = ("#1f6f8b", "#6db3c4", "#e0b25a")
_LOSS = "#c8463d"
_LAYOUT = {"template": "plotly_white", "margin": {"l": 10, "r": 10, "t": 30, "b": 10}}


def plot_itemsets(itemsets: Itemsets, *, rows: int = 20) -> Any:
    """A bar for each of the first sets, cut into what each of its items contributes."""
    shown = measured_rows(itemsets.head(whole_number("rows", rows)))
    labels, figure = itemsets.catalog.labels, _figure()
    parts = [
        (rank, _inert(labels.get(item, item)), amount, _SHADES[place % len(_SHADES)])
        for rank, row in enumerate(shown)
        for place, (item, amount) in enumerate(zip(row.items, row.contributions, strict=True))
    ]
    figure.add_bar(
        orientation="h",
        y=[rank for rank, *_ in parts],
        x=[float(amount) for _, _, amount, _ in parts],
        text=[name for _, name, *_ in parts],
        hovertext=[f"{name}: {money(amount)}" for _, name, amount, _ in parts],
        marker={"color": [shade if amount >= 0 else _LOSS for *_, amount, shade in parts]},
        hoverinfo="text",
        textposition="inside",
        textangle=0,
    )
    ticks = [_title(row.items, labels) for row in shown]
    figure.update_yaxes(tickvals=list(range(len(shown))), ticktext=ticks, autorange="reversed")
    figure.update_xaxes(title="utility")
    figure.update_layout(uniformtext={"minsize": 10, "mode": "hide"})
    return figure.update_layout(barmode="relative", height=120 + 30 * len(shown))


def plot_watch(reports: Iterable[Report], *, rows: int = 10) -> Any:
    """A line for each of the last report's first sets. It has gaps where the set was not listed.

    `reports` is what `watch` returns.
    """
    count, ends, answers = whole_number("rows", rows), [], []
    for report in reports:
        if report.key is not None:
            raise OptionError(
                "a plot follows one stream: leave out `by`, or plot each key's orders"
            )
        ends.append(report.end)
        answers.append(report.itemsets)
    if not answers:
        return course_figure([], [])
    utilities = [{row.items: row.utility for row in answer} for answer in answers]
    lines = [
        (_title(row.items, answers[-1].catalog.labels), [own.get(row.items) for own in utilities])
        for row in answers[-1].head(count)
    ]
    return course_figure(ends, lines)


def course_figure(
    ends: Sequence[Edge], lines: Sequence[tuple[str, Sequence[Decimal | None]]]
) -> Any:
    """Utilities by the end of their window. The names must already be inert."""
    figure = _figure()
    for rank, (name, utilities) in enumerate(lines):
        figure.add_scatter(
            x=list(ends),
            y=[None if utility is None else float(utility) for utility in utilities],
            name=name,
            mode="lines+markers" if len(ends) < 30 or None in utilities else "lines",
            line={"color": COLOURS[rank % len(COLOURS)], "width": 2},
            marker={"size": 4},
            hovertemplate="%{y:,.2f}",
        )
    timed = bool(ends) and isinstance(ends[0], datetime)
    figure.update_xaxes(title="end of the window" if timed else "last basket of the window")
    figure.update_yaxes(title="utility", rangemode="tozero")
    return figure.update_layout(hovermode="x unified", hoverlabel={"namelength": -1})


def extra(module: str) -> Any:
    """A module of the `report` extra, or an error that says how to get it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        advice = f"plots and pages need {error.name}: pip install 'paystreak[report]'"
        raise ModuleNotFoundError(advice, name=error.name) from None


def _figure() -> Any:
    return extra("plotly.graph_objects").Figure(layout=_LAYOUT)


def _title(items: Sequence[str], labels: Mapping[str, str]) -> str:
    names = " + ".join(labels.get(item, item)[:40] for item in items)
    return _inert(shorten(names, 90, placeholder=" \N{HORIZONTAL ELLIPSIS}"))


def _inert(text: str) -> str:
    """Plotly reads tags, links and, between dollar signs, TeX."""
    return html.escape(text, quote=False).replace("$", "&#36;")
