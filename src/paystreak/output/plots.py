"""Plotly figures of an answer and of a watch."""

from __future__ import annotations

import html
from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from importlib import import_module
from textwrap import shorten
from typing import Any

from paystreak.model.extras import needing
from paystreak.output.answer import Answer

COLOURS = (
    "#1f6f8b", "#e08a1e", "#3f9b5f", "#c2477f", "#7a5cc4",
    "#8c6239", "#2aa9c4", "#8a9a1f", "#d9534f", "#5d6b78",
)  # fmt: skip
"""The colour of each leading set, by rank."""

_SHADES = ("#1f6f8b", "#6db3c4", "#e0b25a")
_LOSS = "#c8463d"
_LAYOUT = {"template": "plotly_white", "margin": {"l": 10, "r": 10, "t": 30, "b": 10}}


def contributions_figure(answer: Answer) -> Any:
    """A bar for each set, cut into its items' parts. The answer must have `contributions`."""
    shown, labels, figure = list(answer), answer.catalog.labels, _figure()
    contributions = answer.columns["contributions"].to_list()
    parts = [
        (rank, _inert(labels.get(item, item)), amount, _SHADES[place % len(_SHADES)])
        for rank, row in enumerate(shown)
        for place, (item, amount) in enumerate(zip(row.items, contributions[rank], strict=True))
    ]
    figure.add_bar(
        orientation="h",
        y=[rank for rank, *_ in parts],
        x=[float(amount) for _, _, amount, _ in parts],
        text=[name for _, name, *_ in parts],
        hovertext=[f"{name}: {rounded_money(amount)}" for _, name, amount, _ in parts],
        marker={"color": [shade if amount >= 0 else _LOSS for *_, amount, shade in parts]},
        hoverinfo="text",
        textposition="inside",
        textangle=0,
    )
    ticks = [title_for(row.items, labels) for row in shown]
    figure.update_yaxes(tickvals=list(range(len(shown))), ticktext=ticks, autorange="reversed")
    figure.update_xaxes(title="utility")
    figure.update_layout(uniformtext={"minsize": 10, "mode": "hide"})
    return figure.update_layout(barmode="relative", height=120 + 30 * len(shown))


def course_figure(
    ends: Sequence[int | datetime], lines: Sequence[tuple[str, Sequence[Decimal | None]]]
) -> Any:
    """Utilities by the end of their window. The names must be safe, as `title_for` makes them."""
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
    with needing("report", "a plot or a page"):
        return import_module(module)


def _figure() -> Any:
    return extra("plotly.graph_objects").Figure(layout=_LAYOUT)


def title_for(items: Sequence[str], labels: Mapping[str, str]) -> str:
    """A set's name for a chart: short, and safe from being read as markup."""
    names = " + ".join(labels.get(item, item)[:40] for item in items)
    return _inert(shorten(names, 90, placeholder=" \N{HORIZONTAL ELLIPSIS}"))


def _inert(text: str) -> str:
    """Text in which Plotly finds no tags, no links and, between dollar signs, no TeX."""
    return html.escape(text, quote=False).replace("$", "&#36;")


def rounded_money(amount: Decimal) -> str:
    """Whole amounts as they are, and others to two places unless that would hide them."""
    if int(amount.as_tuple().exponent) >= 0:
        text = f"{amount:,.0f}"
    else:
        text = f"{amount:,.2f}" if abs(amount) >= Decimal("0.01") or not amount else f"{amount:f}"
    return text.replace("-", "\N{MINUS SIGN}")
