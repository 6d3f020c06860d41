"""The options of `read` and `generate`. The command line makes its flags from them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, get_args

from paystreak.errors import OptionError, flag

InputFormat = Literal["csv", "parquet", "jsonl", "spmf", "excel"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read order lines. A column that is not named is looked for by its usual names."""

    basket: Sequence[str] = ()
    """Column of the order or receipt number. Repeat it for a key of several columns."""
    item: str | None = None
    """Column of the product's id or name."""
    label: str | None = None
    """Column of the product's display name, or 'none'."""
    time: Sequence[str] = ()
    """Column of the time of sale, or 'none'. Repeat it for a date and a time of day."""
    customer: str | None = None
    """Column of the customer's id, or 'none'."""
    value: str | None = None
    """Column of what the whole line is worth, such as its sales or profit."""
    quantity: str | None = None
    """Column of the number of units, or 'none'."""
    price: str | None = None
    """Column of the price of one unit, or 'none'."""
    cost: str | None = None
    """Column of the cost of one unit, which is taken off the price."""
    profits: Path | None = None
    """Table of item and profit per unit, in place of a price."""
    by: str | None = None
    """Column whose values, such as stores or countries, each get their own answer."""
    products: Path | None = None
    """Table with a row per product, which holds --category or --label."""
    category: str | None = None
    """Column of the product table to mine in place of the items."""
    input_format: InputFormat | None = None
    """What the input is, where its content does not show it."""
    sheet: str | None = None
    """Name of the sheet to read from a workbook."""
    encoding: str | None = None
    """Encoding of a text file that is not UTF-8, UTF-16 or Windows-1252."""
    separator: str | None = None
    """The character between the cells of a CSV file, or 'tab'."""
    decimal: DecimalMark | None = None
    """The decimal mark, which settles amounts such as 1,250."""
    date_order: DateOrder | None = None
    """The order of day, month and year, which settles dates such as 01/02/2024."""
    skip_invalid: bool = False
    """Leave out rows that cannot be read, and say how many."""

    def __post_init__(self) -> None:
        for name in ("basket", "time"):
            given = getattr(self, name) or ()
            columns = given if isinstance(given, list | tuple) else [given]
            object.__setattr__(self, name, tuple(map(str, columns)))
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        self._check_values()
        self._check_combinations()

    def _check_values(self) -> None:
        choices = {"input_format": InputFormat, "decimal": DecimalMark, "date_order": DateOrder}
        for name, kind in choices.items():
            if getattr(self, name) not in (None, *get_args(kind)):
                raise OptionError(f"{flag(name)} must be one of {', '.join(get_args(kind))}")
        for name in ("item", "label", "customer", "value", "quantity", "price", "cost", "by"):
            if not isinstance(getattr(self, name), str | None):
                raise OptionError(f"{flag(name)} must be the name of one column")
        if len(self.time) > 2:
            raise OptionError("--time takes one column, or a date and a time of day")
        mark = self.separator
        if mark is not None and (len(mark.encode()) != 1 or mark in '"\r\n'):
            raise OptionError("--separator must be one character such as ';', or 'tab'")

    def _check_combinations(self) -> None:
        given = {field.name for field in fields(self) if getattr(self, field.name) is not None}
        rivals = [("value", other) for other in ("quantity", "price", "cost", "profits")]
        for one, other in [*rivals, ("profits", "price"), ("profits", "cost")]:
            if {one, other} <= given:
                raise OptionError(
                    f"{flag(one)} and {flag(other)} are two ways to value a line: give one"
                )
        if "category" in given and "products" not in given:
            raise OptionError(
                "--category needs --products; for a column of the orders themselves, use --item"
            )
        if "products" in given and len({"category", "label"} & given) != 1:
            raise OptionError("--products needs either --category or --label, as a column of it")


@dataclass(frozen=True, kw_only=True)
class GenerateOptions:
    """The shape of generated baskets. The letters are those of names such as T10I6D100K."""

    baskets: int = 100_000
    """How many baskets to make (D)."""
    basket_size: float = 10
    """Mean number of items in a basket (T)."""
    pattern_size: float = 4
    """Mean number of items in a pattern, a set that tends to be bought together (I)."""
    catalogue: int = 1_000
    """How many items are on sale at a time (N)."""
    patterns: int = 2_000
    """How many patterns there are (L)."""
    max_quantity: int = 10
    """Quantities run from 1 to this."""
    negatives: float = 0
    """Share of the items that are sold at a loss."""
    drift: float = 0
    """Items replaced by new ones, per basket."""
    start: str | None = None
    """Time of the first basket, such as 2024-01-01. Without it, baskets have no times."""
    per_day: float = 10_000
    """Mean number of baskets a day, when they have times."""
    seed: int = 0
    """The same seed and options give the same baskets."""

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.name not in _RANGES:
                continue
            number, (least, most) = getattr(self, field.name), _RANGES[field.name]
            whole = field.type is int
            numeric = hasattr(number, "__index__") or (isinstance(number, float) and not whole)
            if not numeric or not least <= number <= most:
                kind = "a whole number" if whole else "a number"
                raise OptionError(f"{flag(field.name)} must be {kind} from {least:,} to {most:,}")
        if max(self.basket_size, self.pattern_size) > self.catalogue:
            raise OptionError("--catalogue must be at least --basket-size and --pattern-size")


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
