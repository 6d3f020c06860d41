"""What `compare` sets side by side: two periods, or two groups of baskets, and their bundles."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from paystreak.analysis.comparison import ERRORS, Comparison, Difference, differences
from paystreak.answering import Answerer
from paystreak.inputs import finished_input, read_aloud, refuse_levels, within_period
from paystreak.keywords import NOT_FOR_COMPARE, Options
from paystreak.model import progress
from paystreak.model.baskets import Baskets
from paystreak.model.errors import InputError, OptionError, counted, naming, option
from paystreak.model.labels import with_ids
from paystreak.model.query import Method, Query
from paystreak.model.schedule import Period, Schedule
from paystreak.model.span import Span
from paystreak.model.times import DAY
from paystreak.model.window import Cutter, Window
from paystreak.orders.files import read_bytes
from paystreak.orders.reading import read_orders
from paystreak.orders.sources import files_in, named_file

_FOUR_WEEKS = 28 * DAY


def comparison_of(
    source: Any, options: Options, against: str | None, earlier: Period
) -> Comparison:
    """Compare two sides, of which the condition `against` and the period `earlier` pick the first.

    If both are left open, that side is the period just before the other.
    """
    for name in options.given & NOT_FOR_COMPARE:
        raise OptionError(f"compare sets two plain sides side by side, and takes no {option(name)}")
    where = options.reading.where
    if against is not None:
        before, after = _groups(source, options, against, earlier)
        conditions = [f", where {against}", f", where {where}" if where else ", all the others"]
    else:
        (before, after), conditions = _periods(source, options, earlier), ["", ""]
    refuse_levels(after, "compare")
    titles = [_title("Before", before, conditions[0]), _title("After", after, conditions[1])]
    _warn_of_overlap(before, after)
    query, rows, olds = with_ids(with_ids(options.query, after), before), {}, before.by_key()
    for key, new in after.by_key().items():
        with naming(key):
            rows[key] = compared(olds[key], new, query, options.method) if key in olds else []
    for key in sorted(olds.keys() ^ rows.keys()):
        progress.warn(f"Left out {key!r}, which has baskets on one side only.")
    return Comparison(rows, {**before.labels, **after.labels}, titles)


def _title(name: str, side: Baskets, condition: str) -> str:
    """A side's size, dates and condition in words. A side with no baskets is refused."""
    if not len(side):
        suspect = "that condition" if condition else "it against the dates above"
        raise InputError(
            f"the side {name.lower()} has no baskets{condition}, so there is nothing to compare."
            f" Check {suspect}."
        )
    days = (f"{time:%Y-%m-%d}" for time in (side.time(0), side.time(-1)) if time)
    dates = " to ".join(dict.fromkeys(days))
    return f"{name}: {counted(len(side), 'basket')}{', ' * bool(dates)}{dates}{condition}"


def _warn_of_overlap(before: Baskets, after: Baskets) -> None:
    """A basket is known by its id and its time, since ids may be used again."""
    if before.ids is not None and after.ids is not None:
        old, new = (
            pl.DataFrame({"id": side.ids, "time": side.times, "key": side.keys}).hash_rows()
            for side in (before, after)
        )
        if shared := int(new.is_in(old.implode()).sum()):
            progress.warn(
                f"The sides share {counted(shared, 'basket')}, which hides some of any change."
            )


def compared(
    before: Baskets, after: Baskets, query: Query, method: Method, errors: float = ERRORS
) -> list[Difference]:
    """The sets that answer a question on either side, with their figures on both."""
    answers = (Answerer(query, method).answer(Window.of(side)) for side in (before, after))
    sets = {row.items for answer in answers for row in answer}
    return differences(sorted(sets), before, after, errors)


def _periods(source: Any, options: Options, earlier: Period) -> tuple[Baskets, Baskets]:
    """The baskets before and after, where the sides differ only in time."""
    period, schedule = options.period, options.schedule
    whole = finished_input(source, replace(options, period=Period()), by_time=False)
    if not len(whole):
        return whole, whole
    if earlier != Period():
        if period == Period() and schedule.extent is None:
            period = Period(from_=earlier.until)
        before, after = earlier.select(whole), period.select(whole)
        if schedule.extent:
            _, after = _last_two(after, replace(options, period=period))
        return before, after
    if period.from_ is not None and schedule.extent is None:
        after, (start, end) = period.select(whole), period.bounds
        assert whole.times is not None and start is not None
        end = end or Span(DAY, True).end_after(int(whole.times[-1]))
        first, middle = whole.times.searchsorted([_length_of(start, end).before(start), start])
        return whole[first:middle], after
    if schedule.extent is None and "window" in options.given:
        raise OptionError("nothing comes before `window='all'`: give a length, or `against`")
    if schedule.extent is None:
        options = replace(options, schedule=_usual_window(period.select(whole)))
        progress.note(f"Chose {option('window', options.schedule.window)} to suit the data.")
    return _last_two(whole, options)


def _length_of(start: int, end: int) -> Span:
    """The length of a period: in months if it is made of whole calendar months."""
    month = Span.of("window", "1mo")
    first, last = month.number_at(np.array([start, end])).tolist()
    are_months = (month.start_of(first), month.start_of(last)) == (start, end)
    return Span.of("window", f"{last - first}mo") if are_months else Span(end - start, True)


def _usual_window(baskets: Baskets) -> Schedule:
    """Four weeks if the orders cover twice that, and otherwise half of them."""
    if baskets.times is not None and len(baskets) and np.ptp(baskets.times) >= 2 * _FOUR_WEEKS:
        return Schedule(window="28d", every="1d")
    return Schedule(window=str(len(baskets) // 2 or 1))


def _last_two(baskets: Baskets, options: Options) -> tuple[Baskets, Baskets]:
    """The window before the last, and the last. By count, each key has windows of its own."""
    cutter, extent = Cutter(options.schedule), options.schedule.extent
    assert extent is not None
    cutter.refuse_untimed(baskets)
    baskets = within_period(baskets, options, by_time=extent.timed)
    if baskets.times is not None and extent.timed and len(baskets):
        until = options.period.bounds[1] or cutter.until(int(baskets.times[-1]))
        first, middle = baskets.times.searchsorted(extent.before(until, np.array([2, 1])))
        if first == 0 < middle and baskets.times[0] > extent.before(until, 2) + extent.length // 10:
            progress.warn("The orders begin partway through the window before, so it is shorter.")
        return baskets[first:middle], baskets[middle:]
    ages = np.zeros(len(baskets), np.int64)
    for rows in baskets.rows_by_key().values():
        ages[rows] = np.arange(len(rows))[::-1] // extent.length
    return baskets[np.flatnonzero(ages == 1)], baskets[np.flatnonzero(ages == 0)]


def _groups(
    source: Any, options: Options, against: str, earlier: Period
) -> tuple[Baskets, Baskets]:
    """With no `where`, the baskets that meet `against` are set beside all the others."""
    first, second = _twice(source)
    after = read_aloud(first, options.reading)
    try:
        before = read_orders(second, replace(options.reading, where=against))
    except OptionError as error:
        raise OptionError(str(error).replace("`where", "`against")) from None
    if options.reading.where is None:
        if after.ids is None or before.ids is None:
            raise OptionError("`against` needs a `where` for the other side")
        after = after[(~after.ids.is_in(before.ids.implode())).arg_true().to_numpy()]
    others = options if earlier == Period() else replace(options, period=earlier)
    if options.schedule.extent is None:
        return others.period.select(before), options.period.select(after)
    if options.period.until is None and after.times is not None and before.times is not None:
        # Both windows end together, though one group may have gone quiet.
        latest = int(np.append(before.times, after.times).max(initial=0))
        until = str(np.datetime64(Cutter(options.schedule).until(latest), "us"))
        options, others = (
            replace(own, period=replace(own.period, until=own.period.until or until))
            for own in (options, others)
        )
    return _last_two(before, others)[1], _last_two(after, options)[1]


def _twice(source: Any) -> tuple[Any, Any]:
    """Two copies of a source, since some, such as a pipe, can only be read once."""
    if isinstance(source, Iterator) and not hasattr(source, "read"):
        source = list(source)
    if (files := files_in(source)) is None:
        return source, source
    held = [own if hasattr(own, "is_file") and own.is_file() else read_bytes(own) for own in files]
    first, second = (
        [named_file(*own) if isinstance(own, tuple) else own for own in held] for _ in range(2)
    )
    return first, second
