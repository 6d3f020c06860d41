"""The options of `read` and `generate`, checked. `keywords.py` says what each one means."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, get_args

from paystreak.model.checks import settle
from paystreak.model.errors import OptionError, option
from paystreak.model.repeats import Repeats

InputFormat = Literal["csv", "parquet", "jsonl", "spmf", "fimi", "excel"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]
Layout = Literal["lines", "baskets", "one-hot", "list"]
Returns = Literal["matched", "apart"]

COLUMN_OPTIONS = (
    *("basket", "item", "category", "label", "time", "customer", "value", "quantity", "price"),
    *("cost", "discount", "discount_rate", "order_discount", "refund", "order_refund", "tax"),
    *("cancelled", "by", "across", "level"),
)
"""The options that name columns."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read order lines. A column that is not named is looked for by its usual names."""

    basket: Sequence[str] = ()
    item: str | None = None
    label: Sequence[str] = ()
    time: Sequence[str] = ()
    customer: str | None = None
    value: str | None = None
    quantity: str | None = None
    price: str | None = None
    cost: str | None = None
    discount: str | None = None
    discount_rate: str | None = None
    order_discount: str | None = None
    refund: str | None = None
    order_refund: str | None = None
    tax: str | None = None
    cancelled: Sequence[str] = ()
    returns: Returns | None = None
    repeats: Repeats | None = None
    currency: str | None = None
    profits: Path | None = None
    by: str | None = None
    where: str | None = None
    items_where: str | None = None
    across: str | None = None
    orders: Path | None = None
    products: Path | None = None
    category: str | None = None
    level: Sequence[str] = ()
    taxonomy: Path | None = None
    query: str | None = None
    table: str | None = None
    input_format: InputFormat | None = None
    layout: Layout | None = None
    sheet: Sequence[str] = ()
    encoding: str | None = None
    separator: str | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    skip_invalid: bool = False

    def __post_init__(self) -> None:
        for name in ("basket", "label", "time", "cancelled", "level", "sheet"):
            given = getattr(self, name) or ()
            columns = given if isinstance(given, list | tuple) else [given]
            settle(self, name, tuple(map(str, columns)))
        if self.separator in ("tab", "\\t"):
            settle(self, "separator", "\t")
        self._check_values()
        self._check_combinations()

    def columns(self, name: str) -> tuple[str, ...]:
        """The columns that one of the `COLUMN_OPTIONS` names."""
        given = getattr(self, name)
        return (given,) if isinstance(given, str) else given or ()

    def _check_values(self) -> None:
        for name, kind in _CHOICES.items():
            if getattr(self, name) not in (None, *get_args(kind)):
                raise OptionError(f"{option(name)} must be one of {', '.join(get_args(kind))}")
        for field in fields(self):
            if field.type == str | None and not isinstance(getattr(self, field.name), str | None):
                noun = "the name of one column" if field.name in COLUMN_OPTIONS else "text"
                raise OptionError(f"{option(field.name)} must be {noun}")
        if len(self.time) > 2:
            raise OptionError("`time` takes one column, or a date and a time of day")
        mark = self.separator
        if mark is not None and (len(mark.encode()) != 1 or mark in '"\r\n'):
            raise OptionError("`separator` must be one character such as ';', or 'tab'")

    def _check_combinations(self) -> None:
        given = self.given()
        rivals = [("value", other) for other in ("quantity", "price", "cost", "profits")]
        for one, other in [*rivals, ("profits", "price"), ("profits", "cost")]:
            if {one, other} <= given:
                raise OptionError(
                    f"{option(one)} and {option(other)} are two ways to value a line: give one"
                )
        if {"level", "taxonomy"} <= given:
            raise OptionError("`level` and `taxonomy` are two ways to give categories: give one")
        if {"query", "table"} <= given:
            raise OptionError("`query` and `table` are two ways to say what to read: give one")
        if {"category", "label"} <= given:
            raise OptionError("a `label` names a product, so it cannot go with `category`")
        if {"profits", "discount_rate"} <= given:
            raise OptionError(
                "a `discount_rate` is a share of a price, which `profits` do not give"
            )

    def refuse_columns(self, source: str, allowed: Sequence[str] = ()) -> None:
        """For input that is not a table. An option that cannot be honoured is never ignored."""
        for name in sorted(self.given().difference(_FOR_ANY_INPUT, allowed)):
            raise OptionError(f"{option(name)} is for tables of order lines, not for {source}")

    def names_any(self, columns: Container[Any]) -> bool:
        """Whether any of these columns is named for a part of an order line."""
        roles = (role for role in COLUMN_OPTIONS if role not in ("by", "customer"))
        return any(name in columns for role in roles for name in self.columns(role))

    def given(self) -> set[str]:
        """The options that ask for something, which 'none' does not."""
        return {field.name for field in fields(self) if _is_given(getattr(self, field.name))}


def _is_given(value: Any) -> bool:
    if isinstance(value, str | tuple | bool):  # A table in memory cannot be compared with these.
        return value not in ((), "none", ("none",), False)
    return value is not None


_FOR_ANY_INPUT = (
    "input_format",
    "encoding",
    "skip_invalid",
    "returns",
    "repeats",
    "currency",
    "taxonomy",
)
_CHOICES = {
    "input_format": InputFormat,
    "layout": Layout,
    "returns": Returns,
    "repeats": Repeats,
    "decimal": DecimalMark,
    "date_order": DateOrder,
}


@dataclass(frozen=True, kw_only=True)
class GenerateOptions:
    """The shape of generated baskets."""

    baskets: int = 100_000
    basket_size: float = 10
    pattern_size: float = 4
    catalogue: int = 1_000
    patterns: int = 2_000
    max_quantity: int = 10
    negatives: float = 0
    drift: float = 0
    start: str | None = None
    per_day: float = 10_000
    seed: int = 0

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.name not in _RANGES:
                continue
            number, (least, most) = getattr(self, field.name), _RANGES[field.name]
            whole = field.type is int
            numeric = hasattr(number, "__index__") or (isinstance(number, float) and not whole)
            if not numeric or not least <= number <= most:
                kind = "a whole number" if whole else "a number"
                raise OptionError(f"{option(field.name)} must be {kind} from {least:,} to {most:,}")
        if max(self.basket_size, self.pattern_size) > self.catalogue:
            raise OptionError("`catalogue` must be at least `basket_size` and `pattern_size`")


_RANGES = {
    "baskets": (0, 10**10),
    "basket_size": (1, 1_000),
    "pattern_size": (1, 100),
    "catalogue": (1, 10**7),
    "patterns": (1, 10**5),
    "max_quantity": (1, 10**6),
    "negatives": (0, 1),
    "drift": (0, 10),
    "per_day": (1, 10**10),
    "seed": (0, 2**64),
}
