"""The account of one reading, for a shop to check against its own books."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from paystreak.model.errors import OptionError, counted


@dataclass(frozen=True, kw_only=True)
class Account:
    """How many rows were read, what they came to, and what was left out or taken off."""

    rows: int
    measure: str = "value"
    """What a line's worth is: sales, profit, units, lines, or just its value."""
    currency: str | None = None
    export: str | None = None
    """The platform's report that the input was recognised as."""
    valued: dict[str, str | None] | None = None
    """For a table, the options that decide what its lines are worth and which can be in a set."""
    columns: str = ""
    """The columns that were used, as options."""
    left_out: Mapping[str, tuple[int, Decimal]] = field(default_factory=dict)
    """By cause, the number of lines and what they would have been worth."""
    taken_off: Mapping[str, Decimal] = field(default_factory=dict)
    """By cause, such as discounts."""
    repeats: int = 0
    """The messages that repeated an order's id, and so were no baskets of their own."""
    returns: int = 0
    """The lines of credit notes."""
    matched: int = 0
    """Those of them that were set against their sales."""
    baskets: int = 0
    items: int | None = None
    span: tuple[datetime, datetime] | None = None
    totals: Mapping[str | None, Decimal] = field(default_factory=dict)
    """By currency, which is None where it is not known."""

    def lines(self) -> list[str]:
        return [str(self), f"Columns: {self.columns}"] if self.columns else [str(self)]

    def __str__(self) -> str:
        items = "" if self.items is None else f" of {counted(self.items, 'item')}"
        days = " to ".join(dict.fromkeys(f"{time:%Y-%m-%d}" for time in self.span or ()))
        totals = " and ".join(
            f"{_amount(total)} {currency or ''}".strip() for currency, total in self.totals.items()
        )
        is_count = self.measure in ("units", "lines")
        worth = f"{totals} {self.measure} in all" if is_count else f"{self.measure} of {totals}"
        rows = counted(self.rows, "row") + f" of {self.export}" * bool(self.export)
        read = f"Read {rows}: {counted(self.baskets, 'basket')}{items}"
        sentences = [", ".join(filter(None, [read, days, worth if self.totals else ""]))]
        sentences += [
            f"Left out {counted(count, 'line')} {cause}, worth {_amount(worth)}"
            for cause, (count, worth) in self.left_out.items()
        ]
        if self.taken_off:
            off = (f"{_amount(amount)} of {cause}" for cause, amount in self.taken_off.items())
            sentences.append(f"Took off {' and '.join(off)}")
        if self.repeats:
            sentences.append(
                f"Applied {counted(self.repeats, 'message')} to an order that came before"
            )
        if self.returns:
            sentences.append(
                f"Set {self.matched:,} of {counted(self.returns, 'return')} against a sale"
            )
        return ". ".join(sentences) + "."


def are_other_currencies(one: str | None, other: str | None) -> bool:
    """Whether two currencies, each a code or a sign, are known to differ.

    A sign such as $ is shared by many currencies, so it may stand for any code but EUR and GBP.
    """
    if not one or not other or one.upper() == other.upper():
        return False
    codes = [own.upper() for own in (one, other) if len(own) == 3 and own.isalpha()]
    return len(codes) != 1 or codes[0] in ("EUR", "GBP")


def valued_alike(old: dict[str, Any] | None, account: Account | None, name: str) -> Any:
    """What the lines of a window are worth, once an input has joined those valued as `old`.

    Sales must not be added to profits, nor one currency to another, so that raises OptionError.
    """
    if account is None or account.valued is None or not account.baskets:
        return old
    new = account.valued | {"measure": account.measure, "currency": account.currency}
    old = new | (old or {})
    for part in new:
        was, now = (re.sub(r"[\s_-]", "", (own[part] or "").lower()) for own in (old, new))
        differ = was != now and (part != "value" or bool(was and now))
        if are_other_currencies(old[part], new[part]) if part == "currency" else differ:
            was, now = (repr(own[part]) if own[part] else "none" for own in (old, new))
            raise OptionError(
                f"the window's {part} is {was}, and that of {name} is {now}: the two cannot be"
                " added. Read it as before, by `value` or the like, or start anew."
            )
    return old | {"currency": old["currency"] or new["currency"]}


def summed(accounts: Sequence[Account]) -> Account:
    """The account of several parts of one input, which may share baskets and items."""
    totals: dict[str | None, Decimal] = {}
    left_out: dict[str, tuple[int, Decimal]] = {}
    for account in accounts:
        for currency, total in account.totals.items():
            totals[currency] = totals.get(currency, 0) + total
        for cause, (count, worth) in account.left_out.items():
            before = left_out.get(cause, (0, Decimal(0)))
            left_out[cause] = before[0] + count, before[1] + worth
    times = [time for account in accounts for time in account.span or ()]
    return replace(
        accounts[0],
        rows=sum(account.rows for account in accounts),
        left_out=left_out,
        items=None,
        span=(min(times), max(times)) if times else None,
        totals=totals,
    )


def _amount(amount: Decimal) -> str:
    """Whole amounts have no decimals, and others two, unless they are finer than that."""
    if amount == amount.to_integral_value():
        return f"{amount:,.0f}"
    return f"{amount:,.2f}" if amount == round(amount, 2) else f"{amount.normalize():,f}"
