"""Which column plays which role: as the user says, or else by its usual names."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal

from paystreak.model.errors import InputError, OptionError, asking, option, spelt
from paystreak.orders.options import COLUMN_OPTIONS, Layout, ReadOptions
from paystreak.orders.tables import names as usual
from paystreak.orders.tables.exports import EXPORTS, Export, export_of
from paystreak.orders.tables.names import is_usual, simplified, stem

if TYPE_CHECKING:
    import polars as pl

ROW = "\0row"
"""A column for the index of the row that a line came from, where one row gives several lines."""

Part = Literal["line", "order", "product"]
"""What a column describes."""

Peek = Callable[[Sequence[str]], "pl.DataFrame"]
"""Gives the first few hundred cells of some columns, as text."""

_KNOWN = usual.KNOWN | {stem(mark) for export in EXPORTS for mark in export.marks}
_OF_ORDERS = {"basket", "date", "clock", "customer", "cancelled", "currency", "outlet"}
_ROLES_OF = {
    "order": _OF_ORDERS | {"order_discount", "order_refund"},
    "product": {"label", "price"},
}
"""The roles that a column may be found for if it describes an order or a product."""
_MONEY = {"value", "total", "price", "discount", "order_discount", "refund", "order_refund", "tax"}
_AMENDING = {"discount", "order_discount", "refund", "order_refund", "returned", "cancelled"}
_SEVERAL = "basket", "label", "time", "cancelled", "level"
_SOUNDS_LIKE_MONEY = re.compile(
    "price|amount|total|sales|revenue|turnover|paid|worth|preis|betrag|prix|montant|precio|importe"
    "|preco|valor|prezzo|prijs|harga"
)
_NOT_MONEY = re.compile(
    "((?<!pa)id|no|date|items|products|count|qty|quantity)$|order|customer|tax|ship|disc|refund"
)


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The columns chosen, as the tables spell them. The first fields are those of `ReadOptions`."""

    layout: Layout | None = None
    basket: tuple[str, ...]
    item: str
    category: str | None = None
    label: tuple[str, ...] = ()
    time: tuple[str, ...] = ()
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
    cancelled: tuple[str, ...] = ()
    by: str | None = None
    across: str | None = None
    level: tuple[str, ...] = ()
    clues: Mapping[str, str] = field(default_factory=dict)
    """By role, the columns that no option names, and those that serve only to check the others."""
    export: Export | None = None

    def roles(self) -> list[tuple[str, str]]:
        """A (role, name) pair for each column to load."""
        named = [(role, getattr(self, role)) for role in COLUMN_OPTIONS]
        return [
            (role, name)
            for role, names in [*named, *self.clues.items()]
            for name in (names if isinstance(names, tuple) else [names])
            if name is not None
        ]

    def __str__(self) -> str:
        """The choice as options, to be checked, copied and edited."""
        chosen = {each.name: getattr(self, each.name) for each in fields(self)[:-2]}
        unfolded = ("item", "quantity") if self.layout in ("baskets", "one-hot") else ()
        unnamed = (*unfolded, "item") if "variant" in self.clues else unfolded
        shown = (role for role in chosen if chosen[role] and role not in unnamed)
        return spelt({role: chosen[role] for role in shown if chosen[role] != (ROW,)})


def header_score(cells: Sequence[str], wanted: frozenset[str]) -> int:
    """How many of a row's cells are names of columns: usual ones, or `wanted` ones."""
    names = {cell for cell in cells if len(cell) < 100 and not cell[:1].isdigit()}
    return sum(stem(name) in _KNOWN or simplified(name) in wanted for name in names)


def named_in(options: ReadOptions) -> frozenset[str]:
    """The simplified names of all the columns that the options mention."""
    return frozenset(simplified(name) for role in COLUMN_OPTIONS for name in options.columns(role))


@dataclass(frozen=True)
class Header:
    """The names of a table's columns."""

    names: Sequence[str]
    source: str
    parts: Mapping[str, Part] = field(default_factory=dict)
    """The columns that describe an order or a product, rather than one line, and which."""
    layout: Layout | None = None
    """If these lines were unfolded from a table of another layout, that layout."""
    has_messages: bool = False
    """Whether the rows are messages, of which a later one may correct an earlier."""

    def matching(self, name: str) -> list[str]:
        """The columns with this name, or failing that with this name spelt another way."""
        exact = [other for other in self.names if other == name]
        simple = simplified(name)
        names = (other for other in self.names if other != ROW)
        return exact or [other for other in names if simple and simplified(other) == simple]

    def named(self, role: str, name: str) -> str:
        """The column that an option names."""
        if found := self.matching(name):
            return self.only(role, found)
        simple = {simplified(other): other for other in self.names}
        near = [simple[n] for n in get_close_matches(simplified(name), simple, 3)]
        hint = f"Did you mean {' or '.join(map(repr, near))}?" if near else self.listing()
        raise OptionError(f"{self.source} has no column {name!r} for {option(role)}. {hint}")

    def usual(self, role: str, taken: Sequence[str | None] = ()) -> list[str]:
        """The columns in the best tier of a role's usual names, the lines' own before any other."""
        free = [name for name in self.names if name not in taken]
        own = [name for name in free if name not in self.parts]
        others = [name for name in free if role in _ROLES_OF.get(self.parts.get(name, ""), ())]
        tiers = usual.USUAL[role]
        lent = [usual.BARE_NAMES, *tiers] if role == "label" else tiers
        matches = (
            [name for name in names if stem(name) in tier]
            for names, own_tiers in ((own, tiers), (others, lent))
            for tier in own_tiers
        )
        return next(filter(None, matches), [])

    def only(self, role: str, found: Sequence[str]) -> str:
        """The one column that was found for an option. Raises if there are several."""
        if len(found) == 1:
            return found[0]
        if len(set(found)) == 1:
            raise InputError(f"{self.source} has {len(found)} columns named {found[0]!r}")
        choices = [{role: name} for name in found]
        raise asking(f"{self.source}: more than one column could serve.", *choices)

    def amending(self) -> list[str]:
        """The columns whose usual names say that they may change what a line is worth."""
        roles = *_AMENDING, "currency"
        return [name for name in self.names if any(is_usual(name, role) for role in roles)]

    def listing(self) -> str:
        shown = ", ".join(repr(name[:40]) for name in self.names[:40] if name != ROW)
        return f"Its columns are {shown}{', ...' * (len(self.names) > 40)}."


def choose_columns(header: Header, options: ReadOptions, peek: Peek) -> Columns:
    """Give each role a column. Raises OptionError where the user must choose."""
    choice = _Choice(header, options, peek)
    if ROW in header.names and not choice.find("basket"):
        choice.chosen["basket"] = [ROW]
    if lacking := [role for role in ("basket", "item") if not choice.find(role)]:
        raise _not_found(lacking, choice)
    if "time" not in choice.chosen:
        # A date may well be part of the basket's key too.
        both = (choice.one(role, (), "time") for role in ("date", "clock"))
        choice.chosen["time"] = [name for name in both if name]
    choice.find("customer", any_will_do=True)
    # Beside a category or a name, the name of a product is not the name of the item.
    is_coded = stem(choice.chosen["item"][0]) in usual.ITEM_IDS | usual.ITEM_CODES
    if is_coded and options.category is None:
        choice.find("label", any_will_do=True)
    choice.find_worth()
    choice.find_cancelled()
    choice.find_clues()
    chosen: dict[str, Any] = {
        role: tuple(found) if role in _SEVERAL else found[0]
        for role, found in choice.chosen.items()
        if found
    }
    return Columns(**chosen, layout=header.layout, clues=choice.clues, export=choice.export)


class _Choice:
    """The columns of each role so far. An empty list is a role that is to stay empty."""

    def __init__(self, header: Header, options: ReadOptions, peek: Peek) -> None:
        self.header, self.options, self.peek = header, options, peek
        self.export = export_of(name for name in header.names if name not in header.parts)
        self.chosen: dict[str, list[str]] = {}
        self.clues: dict[str, str] = {}
        for role in COLUMN_OPTIONS:
            names = options.columns(role)
            if names == ("none",) and "none" not in header.names and role not in ("basket", "item"):
                self.chosen[role] = []
            elif names:
                self.chosen[role] = [self._named(role, name) for name in dict.fromkeys(names)]

    def _named(self, role: str, name: str) -> str:
        prefers_products = role in ("category", "label", "across", "level")
        of_products = self.header.matching(f"products.{name}") if prefers_products else []
        column = of_products[0] if of_products else self.header.named(role, name)
        if self.header.parts.get(column) == "order" and role in ("value", "discount", "refund"):
            remedy = "a column of the lines" if role == "value" else option(f"order_{role}", column)
            raise OptionError(
                f"column {column!r} is of a whole order, so it cannot be {option(role)}, which is "
                f"of one line. Give {remedy}."
            )
        return column

    def candidates(self, role: str, taken: Sequence[str] | None = None) -> list[str]:
        """The columns that could play a role, apart from those that have another."""
        if taken is None:
            exclusive = self.chosen.keys() - {"by", "across", "level"}
            taken = [name for own in exclusive for name in self.chosen[own]]
        if self.export is not None:
            listed = self.export.columns.get(role, ())
            stems = [stem(name) for name in ([listed] if isinstance(listed, str) else listed)]
            found = [name for own in stems for name in self.header.names if stem(name) == own]
            if found or role in _MONEY or role not in usual.USUAL:
                return found if role == "cancelled" else found[:1]
        return self.header.usual(role, taken) if role in usual.USUAL else []

    def unused(self) -> list[str]:
        """The lines' own columns that have no role yet."""
        taken = {ROW, *self.header.parts, *chain.from_iterable(self.chosen.values())}
        return [name for name in dict.fromkeys(self.header.names) if name not in taken]

    def one(self, role: str, taken: Sequence[str] | None = None, option: str = "") -> str | None:
        """The role's only candidate, if any. Of several, asks the user to pick by `option`."""
        found = self.candidates(role, taken)
        return self.header.only(option or role, found) if found else None

    def find(self, role: str, any_will_do: bool = False) -> bool:
        """Look for the role's column unless it is settled, and say whether it has one."""
        if role not in self.chosen:
            if any_will_do:
                taken = self.chosen.get("item", [])
                self.chosen[role] = self.candidates(role, taken)[:1]
            elif name := self.one(role):
                self.chosen[role] = [name]
        return bool(self.chosen.get(role))

    def clue(self, role: str) -> None:
        """Have the role's likeliest column loaded among the `clues`, without choosing it."""
        if found := self.candidates(role):
            self.clues[role] = found[0]

    def find_worth(self) -> None:
        """A column of values, or else a quantity and a price, or else whatever there is."""
        has_profits, named = self.options.profits is not None, set(self.chosen)
        if not has_profits and not named & {"value", "quantity", "price", "cost"}:
            self._find_value()
        if self.chosen.get("value"):
            self.clue("quantity")  # Its sign tells a return from a loss.
            return
        self.find("quantity")
        if has_profits or self.chosen.get("value") == []:
            return
        if not self.find("price") and self.chosen.get("cost"):
            raise OptionError("`cost` is taken off a price: give `price` too")
        if "price" not in self.chosen:
            self._ask_about_money()

    def _find_value(self) -> None:
        prices, quantities = self.candidates("price"), self.candidates("quantity")
        value = self.one("value")
        if value and prices and quantities and stem(value) in usual.PROFITS:
            doubt = f"{self.header.source}: more than one column could serve."
            raise asking(doubt, {"value": value}, {"price": prices[0]})
        if value is None and not (prices and quantities):
            value = self.one("total", None, "value")
        if value is not None:
            self.chosen["value"] = [value]

    def _ask_about_money(self) -> None:
        """Mining by quantity would be wrong for a table that has money under some other name."""
        free = [name for name in self.unused() if not _NOT_MONEY.search(stem(name))]
        for cells in self.peek(free) if free else ():
            is_number = cells.str.contains(r"^\D{0,4}\d[\d.,' ]*\D{0,4}$").mean() or 0
            is_priced = _SOUNDS_LIKE_MONEY.search(stem(cells.name))
            if is_number > 0.9 and (is_priced or cells.str.contains(r"\p{Sc}").any()):  # type: ignore[operator]
                doubt = f"{self.header.source}: is column {cells.name!r} what a line is worth?"
                raise asking(doubt, {"value": cells.name}, {"price": cells.name}, {"value": "none"})

    @property
    def has_money(self) -> bool:
        return any(self.chosen.get(role) for role in ("value", "price"))

    def find_cancelled(self) -> None:
        """Several columns may each mark some lines. "Refunded" or "Returned" may be numbers."""
        if "cancelled" not in self.chosen:
            own = self.candidates("cancelled")
            found = dict.fromkeys([*own, *self.candidates("cancelled", own)])
            for name in filter(self._holds_units, found):
                self.clues["returned"] = name
            self.chosen["cancelled"] = [
                name for name in found if not (self._holds_refunds(name) or self._holds_units(name))
            ]

    def _holds_refunds(self, name: str) -> bool:
        if not is_usual(name, "refund"):
            return False
        cells = self.peek([name]).to_series()
        return bool(cells.str.contains(r"[2-9]|\d[\d.,]").any() or not cells.count())

    def _holds_units(self, name: str) -> bool:
        if stem(name) != "returned":
            return False
        return bool(self.peek([name]).to_series().str.contains(r"^([2-9]|\d\d\d?)(\.0)?$").any())

    def find_clues(self) -> None:
        """Find what comes off a line's worth, and the columns against which it can be checked."""
        if self.options.item is None:
            self.clue("variant")
        if self.export is None and not self.options.basket and self.chosen["basket"] != [ROW]:
            self.clue("outlet")
        if self.header.has_messages:
            self.clue("line")
        if self.export is None and self.options.refund is None and self.chosen.get("quantity"):
            self.clue("returned")
        else:
            self.clues.pop("returned", None)
        if not self.has_money:
            return
        if self.options.currency != "none":
            self.clue("currency")
        value = (self.chosen.get("value") or [""])[0]
        if self.export is not None:
            self._find_deductions_of_export(value)
        elif stem(value) not in usual.NET_VALUES | usual.PROFITS:
            self._find_deductions(value)

    def _find_deductions_of_export(self, value: str) -> None:
        if (value or self.chosen["price"][0]) not in self.candidates("value" if value else "price"):
            return  # The export's deductions apply only to its own column of money.
        for role in ("discount", "order_discount", "order_refund"):
            self.find(role)
        for role in ("subtotal", "order_total", "order_tax", "shipping"):
            self.clue(role)
        if "tax" not in self.chosen:
            self.clue("tax")

    def _find_deductions(self, value: str) -> None:
        # What these are, and whether they are off the value already, is for `doubts` to settle.
        doubtful = {"discount": {"discount", "discount_rate"}, "refund": {"refund"}, "tax": {"tax"}}
        for role, rivals in doubtful.items():
            if rivals.isdisjoint(self.chosen):
                self.clue(role)
        if self.options.value is not None:
            return
        for role in ("order_discount", "order_refund"):
            if not self.find(role) and role not in self.chosen:
                self._find_in_order_table(role)
        if not value:
            self.clue("total")
        elif self.clues.keys() & {"discount", "tax"}:
            self.clue("price")

    def _find_in_order_table(self, role: str) -> None:
        """In the order table, a column that is simply called "Discount" is the order's."""
        for name, part in self.header.parts.items():
            if part == "order" and is_usual(name, role.removeprefix("order_")):
                if name in self.chosen.get("discount_rate", ()):
                    continue
                if role == "order_discount" and stem(name) not in usual.DISCOUNT_AMOUNTS:
                    doubt = f"{self.header.source}: is column {name!r} money or a share?"
                    raise asking(doubt, {role: name}, {"discount_rate": name}, {role: "none"})
                if name not in self.chosen.get("cancelled", ()):
                    self.chosen[role] = [name]


def _not_found(lacking: list[str], choice: _Choice) -> OptionError:
    """The error for a table with no basket or no item, with the columns that look the part."""
    header, free = choice.header, list(filter(None, choice.unused()))
    likely: dict[str, Any] = _likely(lacking, choice.peek(free[:100])) if free else {}
    visit = header.usual("customer")[:1] + header.usual("date")[:1]
    if "basket" in lacking and len(visit) == 2 and likely.get("basket", visit[0]) in visit:
        likely["basket"] = visit  # What a customer bought in one day.
    doubt = f"{header.source}: which column is the {' and which the '.join(lacking)}?"
    advice = f"{header.listing()} If each row is a whole basket, give its `layout`."
    if len(likely) < len(lacking):
        return OptionError(f"{doubt} Give {' and '.join(map(option, lacking))}. {advice}")
    return asking(f"{doubt} {advice} Otherwise, these look likely.", likely)


def _likely(roles: list[str], sample: pl.DataFrame) -> dict[str, str]:
    """A basket's id has many values, each in one run of rows. An item's comes back in others."""
    scores: dict[str, dict[str, float]] = {"basket": {}, "item": {}}
    for cells in sample:
        distinct, runs = cells.n_unique(), cells.rle_id().n_unique()
        if distinct > 1 and not cells.str.contains(r"^\D{0,3}\d+[.,]\d+\D{0,3}$").any():
            is_text = bool(cells.str.contains(r"\p{L}").any())
            scores["basket"][cells.name] = (runs < len(cells)) * distinct**3 / runs**2
            scores["item"][cells.name] = runs * (1 + is_text + (distinct < runs)) + distinct / runs
    likely: dict[str, str] = {}
    for role in roles:
        free = {name: score for name, score in scores[role].items() if name not in likely.values()}
        if free and max(free.values()) > 0:
            likely[role] = max(free, key=free.__getitem__)
    return likely
