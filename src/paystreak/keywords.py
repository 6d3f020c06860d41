"""Every option's keyword, with what may be given for it and what it means.

This is the one place where an option is described. Type checkers and editors read the classes
below, `help` shows them through `takes`, and the command line makes its flags from them. An
option class, such as `Query`, has a field of the same name that holds the checked value.
"""

import ast
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import timedelta
from difflib import get_close_matches
from functools import cache
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict, TypeVar

from paystreak.model.errors import OptionError, option
from paystreak.model.ids import Ids
from paystreak.model.money import Number
from paystreak.model.query import Method, Query, Rank
from paystreak.model.repeats import Repeats
from paystreak.model.schedule import LiveOptions, Period, Schedule
from paystreak.model.times import Time
from paystreak.orders.options import (
    DateOrder,
    DecimalMark,
    GenerateOptions,
    InputFormat,
    Layout,
    ReadOptions,
    Returns,
)

F = TypeVar("F", bound=Callable[..., Any])

Duration = str | timedelta
FilePath = str | PathLike[str]


class QueryKeywords(TypedDict, total=False):
    """Which sets to report."""

    top: int | None
    """Only the best this many."""
    min_size: int | None
    """Sets of at least this many items."""
    max_size: int | None
    """Sets of at most this many items."""
    min_count: int | None
    """Sets that are in at least this many baskets."""
    min_customers: int | None
    """Sets that at least this many known customers bought."""
    include: Ids | None
    """Sets that hold all of the items given, by id or label."""
    exclude: Ids | None
    """Sets that hold none of the items given, by id or label."""
    min_utility: Number | None
    """Sets that earn at least this much."""
    min_share: Number | None
    """Sets that earn at least this fraction of the window's positive values."""
    rank: Rank
    """What orders the sets: their utility, as in mine; surplus, as in bundles; or average."""
    varied: bool
    """Leave out a set if it shares two items with a row above it."""
    diverse: bool
    """Pick sets by what they add on lines that no earlier row covers."""
    only_level: Ids | None
    """Sets whose members, other than included ones, are all of the levels given, such as item."""
    min_average: Number | None
    """Sets that earn at least this much for each of their items."""
    min_bond: Number | None
    """Sets that are in at least this fraction of the baskets with any of their items."""
    min_all_confidence: Number | None
    """Sets that are in at least this fraction of the baskets of their commonest item."""
    max_support: Number | None
    """Rare sets: in less than this fraction of the window's baskets."""
    min_presence: Number | None
    """Sets that are in at least this fraction of the window's non-empty panes."""
    max_presence: Number | None
    """Rare sets: in less than this fraction of the window's non-empty panes."""
    closed: bool
    """Leave out a set if a superset is in the same baskets and earns as much."""
    maximal: bool
    """Leave out a set if a superset is in the answer."""


class ScheduleKeywords(TypedDict, total=False):
    """The window and its steps."""

    window: int | Duration | None
    """Baskets, a duration (28d; s m h d w mo), or all: the default, unless periods are compared."""
    every: int | Duration | None
    """How often to report, in baskets or as a duration. One pane or one window by default."""
    weights: str | Sequence[Number] | None
    """Cut the window into equal panes with these weights, newest first: 0.4,0.3,0.2,0.1."""


class PeriodKeywords(TypedDict, total=False):
    """Which part of the input to keep."""

    from_: Time | None
    """Only baskets at or after this ISO date or time."""
    until: Time | None
    """Only baskets before this ISO date or time."""


class MethodKeywords(TypedDict, total=False):
    """How to answer. None of these changes an answer."""

    algorithm: str
    """auto, or the published mhui-bit, mhui-tid or htwrui. All give the same answers."""
    threads: int | None
    """How many threads may search. All cores by default."""
    cluster: Any
    """Address of a Dask scheduler to spread the work over, or local. Python may give a client."""
    max_results: int
    """Refuse an answer of more sets than this."""


class LiveKeywords(TypedDict, total=False):
    """How a watch goes on."""

    checkpoint: FilePath | None
    """File to go on from, if it exists, and to keep the state in."""
    checkpoint_every: Duration | None
    """Time between checkpoints, such as 1m. By default 5s, or longer if saving is slow."""
    lateness: Duration | None
    """Hold baskets back this long, such as 5m, to put them in order of time."""
    status: Duration | None
    """Print rate, lag, window size, and late and skipped baskets this often, such as 10s."""
    kafka_config: FilePath | None
    """File of Kafka client settings, such as SASL and TLS, with one name=value a line."""
    stop_at_end: bool
    """Stop at the end of the Kafka topic rather than wait for more."""


class IdKeywords(TypedDict, total=False):
    """What to make of the ids of orders and of items, however those arrive."""

    taxonomy: Any
    """File of child,parent lines, to mine items and their categories together."""
    repeats: Repeats | None
    """A repeated order id is a new version, more lines or another order. auto works out which."""


class ColumnKeywords(IdKeywords, total=False):
    """How to read the orders. A column that is not named is found by its usual names."""

    basket: str | Sequence[str] | None
    """Column of the order or receipt number, or several columns that together are its key."""
    item: str | None
    """Column of the product's id or name."""
    label: str | Sequence[str] | None
    """Column of the product's display name, or 'none'. Several are joined."""
    time: str | Sequence[str] | None
    """Column of the time of sale, or 'none'. Give two for a date and a time of day."""
    customer: str | None
    """Column of the customer's id, or 'none'."""
    value: str | None
    """Column of what the whole line is worth, such as its sales or profit, or 'none'."""
    quantity: str | None
    """Column of the number of units, or 'none'."""
    price: str | None
    """Column of the price of one unit, or 'none'."""
    cost: str | None
    """Column of the cost of one unit, which is taken off the price."""
    discount: str | None
    """Column of the money that comes off the line, or 'none'."""
    discount_rate: str | None
    """Column of the share that comes off the line, such as 0.2, 20 or 20%, or 'none'."""
    order_discount: str | None
    """Column of the money that comes off the order, to be spread over its lines, or 'none'."""
    refund: str | None
    """Column of the money given back for the line, or 'none'."""
    order_refund: str | None
    """Column of the money given back for the order, to be spread over its lines, or 'none'."""
    tax: str | None
    """Column of the tax that is inside the line's worth and must come off, or 'none'."""
    cancelled: str | Sequence[str] | None
    """Column of the status, flag or date that marks what was not sold, or 'none'."""
    returns: Returns | None
    """Set a return against its sale, as by default, or leave its credit note a basket apart."""
    currency: str | None
    """The currency of the amounts, such as EUR, or 'none' to ignore a column of currencies."""
    where: str | None
    """Keep the baskets with a line that meets this SQL expression, whole: "store = 'B'"."""
    items_where: str | None
    """Only items with a line that meets this SQL expression may be in a set."""
    across: str | None
    """Column, such as a category, in which no two items of a set may have the same value."""
    profits: Any
    """Table of item and profit per unit, in place of a price."""
    products: Any
    """Table with a row per product, for columns such as its `category`, `label` or `price`."""
    orders: Any
    """Table with a row per order, for columns such as its `time`, `customer` or status."""
    category: str | None
    """Column of categories to mine in place of the items."""
    level: str | Sequence[str] | None
    """Column of categories to mine together with the items. Give several, finest first."""
    query: str | None
    """SQL that selects the order lines from a database."""
    table: str | None
    """Name of the table or view of order lines in a database."""
    input_format: InputFormat | None
    """What the input is, where its content does not show it."""
    layout: Layout | None
    """An order line per row; a basket per row; a column per item; or a list of items in a cell."""
    sheet: str | Sequence[str] | None
    """Name of a sheet to read from a workbook."""
    encoding: str | None
    """Encoding of a text file that is not UTF-8, UTF-16 or Windows-1252."""
    separator: str | None
    """The character between the cells of a CSV file, or 'tab'."""
    decimal: DecimalMark | None
    """The decimal mark, which settles amounts such as 1,250."""
    date_order: DateOrder | None
    """The order of day, month and year, which settles dates such as 01/02/2024."""
    skip_invalid: bool
    """Leave out rows that cannot be read, and say how many."""


class ReadKeywords(ColumnKeywords, total=False):
    """The keywords of `read`."""

    by: str | None
    """Column whose values, such as stores or countries, each get their own answer."""


class GenerateKeywords(TypedDict, total=False):
    """The keywords of `generate`. The letters are those of names such as T10I6D100K."""

    baskets: int
    """How many baskets to make (D)."""
    basket_size: float
    """Mean number of items in a basket (T)."""
    pattern_size: float
    """Mean number of items in a pattern, a set that tends to be bought together (I)."""
    catalogue: int
    """How many items are on sale at a time (N)."""
    patterns: int
    """How many patterns there are (L)."""
    max_quantity: int
    """Quantities run from 1 to this."""
    negatives: float
    """Share of the items that are sold at a loss."""
    drift: float
    """Items replaced by new ones, per basket."""
    start: Time | None
    """Time of the first basket, such as 2024-01-01. Without it, baskets have no times."""
    per_day: float
    """Mean number of baskets a day, when they have times."""
    seed: int
    """The same seed and options give the same baskets."""


class MinerKeywords(QueryKeywords, ScheduleKeywords, MethodKeywords, IdKeywords):
    """The keywords of `Miner`."""


class MineKeywords(MinerKeywords, PeriodKeywords, ColumnKeywords):
    """The keywords of `mine`, apart from `by`, on which the type of its result depends."""


class WindowKeywords(ScheduleKeywords, PeriodKeywords, ReadKeywords):
    """The keywords of `suggest`, `explain` and `losses`, which search for no sets."""


class ReportKeywords(MineKeywords, ReadKeywords):
    """The keywords of `mine`, `bundles`, `rules`, `compare` and `report`."""


class WatchKeywords(ReportKeywords, LiveKeywords):
    """The keywords of `watch`."""


NOT_FOR_COMPARE = frozenset({"weights", "min_presence", "max_presence", "cluster"})
"""The `ReportKeywords` that `compare` refuses."""

OPTION_CLASSES = ReadOptions, Query, Method, Schedule, Period, LiveOptions, GenerateOptions
FIELDS = {field.name: field for home in OPTION_CLASSES for field in fields(home)}
"""The field behind each keyword, which has its default and the type of its flag."""


@dataclass(frozen=True)
class Options:
    """All the options of one job, checked."""

    reading: ReadOptions
    query: Query
    method: Method
    schedule: Schedule
    period: Period
    live: LiveOptions
    shape: GenerateOptions
    given: frozenset[str]
    """The keywords that the user gave. A checkpoint or the data may settle the others."""

    @staticmethod
    def of(keywords: Mapping[str, Any], accepted: Any = WatchKeywords) -> "Options":
        """Check the keywords of a function that takes those of the class `accepted`."""
        for keyword in keywords.keys() - accepted.__annotations__.keys():
            raise unknown_option(keyword, accepted.__annotations__)
        given = {name: value for name, value in keywords.items() if value is not None}
        checked: list[Any] = [
            home(**{field.name: given[field.name] for field in fields(home) if field.name in given})
            for home in OPTION_CLASSES
        ]
        return Options(*checked, frozenset(given))  # type: ignore[call-arg]

    @property
    def has_threshold(self) -> bool:
        """Whether the user said how many sets to give. If not, it is the starter question."""
        return not self.given.isdisjoint(["min_utility", "min_share", "min_average", "top"])

    def for_bundles(self, *, varied: bool = True) -> "Options":
        """The same options, with a shop's defaults for each part of the question that is open."""
        query = self.query
        rank = query.rank if "rank" in self.given else "surplus"
        if "varied" in self.given:
            varied = query.varied
        elif query.maximal or query.diverse:
            varied = False
        query = replace(query, rank=rank, varied=varied, **query.starter_parts())
        return replace(self, query=query)

    def has_any(self, home: Any) -> bool:
        """Whether any option of a class, such as `Query`, was given."""
        return any(field.name in self.given for field in fields(home))


def unknown_option(keyword: str, known: Iterable[str]) -> OptionError:
    """The error for a mistyped option. It never offers an upper limit for a lower one."""
    advice = "; give `min_count`, a number of baskets, or `min_share`, a share of the money"
    if keyword.replace("_", "") not in ("minsupport", "minsup", "support"):
        opposite = {"min": "max", "max": "min"}.get(keyword[:3])
        nearest = get_close_matches(keyword, [name for name in known if name[:3] != opposite], n=1)
        advice = f"; did you mean {option(nearest[0])}?" if nearest else ""
    return OptionError(f"there is no option {option(keyword)} here{advice}")


@cache
def meanings() -> dict[str, str]:
    """What each keyword means. Python drops the docstrings of fields, so the source is read."""
    source = Path(__file__).read_text(encoding="utf-8")
    classes = [node for node in ast.parse(source).body if isinstance(node, ast.ClassDef)]
    return {
        ast.unparse(field.target): ast.literal_eval(below.value)
        for node in classes
        if node.name.endswith("Keywords")
        for field, below in pairwise(node.body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def takes(accepted: Any) -> Callable[[F], F]:
    """Spell out a function's `**keywords` in its signature and its docstring, for `help`."""

    def document(function: Any) -> Any:
        function.__signature__ = spelt_out(function, accepted.__annotations__)
        listing = "".join(f"\n{name}\n    {meanings()[name]}" for name in accepted.__annotations__)
        function.__doc__ = f"{inspect.getdoc(function)}\n\nKeywords\n--------{listing}"
        return function

    return document


def spelt_out(function: Any, types: Mapping[str, Any]) -> inspect.Signature:
    """A function's signature, with a parameter for each of `types` in place of `**keywords`."""
    signature, kind = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
    added = [
        inspect.Parameter(name, kind, default=FIELDS[name].default, annotation=annotation)
        for name, annotation in types.items()
        if name not in signature.parameters
    ]
    return signature.replace(parameters=[*list(signature.parameters.values())[:-1], *added])
