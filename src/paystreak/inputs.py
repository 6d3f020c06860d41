"""Finished input, made ready for a question: read, cut to its period and rid of stray times."""

from __future__ import annotations

from collections import Counter
from typing import Any

from paystreak.keywords import Options
from paystreak.model import progress
from paystreak.model.baskets import BARRED, Baskets
from paystreak.model.errors import InputError, OptionError, option, quoted
from paystreak.model.labels import items_called, nearest_item
from paystreak.model.query import Query
from paystreak.model.schedule import Period
from paystreak.model.strays import without_strays
from paystreak.orders.options import ReadOptions
from paystreak.orders.reading import read_orders
from paystreak.orders.sources import files_in, name_of
from paystreak.results import Itemsets

_FEW_ROWS = 8


def finished_input(orders: Any, options: Options, *, by_time: bool) -> Baskets:
    """The baskets that count. If the job goes `by_time`, those with stray times are set aside."""
    if not isinstance(orders, Baskets) and live_source(orders) is None:
        progress.listener.status("Reading")
    baskets = read_aloud(orders, options.reading, options.period)
    _note_absent(baskets, options)
    return within_period(baskets, options, by_time=by_time)


def read_aloud(orders: Any, reading: ReadOptions, period: Period | None = None) -> Baskets:
    """Read orders, and tell the user what was read. Files that hold no rows at all are refused."""
    baskets = read_orders(orders, reading, period)
    progress.listener.status("")
    if baskets is not orders:
        if baskets.account and not baskets.account.rows and (files := files_in(orders)):
            raise InputError(f"{name_of(files[0])} has no rows of orders")
        tell_reading(baskets)
    return baskets


def tell_reading(baskets: Baskets) -> None:
    """Pass on what the reader has to say."""
    progress.note(*(baskets.account.lines() if baskets.account else ()))
    for warning in baskets.warnings:
        progress.warn(warning)


def within_period(baskets: Baskets, options: Options, *, by_time: bool) -> Baskets:
    baskets = options.period.select(baskets)
    return without_strays(baskets, options.schedule, options.period) if by_time else baskets


def refuse_levels(baskets: Baskets, job: str) -> None:
    """Refuse levels for a job that adds up whole baskets: it would count a sale on each level."""
    if baskets.taxonomy:
        raise OptionError(
            f"{job} works on one level: in place of `level` or `taxonomy`, give `category`"
        )


def live_source(orders: Any) -> str | None:
    """The address of a Kafka topic, or "-", if that is what the orders are."""
    sources = orders if isinstance(orders, list | tuple) else [orders]
    for source in sources:
        is_topic = isinstance(source, str) and source.startswith("kafka:")
        if is_topic and len(sources) > 1:
            raise OptionError("a Kafka topic must be the only source")
        if is_topic or (len(sources) == 1 and isinstance(source, str) and source == "-"):
            return source
    return None


def announce(options: Options) -> None:
    """Say the whole question if it was filled in, so that it can be copied and edited."""
    if not options.has_threshold:
        progress.note(f"Question: {options.query}")


def _note_absent(baskets: Baskets, options: Options) -> None:
    """Say which items or dates of the question are not in the data: most likely they are slips."""
    query = options.query
    for name, items in (("include", query.include), ("exclude", query.exclude)):
        for item in items:
            if not items_called(item, baskets.names, baskets.labels):
                hint = nearest_item(item, baskets)
                progress.warn(f"{option(name)}: no item has the id or the label {item!r}.{hint}")
    for item in query.include:
        if baskets.traits.get(item) == BARRED:
            progress.warn(f"{item!r} does not meet `items_where`, so no set can hold it.")
    if len(baskets) and not len(options.period.select(baskets)):
        first, last = baskets.time(0), baskets.time(len(baskets) - 1)
        progress.warn(f"No basket is in that period: the orders run from {first} to {last}.")


def warn_of_empty_answer(query: Query, baskets: int | None, largest: int | None) -> None:
    """Say why no set was found, given the number of baskets and the most items in one, if known."""
    least = max(query.min_size or 1, len(query.include))
    if baskets == 0:
        progress.warn("There is no set to show, because there are no baskets.")
        return
    if largest is not None and largest < least:
        singles_would_do = largest > 0 and least == query.min_size
        advice = " For single items, give `min_size=1`." if singles_would_do else ""
        progress.warn(
            f"There is no set to show, because no basket has {least} different items. Check that "
            f"`basket` is the column of the order, and not of the line.{advice}"
        )
        return
    if query.by_surplus:
        progress.warn(
            "Nothing sells together more than chance would explain, as far as these baskets can"
            " show. A bundle needs five customers or more, and items that each earn money. Try"
            " `category` with broader groups, since single products are often too thin, or more"
            " orders, as by a longer `window`."
        )
        return
    remedies = {
        "a lower `min_utility` (`top=20` shows what the best sets earn)": query.min_utility,
        "a lower `min_share` (`top=20` shows what the best sets earn)": query.min_share,
        "a lower `min_average`": query.min_average,
        "a lower `min_bond`": query.min_bond,
        "a lower `min_all_confidence`": query.min_all_confidence,
        "a lower `min_presence`": query.min_presence,
        "a lower `min_count`": (query.min_count or 1) > 1,
        "a lower `min_size`": (query.min_size or 1) > 1,
        "a lower `min_customers`": query.min_customers,
        "a higher `max_support`": query.max_support,
        "a higher `max_presence`": query.max_presence,
        "another `include`": query.include,
    }
    tries = ", or ".join(remedy for remedy, applies in remedies.items() if applies)
    progress.warn(f"No set answers {query}." + (f" Try {tries}." if tries else ""))


def point_to_bundles(answer: Itemsets) -> None:
    """Say so if one item is in most rows of a list by utility, which then says little."""
    if answer.catalog.taxonomy:
        return
    included = answer.catalog.query.include
    counts = Counter(item for row in answer for item in row.items if item not in included)
    for item, count in counts.most_common(1):
        if len(answer) >= _FEW_ROWS and 2 * count > len(answer):
            name = quoted(answer.catalog.labels.get(item, item))
            progress.note(
                f"{name} is in {count} of these {len(answer)} rows: what sells a lot earns a lot"
                " with anything. For the sets that really sell together, see bundles."
            )
