"""Money, dates and lengths of time in the words of a shop's owner."""

from __future__ import annotations

from datetime import datetime
from decimal import Decimal

from paystreak.model.baskets import Baskets
from paystreak.model.errors import counted
from paystreak.model.span import Span
from paystreak.model.times import DAY, to_datetime
from paystreak.output.plots import rounded_money
from paystreak.page.periods import Stretch

_UNITS = {"mo": "month", "d": "day", "h": "hour", "m": "minute", "s": "second"}
_SIGNS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
_MEASURES = {
    "sales": ("sales", "Amounts are sales, after any discounts and returns."),
    "profit": ("profit", "Amounts are profit."),
    "units": ("units", "The orders have no prices, so amounts are units sold."),
    "lines": ("items", "The orders have no prices, so amounts count the items bought."),
    "value": ("value", "Amounts are the values that the orders give their lines."),
}


class Wording:
    """How the page speaks of one shop's orders."""

    def __init__(self, baskets: Baskets) -> None:
        self._baskets, account = baskets, baskets.account
        self.measure, self.about_amounts = _MEASURES[account.measure if account else "value"]
        self.is_money = self.measure not in ("units", "items")
        currency = (account and self.is_money and account.currency) or ""
        sign = _SIGNS.get(currency.upper(), currency)
        self.sign = sign + "\N{NO-BREAK SPACE}" * sign[-1:].isalpha()
        """What stands before an amount."""

    def money(self, amount: Decimal | float) -> str:
        """An estimate, which is a float, is rounded to a whole amount unless it is small."""
        if isinstance(amount, float):
            amount = round(Decimal(amount), 2 * (abs(amount) < 10 and self.is_money))
        text = rounded_money(abs(amount))
        return "\N{MINUS SIGN}" * (amount < 0) + self.sign + text

    def dates(self, stretch: Stretch) -> str:
        """Whole days are named by the first and the last, and baskets with no time by number."""
        first, end, start, until = stretch
        if start is None or until is None:
            if self._baskets.times is None or end == first:
                return f"baskets {first + 1:,} to {end:,}"
            times = (int(time) for time in self._baskets.times[[first, end - 1]])
            return _days(*map(to_datetime, times))
        if start % DAY or until % DAY:
            since, to = to_datetime(start), to_datetime(until)
            end_day = f"{day(to)}, " * (to.date() != since.date())
            return f"{day(since)}, {since:%H:%M} to {end_day}{to:%H:%M}"
        return _days(to_datetime(start), to_datetime(until - DAY))


def _days(first: datetime, last: datetime) -> str:
    if first.date() == last.date():
        return day(first)
    shared = 0 if first.year != last.year else 1 + (first.month == last.month)
    return f"{day(first).rsplit(' ', shared)[0]} to {day(last)}"


def day(moment: datetime) -> str:
    return f"{moment.day} {moment:%b %Y}"


def percent(share: float) -> str:
    return f"{share:,.0%}" if abs(share) >= 0.1 else f"{share:.1%}"


def duration(span: Span) -> str:
    """Such as "week", "4 weeks" or "500 baskets"."""
    if not span.timed:
        words = counted(span.length, "basket")
    elif span.length % (7 * DAY) == 0 and not span.months:
        words = counted(span.length // (7 * DAY), "week")
    else:
        unit = str(span).lstrip("0123456789")
        words = counted(int(str(span).removesuffix(unit)), _UNITS[unit])
    return words.removeprefix("1 ")
