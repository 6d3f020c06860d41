"""What to offer with a basket: the items that past baskets with its items went on to hold.

Offers go by likelihood, with the money beside it, since ranking by money offers the dearest things
to everyone. Each item of the basket votes for another with its confidence. A past basket counts for
less the larger and the older it is, and one strong vote counts for more than several weak ones.
What the customer has bought before is added to that. `benchmarks/suggestions.py` tests the choice.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from heapq import nsmallest
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.model import progress
from paystreak.model.baskets import BARRED
from paystreak.model.errors import OptionError, quoted
from paystreak.model.ids import customer_of
from paystreak.model.labels import find_item, items_called
from paystreak.model.window import Lines, Window
from paystreak.output.frames import Listing
from paystreak.output.table import name_of
from paystreak.output.terminal import text_table

NONE = -1

# These were tuned on orders held out in time. They change the order of offers, and no figure.
_SIZE_POWER = 0.75  # A past basket weighs 1 over this power of its size.
_OLDEST = 0.05  # The weight of the window's oldest basket, against about 1 for its newest.
_VOTE_POWER = 4
_CAUTION = 1.5  # The weight of some imagined empty baskets, so that one basket proves little.
_HABIT_CAUTION = 2.0  # The same for a customer's own baskets.

_MEANING = """\
Confidence is how often the baskets named in the last column also held the offer, and value is what
it earned in one of them. The order allows for every item, and favours small and recent baskets."""


class PastBasket(Record):
    """A basket, whose lines are start:end."""

    place: int  # In its stream, or NONE if a later version has taken that.
    start: Int32
    end: Int32
    customer: Int32
    earlier: Int32  # The customer's basket before this one, or NONE.
    weight: float  # By its size.


class PastLine(Record):
    """A line of a past basket."""

    value: int
    item: Int32
    basket: Int32
    earlier: Int32  # The item's line before this one, or NONE.


class Votes(Record):
    """The votes for one item. The first three fields sum the baskets of the voter at hand."""

    weight: float
    count: int
    money: int
    total: float  # The sum of the powers of all votes.
    habit: float  # The customer's own vote.
    best: float  # The strongest vote. The next three fields describe it.
    voter: int
    confidence: float
    value: float
    is_listed: bool


class Purchases(Record):
    """Past baskets, chained by item and by customer, and the votes on the basket at hand."""

    baskets: Vector[PastBasket]
    lines: Vector[PastLine]
    last_lines: Vector[Int32]  # By item, from 1.
    last_baskets: Vector[Int32]  # By customer, from 1.
    holders: Vector[Int32]  # By place, from `offset`: its present version, from 1.
    offset: int

    first: int  # The window is the places first:end.
    end: int
    votes: Vector[Votes]  # By item.
    listed: Vector[Int32]  # The items that have any vote.
    touched: Vector[Int32]  # The items in the baskets of the voter at hand.
    scores: Vector[float]  # Of those listed.


class Lesson(Record):
    """Baskets to learn. One whose place is taken is a new version."""

    starts: Vector[int]
    items: Vector[Int32]
    values: Vector[int]
    places: Vector[int]
    customers: Vector[Int32]


@kernel
def learn(past: Purchases, batch: Lesson) -> None:
    for index in range(len(batch.places)):
        number, place, customer = len(past.baskets), batch.places[index], batch.customers[index]
        if place < past.offset:
            continue
        past.holders.pad(place - past.offset + 1)
        if past.holders[place - past.offset]:
            past.baskets[past.holders[place - past.offset] - 1].place = NONE
        past.holders[place - past.offset] = number + 1
        basket = past.baskets.push()
        basket.place, basket.customer, basket.earlier = place, customer, NONE
        basket.start = len(past.lines)
        basket.end = basket.start + batch.starts[index + 1] - batch.starts[index]
        basket.weight = max(basket.end - basket.start, 1) ** -_SIZE_POWER
        if customer != NONE:
            past.last_baskets.pad(customer + 1)
            basket.earlier = past.last_baskets[customer] - 1
            past.last_baskets[customer] = number + 1
        for at in range(batch.starts[index], batch.starts[index + 1]):
            item = batch.items[at]
            past.last_lines.pad(item + 1)
            line = past.lines.push()
            line.value, line.item, line.basket = batch.values[at], item, number
            line.earlier, past.last_lines[item] = past.last_lines[item] - 1, len(past.lines)


@step
def freshness(past: Purchases, basket: PastBasket) -> float:
    return _OLDEST + (basket.place - past.first + 1) / (past.end - past.first)


@step
def count_vote(past: Purchases, item: int, voter: int, weight: float, count: int) -> float:
    """A voter's vote for an item, from the `count` baskets just tallied, which weigh this much."""
    votes = past.votes[item]
    if not votes.is_listed:
        votes.is_listed = True
        past.listed.append(item)
    vote = votes.weight / weight
    if vote > votes.best:
        votes.best, votes.voter = vote, voter
        votes.confidence, votes.value = votes.count / count, votes.money / votes.count
    votes.weight, votes.count, votes.money = 0.0, 0, 0
    return vote


@step
def tally(past: Purchases, basket: PastBasket, weight: float) -> None:
    """Add a basket to the sums of its items."""
    for at in range(basket.start, basket.end):
        line = past.lines[at]
        votes = past.votes[line.item]
        if votes.count == 0:
            past.touched.append(line.item)
        votes.weight += weight
        votes.count += 1
        votes.money += line.value


@step
def cast_votes(past: Purchases, voter: int) -> None:
    """Let an item of the basket vote for every item that has been bought with it."""
    weight, count, at = _CAUTION, 0, past.last_lines[voter] - 1
    while at != NONE:
        basket = past.baskets[past.lines[at].basket]
        at = past.lines[at].earlier
        if basket.place >= past.first:
            own = basket.weight * freshness(past, basket)
            tally(past, basket, own)
            weight += own
            count += 1
    for place in range(len(past.touched)):
        item = past.touched[place]
        past.votes[item].total += count_vote(past, item, voter, weight, count) ** _VOTE_POWER
    past.touched.resize(0)


@step
def add_habits(past: Purchases, customer: int) -> None:
    """Let a customer vote for every item that they have bought."""
    weight, count, number = _HABIT_CAUTION, 0, past.last_baskets[customer] - 1
    while number != NONE:
        basket = past.baskets[number]
        number = basket.earlier
        if basket.place >= past.first:
            tally(past, basket, freshness(past, basket))
            weight += freshness(past, basket)
            count += 1
    for place in range(len(past.touched)):
        item = past.touched[place]
        past.votes[item].habit = count_vote(past, item, NONE, weight, count)
    past.touched.resize(0)


@kernel
def vote(past: Purchases, voters: np.ndarray, customer: int) -> None:
    """Fill in `listed`, with the `votes` and the `scores` of those items."""
    for place in range(len(past.listed)):
        votes = past.votes[past.listed[place]]
        votes.total = votes.best = votes.habit = 0.0
        votes.is_listed = False
    past.listed.resize(0)
    past.votes.pad(len(past.last_lines))
    for voter in voters:
        if voter < len(past.last_lines):
            cast_votes(past, voter)
    if 0 <= customer < len(past.last_baskets):
        add_habits(past, customer)
    past.scores.resize(len(past.listed))
    for place in range(len(past.listed)):
        votes = past.votes[past.listed[place]]
        past.scores[place] = votes.total ** (1 / _VOTE_POWER) + votes.habit


class Offer(NamedTuple):
    """An item to offer with a basket."""

    item: str
    confidence: float
    """The share of the baskets with `because`, or of the customer's own, that held it too."""
    value: float
    """What it earned in such a basket, on average."""
    because: str | None
    """The item of the basket that speaks most for it, or None if the customer's past does."""


class Suggester:
    """Learns baskets from the place `offset` on, and makes offers from any window of them."""

    def __init__(self, offset: int) -> None:
        self._past = Purchases(offset=offset)
        self._customers: dict[str | None, int] = {None: NONE}

    def learn(
        self, lines: Lines, places: np.ndarray, customers: Iterable[str | None] | None
    ) -> None:
        known = self._customers
        codes: np.ndarray | list[int]
        if customers is None:
            codes = np.full(len(places), NONE)
        else:
            codes = [known.setdefault(own, len(known)) for own in customers]
        learn(self._past, Lesson(**lines._asdict(), places=places, customers=codes))

    def knows(self, customer: str | None) -> bool:
        return customer in self._customers

    def offers(
        self, window: Window, voters: list[int], top: int, customer: str | None, barred: list[int]
    ) -> list[Offer]:
        """For the items with these codes, which come in the order of their names."""
        past, names, traits = self._past, window.names, window.traits
        past.first, past.end = window.first, window.end
        vote(past, np.array(voters, np.int64), self._customers.get(customer, NONE))
        codes, scores, left_out = past.listed.view(), past.scores.view(), {*voters, *barred}
        depth = len(codes) if traits else min(top + len(left_out), len(codes))
        best = scores >= (np.partition(scores, -depth)[-depth] if depth else 0)
        pairs = zip(scores[best].tolist(), codes[best].tolist(), strict=True)
        taken = {BARRED, *(traits.get(names[code]) for code in voters)} - {None, ""}
        allowed = [
            (-score, names[code], code)
            for score, code in pairs
            if code not in left_out and traits.get(names[code]) not in taken
        ]
        chosen = [code for _, _, code in nsmallest(top, allowed)]
        figures = past.votes.view()[["confidence", "value", "voter"]][chosen].tolist()
        unit = 10**window.value_scale
        return [
            Offer(names[code], confidence, value / unit, None if voter == NONE else names[voter])
            for code, (confidence, value, voter) in zip(chosen, figures, strict=True)
        ]


def offers_in(
    window: Window, items: Sequence[str], top: int, shopper: Any, excluded: Sequence[str]
) -> list[Offer]:
    """The offers for one basket in a window of finished input."""
    baskets, customer = window.baskets, customer_of(shopper)
    if not items and customer is None:
        raise OptionError("name the basket's items with `items`")
    if customer is not None and baskets.customers is None:
        raise OptionError("`shopper` needs each basket's customer: name that column by `customer`")
    suggester = Suggester(window.first)
    customers = None
    if customer is not None and baskets.customers is not None:
        customers = baskets.customers.to_list()
    lines = Lines(baskets.starts, baskets.items, baskets.values)
    suggester.learn(lines, np.arange(window.first, window.end), customers)
    if not suggester.knows(customer):
        progress.warn(
            f"The customer {quoted(customer)} has no basket here, so only the items count."
        )
    names = sorted({find_item(item, baskets) for item in items})
    barred = [
        id
        for item in excluded
        for id in items_called(item, baskets.names, baskets.labels) or [find_item(item, baskets)]
    ]
    return suggester.offers(window, window.codes_of(names), top, customer, window.codes_of(barred))


class Offers(Listing[Offer]):
    """An `Offer` per row, most likely first."""

    def to_polars(self) -> pl.DataFrame:
        """The fields of `Offer` and, if the items have labels, `label` and `because_label`."""
        kinds = [pl.String, pl.Float64, pl.Float64, pl.String]
        frame = self._frame(dict(zip(Offer._fields, kinds, strict=True)))
        return self._with_labels(frame, label="item", because_label="because")

    def __str__(self) -> str:
        if not self:
            return "Nothing that may be offered has been bought with these items."

        def named(item: str | None) -> str:
            if item is None:
                return "this customer's own baskets"
            return "".join(name_of(item, self._labels))

        shown = self._select(
            "confidence",
            "value",
            offer=pl.Series([named(row.item) for row in self]),
            because_of=pl.Series([named(row.because) for row in self]),
        )
        return f"{text_table(shown)}\n\n{_MEANING}"
