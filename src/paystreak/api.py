"""Paystreak's functions. Each checks its keywords, reads its orders, and hands over to one part.

The parts that only some jobs need are imported when they are first used, which keeps a small
search from waiting for Polars.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Unpack, overload

import numpy as np

from paystreak.answering import Answerer
from paystreak.compiled.threads import for_each_key
from paystreak.engine.categories import with_categories
from paystreak.inputs import (
    announce,
    finished_input,
    point_to_bundles,
    read_aloud,
    refuse_levels,
    warn_of_empty_answer,
)
from paystreak.keywords import (
    FilePath,
    GenerateKeywords,
    MineKeywords,
    Options,
    ReadKeywords,
    ReportKeywords,
    WatchKeywords,
    WindowKeywords,
    takes,
)
from paystreak.model import progress
from paystreak.model.baskets import Baskets
from paystreak.model.checks import fraction, whole_number
from paystreak.model.errors import LimitError, OptionError
from paystreak.model.ids import Ids, ids_of
from paystreak.model.labels import with_ids
from paystreak.model.money import Number
from paystreak.model.query import Method
from paystreak.model.schedule import Period
from paystreak.model.times import Time
from paystreak.model.window import Window, last_windows
from paystreak.origins import with_origin
from paystreak.results import Itemsets, Keyed, Report, ReportBatch

if TYPE_CHECKING:
    from paystreak.analysis.comparison import Comparison
    from paystreak.analysis.explain import Explanation
    from paystreak.analysis.losses import Losses
    from paystreak.analysis.offers import Offers
    from paystreak.analysis.rules import Rules
    from paystreak.page.report import Page

_MOST_GENERATED_LINES = 200_000_000


@takes(ReadKeywords)
def read(source: Any, **keywords: Unpack[ReadKeywords]) -> Baskets:
    """Read orders into baskets, in order of time if they have times.

    `source` is a path, a folder, a pattern, "-" for standard input, an open file, or a list of
    those. It may also be a pandas, Polars or Arrow table, or an iterable of tables, of order lines
    as mappings, or of baskets. `notes` on the result says what was read, left out and taken off.

    >>> read([{"bread": 2.50, "milk": 1.20}, {"bread": 2.50}])
    <Baskets: 2 baskets, 3 lines>
    """
    return read_aloud(source, Options.of(keywords, ReadKeywords).reading)


@overload
def mine(source: Any, *, by: None = None, **keywords: Unpack[MineKeywords]) -> Itemsets: ...
@overload
def mine(source: Any, *, by: str, **keywords: Unpack[MineKeywords]) -> Keyed: ...
@takes(ReportKeywords)
@with_origin
def mine(
    source: Any, *, by: str | None = None, **keywords: Unpack[MineKeywords]
) -> Itemsets | Keyed:
    """The sets that earn the most in all the orders or, with `window`, in their last window.

    `source` is anything that `read` takes. With no threshold and no `top`, it gives the best 20
    pairs and triples that are in five baskets or more. With `by`, which names a column such as
    the store, the answer is a dict of one answer for each value in it.

    >>> best = mine([{"tea": 3, "cake": 4}, {"tea": 3}], top=1)
    >>> list(best)
    [Itemset(items=('cake', 'tea'), utility=Decimal('7'), count=1)]
    """
    options = Options.of({**keywords, "by": by}, ReportKeywords)
    announce(options)
    answers = _answers(source, options)
    if None in answers and not options.has_threshold and options.query.rank == "utility":
        point_to_bundles(answers[None])
    return answers[None] if None in answers else Keyed(answers)


@overload
def bundles(source: Any, *, by: None = None, **keywords: Unpack[MineKeywords]) -> Itemsets: ...
@overload
def bundles(source: Any, *, by: str, **keywords: Unpack[MineKeywords]) -> Keyed: ...
@takes(ReportKeywords)
@with_origin
def bundles(
    source: Any, *, by: str | None = None, **keywords: Unpack[MineKeywords]
) -> Itemsets | Keyed:
    """The sets that really sell together, by `surplus`: the money that chance does not explain.

    It is `mine` with a shop's defaults, each of which can be changed alone: the best 20 pairs and
    triples by surplus that are in five baskets or more, no two of which share two items. Further
    columns give the `surplus`, the baskets that a set would be in `by_chance`, and any `customers`.

    >>> orders = [{"tea": 3, "cake": 4}] * 16 + [{"tea": 3, "jam": 2}] * 4
    >>> found = bundles(orders + [{"milk": 1, "jam": 2}] * 30 + [{"milk": 1}] * 6)
    >>> found[0].items, round(found.columns["surplus"][0], 2)
    (('cake', 'tea'), 25.14)
    """
    from paystreak.analysis.measures import bundle_columns

    options = Options.of({**keywords, "by": by}, ReportKeywords).for_bundles()
    answers = _answers(source, options)
    if options.query.by_surplus:
        answers = {key: own.with_columns(**bundle_columns(own)) for key, own in answers.items()}
    return answers[None] if None in answers else Keyed(answers)


@takes(ReportKeywords)
@with_origin
def rules(
    source: Any,
    *,
    min_confidence: Number | None = None,
    given: Ids = (),
    then: Ids = (),
    **keywords: Unpack[ReportKeywords],
) -> Rules:
    """The sets of `bundles` as rules: given the other items of a set, then one of them.

    `given` and `then` are items that a rule must have on those sides, and only their sets are
    searched. `min_confidence` leaves out the rules that hold in less than that share of baskets.

    >>> orders = [{"tea": 3, "cake": 4}] * 16 + [{"tea": 3, "jam": 2}] * 4
    >>> [rule] = rules(orders + [{"milk": 1, "jam": 2}] * 30 + [{"milk": 1}] * 6, then="cake")
    >>> rule.given, rule.confidence, rule.lift, rule.value
    (('tea',), 0.8, 2.8, 3.2)
    """
    from paystreak.analysis.rules import Rules

    if min_confidence is not None:
        fraction("min_confidence", min_confidence)
    for item in set(ids_of(given)) & set(ids_of(then)):
        raise OptionError(f"{item!r} is in both `given` and `then`")
    named = [*ids_of(keywords.get("include") or ()), *ids_of(given), *ids_of(then)]
    asked = Options.of({**keywords, "include": named}, ReportKeywords)
    options = asked.for_bundles(varied=not named)
    answers, top = _answers(source, options), options.query.top
    if min_confidence is not None and any(len(own) == top for own in answers.values()):
        progress.note(
            f"These are the rules of the best {top:,} bundles. A higher `top` finds more."
        )
    return Rules(answers, min_confidence, given, then)


@takes(WindowKeywords)
@with_origin
def suggest(
    source: Any,
    items: Ids,
    *,
    top: int = 5,
    shopper: Any = None,
    exclude: Ids = (),
    **keywords: Unpack[WindowKeywords],
) -> Offers:
    """What to offer with a basket of these `items`, which are ids or labels, most likely first.

    With the id of a `shopper`, what that customer has bought before counts too. The items in
    `exclude`, such as postage, are never offered.

    >>> [offer] = suggest([{"tea": 3, "cake": 4}] * 4 + [{"tea": 3}], ["tea"])
    >>> offer.item, offer.confidence, offer.value, offer.because
    ('cake', 0.8, 4.0, 'tea')
    """
    from paystreak.analysis.offers import Offers, offers_in

    if not isinstance(keywords.get("customer"), str | None):
        raise OptionError("`customer` names a column: give a customer's id as `shopper`")
    most, options = whole_number("top", top), Options.of(keywords, WindowKeywords)
    windows = _last_windows(source, options, "suggest")
    found = {
        key: offers_in(window, ids_of(items), most, shopper, ids_of(exclude))
        for key, window in windows.items()
    }
    return Offers(found, next((window.labels for window in windows.values()), {}))


@takes(ReportKeywords)
@with_origin
def compare(
    source: Any,
    *,
    against: str | None = None,
    against_from: Time | None = None,
    against_until: Time | None = None,
    **keywords: Unpack[ReportKeywords],
) -> Comparison:
    """The `bundles` of two sides with their exact figures on both, and whether a change is real.

    The sides are the last `window` and the one before it. Or the one after is `from_` and `until`,
    and the one before is `against_from` and `against_until`, or else the like period before. Or
    they are the baskets that meet `where`, and those that meet the SQL condition `against`.

    >>> usual = [{"tea": 3, "cake": 4}, {"milk": 1, "jam": 2}, {"milk": 1}, {"rice": 2}] * 30
    >>> row = compare(usual + [{"rice": 2}] * 120, window=120)[0]
    >>> row.items, row.before, row.after, row.clear
    (('cake', 'tea'), Decimal('210'), Decimal('0'), True)
    """
    from paystreak.comparing import comparison_of

    options = Options.of(keywords, ReportKeywords).for_bundles()
    try:
        earlier = Period(from_=against_from, until=against_until)  # type: ignore[arg-type]
    except OptionError as error:
        cause = str(error).replace("`from_`", "`against_from`")
        raise OptionError(cause.replace("`until`", "`against_until`")) from None
    return comparison_of(source, options, against, earlier)


@takes(WatchKeywords)
def watch(
    source: Any, *, changes: bool = False, **keywords: Unpack[WatchKeywords]
) -> Iterator[Report]:
    """A report at each step of a window that slides over the orders.

    `source` is anything that `read` takes, or a live source: "-" or "kafka://HOST:PORT/TOPIC".
    With `changes`, it gives only the reports in which something entered or left.

    >>> reports = watch([{"tea": 3}, {"tea": 3}, {"jam": 9}], window=2, every=1, top=1)
    >>> [report.itemsets[0].items for report in reports]
    [('tea',), ('tea',), ('jam',)]
    """
    from paystreak.live.watch import Watch

    run = Watch(source, Options.of(keywords, WatchKeywords))

    def going_on() -> Iterator[ReportBatch]:
        with run:
            yield from run.reports()

    batches = going_on() if run.goes_on else run.reports()
    return (report for batch in batches for report in batch.each(changes=changes))


@takes(WindowKeywords)
@with_origin
def explain(source: Any, items: Ids, **keywords: Unpack[WindowKeywords]) -> Explanation:
    """One set's measures, its course over time, and the baskets behind it.

    Each of the `items` is an id or a label. `every` is the step of the course, which is otherwise
    chosen to suit the data.

    >>> why = explain([{"tea": 3, "cake": 4}, {"tea": 3}, {"tea": 6, "cake": 2}], ["tea", "cake"])
    >>> why.utility, why.measures["contributions"], why.baskets["basket"].to_list()
    (Decimal('15'), [Decimal('6'), Decimal('9')], ['3', '1'])
    """
    from paystreak.analysis.explain import explanation_of

    options = Options.of(keywords, WindowKeywords)
    if not (asked := ids_of(items)):
        raise OptionError("name the set's items with `items`")
    if (window := _last_windows(source, options).get(None)) is None:
        raise OptionError("explain describes one set in one stream, so it does not take `by`")
    return explanation_of(asked, with_categories(window), options.schedule.step)


@takes(WindowKeywords)
@with_origin
def losses(source: Any, *, top: int | None = None, **keywords: Unpack[WindowKeywords]) -> Losses:
    """Each item that was sold at a loss on the whole, or the worst `top` of them.

    Each stands beside what the rest of its baskets earn. That shows co-purchase, not cause. The
    items that only returns put below 0 are apart, in the result's `returns`.

    >>> [row] = losses([{"mug": -2, "tea": 5}, {"mug": -2, "cake": 1}, {"tea": 5}])
    >>> row.item, row.loss, row.rest, row.net, row.partners[0].item
    ('mug', Decimal('-4'), Decimal('6'), Decimal('2'), 'tea')
    """
    from paystreak.analysis.losses import Losses

    most = None if top is None else whole_number("top", top)
    return Losses(_last_windows(source, Options.of(keywords, WindowKeywords), "losses"), most)


@takes(ReportKeywords)
def report(
    source: Any,
    output: FilePath | None = None,
    *,
    title: str | None = None,
    **keywords: Unpack[ReportKeywords],
) -> Page:
    """One HTML page for a shop's owner, which is written to `output` if that is given.

    It shows the `bundles` of the last `window`, what has changed, what goes with any product and
    what loses money. `every` is the step of its chart. If either is left out it is chosen from the
    data, and the page's `notes` say so.

    >>> report([{"tea": 3, "cake": 4}] * 200).notes[0]
    "Chose `window='all', every='20'` to suit the data."
    """
    from paystreak.page.report import page_of, page_path

    path = None if output is None else page_path(output)
    page = page_of(source, Options.of(keywords, ReportKeywords), title)
    if path is not None:
        page.write(path)
    return page


def plot_watch(reports: Iterable[Report], *, rows: int = 10) -> Any:
    """A Plotly chart of a watch, with a line for each of the last report's first `rows` sets.

    A line has gaps where its set was not listed.
    """
    from paystreak.output.plots import course_figure, title_for

    count, ends, answers = whole_number("rows", rows), [], []
    for each in reports:
        if each.key is not None:
            raise OptionError(
                "a plot follows one stream: leave out `by`, or plot each key's orders"
            )
        ends.append(each.end)
        answers.append(each.itemsets)
    utilities = [{row.items: row.utility for row in answer} for answer in answers]
    lines = [
        (title_for(row.items, last.catalog.labels), [own.get(row.items) for own in utilities])
        for last in answers[-1:]
        for row in last.head(count)
    ]
    return course_figure(ends, lines)


@takes(GenerateKeywords)
def generate(**keywords: Unpack[GenerateKeywords]) -> Baskets:
    """Synthetic baskets with quantities and profits, by the method of IBM's Quest generator.

    >>> len(generate(baskets=1000, basket_size=10, pattern_size=6, seed=1))
    1000
    """
    from paystreak.orders.quest import generate_chunks

    shape = Options.of(keywords, GenerateKeywords).shape
    if shape.baskets * shape.basket_size > _MOST_GENERATED_LINES:
        raise LimitError(f"more than {_MOST_GENERATED_LINES:,} lines at once: use generate_chunks")
    return next(generate_chunks(shape, max(1, shape.baskets)))


def _last_windows(source: Any, options: Options, one_level_job: str = "") -> dict[Any, Window]:
    """Each key's last window. If a job is named, it is one that refuses levels of categories."""
    baskets = finished_input(source, options, by_time=options.schedule.is_timed)
    if one_level_job:
        refuse_levels(baskets, one_level_job)
    return last_windows(baskets, options.schedule, options.period, options.query)


def _explain_empty(options: Options, answers: Iterable[Itemsets]) -> None:
    windows = [answer.window for answer in answers if answer.window is not None]
    longest = (int(np.diff(window.lines.starts).max(initial=0)) for window in windows)
    warn_of_empty_answer(options.query, sum(map(len, windows)), max(longest, default=0))


def _answers(source: Any, options: Options) -> dict[Any, Itemsets]:
    """The answer of each key. Without `by`, the only key is None."""
    if options.method.cluster is not None:
        from paystreak.cluster.jobs import mine_on_cluster

        answers = mine_on_cluster(source, options)
    else:
        baskets = finished_input(source, options, by_time=options.schedule.is_timed)
        query = with_ids(options.query, baskets)
        windows = last_windows(baskets, options.schedule, options.period, query)

        def answer(key: Any, method: Method) -> Iterator[tuple[Any, Itemsets]]:
            yield key, Answerer(query, method).answer(windows[key])

        sizes = {key: len(window.stream.items) for key, window in windows.items()}
        answers = dict(for_each_key(answer, sizes, options.method))
    if not any(answers.values()):
        _explain_empty(options, answers.values())
    return answers
