"""What the page tells: the bundles of the latest period, what has changed, and what loses money."""

from __future__ import annotations

from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple, TypeVar

import numpy as np

from paystreak.analysis.comparison import ERRORS, Difference, differences
from paystreak.analysis.explain import Tracer
from paystreak.analysis.losses import Loss, find_losses
from paystreak.analysis.measures import bundle_columns
from paystreak.answering import Answerer
from paystreak.model.baskets import Baskets
from paystreak.model.money import from_units
from paystreak.model.query import Method, Query
from paystreak.model.schedule import Schedule
from paystreak.model.span import Span
from paystreak.model.window import Cutter, Window
from paystreak.page.periods import Calendar, Stretch
from paystreak.results import Itemsets

LEADERS = 10
TABLE_ROWS = 1000

_RARE_BUNDLES = 5
_EVENTS, _EVENTS_A_PERIOD = 12, 2
_ERRORS_OF_AN_EVENT = 3.5
"""More than for one comparison, since a history makes many."""

Items = tuple[str, ...]


class Measured(NamedTuple):
    """A set with the measures that the page shows, as `Itemsets.columns` names them."""

    items: tuple[str, ...]
    utility: Decimal
    count: int  # type: ignore[assignment]
    contributions: list[Decimal]
    largest_share: float
    customers: int | None = None
    surplus: float | None = None
    by_chance: float | None = None
    added: Decimal | None = None


Row = TypeVar("Row", Measured, Difference)


class Turn(NamedTuple):
    """A period against the one before it."""

    before: Stretch
    after: Stretch
    rows: list[Difference]


@dataclass(frozen=True)
class Story:
    """All that the page tells, before it is put into words."""

    length: Span | None
    """Of the latest period. None if that is all the orders."""
    period: Stretch
    window: Window
    found: int
    """How many sets the answer has."""
    rows: list[Measured]
    """The first rows of the answer."""
    is_fallback: bool
    """Whether nothing stood out from chance, so that the rows are just the sets that earn most."""
    rare: list[Measured]
    step: Span
    points: list[Stretch]
    courses: list[list[Decimal]]
    """What each leader earned at each point."""
    latest: Turn | None
    """The latest period against the one before it, if the orders hold both."""
    events: list[Turn]
    """The largest clear changes of the whole history, oldest first."""
    losses: list[Loss]
    credits: list[Loss]
    """What is below 0 for another cause than a sale at a loss: returns, fees and adjustments."""


class Storyteller:
    """Puts one question to the periods of some baskets, of which there is at least one."""

    def __init__(
        self, baskets: Baskets, query: Query, method: Method, schedule: Schedule, until: int | None
    ) -> None:
        self._baskets, self._query, self._method, self._schedule = baskets, query, method, schedule
        self._calendar = Calendar(baskets, until)
        self._listed: dict[Stretch, list[Items]] = {}

    def story(self, *, has_window: bool) -> Story:
        """Unless it `has_window`, it tells of the shortest period that has enough to say."""
        calendar, schedule = self._calendar, self._schedule
        step = calendar.step(schedule.step, schedule.extent)
        for length in [schedule.extent] if has_window else [*calendar.lengths(), None]:
            period = calendar.last(length)
            window = self._window(period)
            answer = Answerer(self._query, self._method).answer(window)
            if len(answer) >= min(LEADERS, self._query.top or LEADERS):
                break
        is_fallback = self._query.by_surplus and not len(answer)
        if is_fallback:
            by_utility = replace(self._query, rank="utility", min_count=2)
            answer = Answerer(by_utility, self._method).answer(window)
        rows, points = _measured(answer.head(TABLE_ROWS)), calendar.periods(step)
        losses, credits = find_losses(window), find_losses(window, returns=True)
        if self._is_gross:
            losses, credits = [], sorted(losses + credits, key=lambda row: row.loss)
        length = None if period == calendar.whole else length
        latest = self._latest_turn(length)
        return Story(
            length=length,
            period=period,
            window=window,
            found=len(answer),
            rows=rows,
            is_fallback=is_fallback,
            rare=[] if is_fallback else self._rare_bundles(window, rows),
            step=step,
            points=points,
            courses=self._courses([row.items for row in rows[:LEADERS]], points),
            latest=latest,
            events=self._events(latest),
            losses=losses,
            credits=credits,
        )

    @property
    def _is_gross(self) -> bool:
        """Whether lines are valued before any cost, so that none can show a sale at a loss."""
        account = self._baskets.account
        return account is not None and account.measure in ("sales", "units")

    def _window(self, period: Stretch) -> Window:
        baskets, cutter = self._baskets, Cutter(self._schedule, self._query)
        times = np.zeros(0, np.int64) if baskets.times is None else baskets.times
        until = period.until or (int(times[-1]) + 1 if len(times) else 0)
        panes = cutter.panes(period.first, period.end, until, times, 0)
        return Window.of(baskets[period.first : period.end], panes, period.first)

    def _search(self, query: Query, window: Window) -> Itemsets:
        """Answer a question of the page's own, which the user's `algorithm` may not support."""
        return Answerer(query, Method(threads=self._method.threads)).answer(window)

    def _courses(self, sets: list[Items], points: list[Stretch]) -> list[list[Decimal]]:
        tracer = Tracer(self._baskets, {item for items in sets for item in items})
        edges = np.array([*(point.first for point in points[:1]), *(own.end for own in points)])
        totals = (tracer.trace(items).totals(edges)[0].tolist() for items in sets if points)
        return [[from_units(units, self._baskets.scale) for units in own] for own in totals]

    def _latest_turn(self, length: Span | None) -> Turn | None:
        """With no period of its own, the page compares the longest two that the orders hold."""
        halves = Span(max(len(self._baskets) // 2, 1), False)
        for span in [length] if length else [*reversed(list(self._calendar.lengths())), halves]:
            last = self._calendar.periods(span)[-2:]
            if len(last) == 2 and all(own.end > own.first for own in last):
                return self._turn(last[0], last[1])
        return None

    def _turn(self, before: Stretch, after: Stretch, errors: float = ERRORS) -> Turn:
        sides = [self._baskets[own.first : own.end] for own in (before, after)]
        query = replace(
            self._query, min_presence=None, max_presence=None, top=min(self._query.top or 20, 20)
        )
        for period, side in zip((before, after), sides, strict=True):
            if period not in self._listed:
                answer = self._search(query, Window.of(side))
                self._listed[period] = [row.items for row in answer]
        sets = sorted({*self._listed[before], *self._listed[after]})
        return Turn(before, after, differences(sets, sides[0], sides[1], errors))

    def _events(self, latest: Turn | None) -> list[Turn]:
        chapter, turns = self._calendar.chapter(), []
        periods = self._calendar.periods(chapter) if chapter else []
        for before, after in pairwise(periods):
            is_told = latest is not None and (before, after) == latest[:2]
            if before.end > before.first and after.end > after.first and not is_told:
                turn = self._turn(before, after, errors=_ERRORS_OF_AN_EVENT)
                clear = _apart([row for row in turn.rows if row.clear])
                turns.append(turn._replace(rows=clear[:_EVENTS_A_PERIOD]))
        gains = sorted((abs(row.gain) for turn in turns for row in turn.rows), reverse=True)
        least = min(gains[:_EVENTS], default=0)
        turns = [
            turn._replace(rows=[row for row in turn.rows if abs(row.gain) >= least])
            for turn in turns
        ]
        return [turn for turn in turns if turn.rows]

    def _rare_bundles(self, window: Window, rows: list[Measured]) -> list[Measured]:
        """Bundles that share no item with the leaders, are rarer, and earn more per basket.

        A rare bundle is in under a fifth of the baskets of the median leader.
        """
        least, leaders = self._query.min_count or 5, rows[:LEADERS]
        below = median_low([row.count for row in leaders] or [0]) // 5
        if below <= least:
            return []
        question = Query(
            top=4 * _RARE_BUNDLES,
            rank="surplus",
            max_size=3,
            min_count=least,
            exclude=self._query.exclude,
            max_support=round((below - Decimal("0.5")) / len(window), 12),
        )
        found = _measured(self._search(question, window))
        known = {item for row in leaders for item in row.items}
        usual = median_low([row.utility / row.count for row in leaders])
        rich = [
            row for row in found if known.isdisjoint(row.items) and row.utility > usual * row.count
        ]
        return _apart(rich)[:_RARE_BUNDLES]


def _measured(answer: Itemsets) -> list[Measured]:
    if answer.catalog.query.by_surplus and len(answer):
        answer = answer.with_columns(**bundle_columns(answer))
    columns = answer.measures().columns
    lists = {name: columns[name].to_list() for name in Measured._fields if name in columns}
    return [
        Measured(*row, **{name: values[place] for name, values in lists.items()})
        for place, row in enumerate(answer)
    ]


def _apart(rows: list[Row]) -> list[Row]:
    """Without the rows that share an item with any above them, and so tell the same thing again."""
    seen: set[str] = set()
    kept = []
    for row in rows:
        if seen.isdisjoint(row.items):
            kept.append(row)
        seen.update(row.items)
    return kept
