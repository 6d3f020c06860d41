"""`Upkeep`: the Python side, which sets a forest up on a window and lends it the stream."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import count

import numpy as np

from paystreak.compiled.records import at_least, dtype_of
from paystreak.engine.categories import CategoryTree, with_categories
from paystreak.engine.limits import NO_LIMIT, least_parts, limits_of
from paystreak.engine.routes import UNJUDGED_UPKEEP
from paystreak.engine.search.database import Database, Indexer, Indexing, transactions_of
from paystreak.engine.search.fresh import new_search
from paystreak.engine.sets import Registry, Sets
from paystreak.engine.upkeep.forest import Forest
from paystreak.engine.upkeep.judging import HeldBaskets, Judge
from paystreak.engine.upkeep.moves import FIRST_MARGIN
from paystreak.engine.upkeep.ranking import (
    ChangeLog,
    Journal,
    Names,
    NameSpan,
    Ranking,
    write_answer,
)
from paystreak.engine.upkeep.repair import IDLE, TARGET, ItemOrder, SlideLoop, start_forest
from paystreak.model.baskets import MAX_BASKET, NO_CUSTOMER, starts_of
from paystreak.model.query import Method, Query
from paystreak.model.window import Lines, Window

MOST_KEPT_SETS = 1 << 21
MOST_JOURNAL = 1 << 19
SPARE_RANKS = 1024
MOST_HIDDEN_FACTOR = 8


class Upkeep:
    """One question's answer, kept from one window on.

    `goal` is about what a set needs to be in the answer, and `margins` are an earlier forest's.
    """

    def __init__(
        self, window: Window, query: Query, method: Method, goal: int, margins: np.ndarray
    ) -> None:
        self._query, searched = query, searched_question(query)
        self.categories = CategoryTree(window, query) if window.taxonomy else None
        limits = limits_of(searched, window)
        indexing = Indexing(with_categories(window, query), searched, limits, method.thread_count)
        self._included, self._judge = indexing.included, _judge_of(window, query)
        self.search = new_search(Database(first_negative=NO_LIMIT), limits, {})
        # A repair goes down to a floor of its own. The ranking and the judge apply these.
        self.search.top_k.top, limits.least_utility, limits.closed = 0, 0, False
        self._judge.database = self.search.database
        self._ranking = Ranking(
            registry=Registry(),
            names=Names(),
            journal=Journal(),
            top=limits.top,
            by_average=_is_top_by_average(query),
            exact_below=limits.threshold,
        )
        self._forest = self._new_forest(window, max(goal, limits.threshold))
        self.one_step = np.zeros(1, TARGET)
        """The loop's steps, unless it is given others. Filling it in is quicker than lending."""
        self.one_step_edges = self._forest.edges.view().copy()
        order = _item_order(indexing, margins)
        self.loop = SlideLoop(
            forest=self._forest,
            steps=self.one_step,
            edges=self.one_step_edges,
            moving=bool(query.top or query.min_share),
            repairing=IDLE,
            most_results=min(method.max_results, MOST_KEPT_SETS),
            most_sets=MOST_KEPT_SETS,
            most_journal=MOST_JOURNAL,
            spare_moves=SPARE_RANKS,
            last_ranks=order.spare_ranks // 4,
        )
        start_forest(self._forest, order)
        self._text, self._text_end = np.zeros(0, np.uint8), 0
        self._spans = np.zeros(0, dtype_of(NameSpan))
        self.learn_items(range(len(window.names)), window.names)
        self._customer_codes: dict[str | None, int] = defaultdict(count().__next__)
        self._customer_codes[None] = NO_CUSTOMER
        self._customers = self._amended_customers = np.zeros(0, np.int32)
        self.customers_known = window.first, 0
        """Up to which basket, and which amendment, it has been told the customers."""
        self.read_from(window.stream, window.offset)

    def _new_forest(self, window: Window, watch_level: int) -> Forest:
        limits, panes = self.search.limits, window.panes
        least_by_size = self._judge.least_by_size.view()
        edges = np.zeros(0, np.int64) if panes is None else panes.edges[1:-1] + window.first
        weights = None if panes is None else panes.weights
        # A class's own item is always kept, so an answer that hides has at least so many items.
        fewest = min(max(limits.min_size, 2), MOST_HIDDEN_FACTOR)
        forest = Forest(
            search=self.search,
            ranking=self._ranking,
            watch_level=watch_level,
            least_hidden=least_by_size[fewest] if len(least_by_size) else 0,
            hidden_factor=fewest if self._ranking.by_average else 1,
            max_count=limits.max_count,
            indexer=Indexer(limits=limits),
            amender=Indexer(limits=limits),
            held=self._judge.held,
            weights=np.ones(len(edges) + 1) if weights is None else weights,
            edges=edges,
            passed=edges.copy(),
            judging=len(least_by_size) > 0 or not UNJUDGED_UPKEEP.supports(self._query),
            judge=self._judge,
            **dict.fromkeys(["started_at", "first", "end"], window.first),
        )
        if self.categories is not None:
            adder = forest.adder = self.categories.adder
            adder.output.included, forest.has_levels = np.array(self._included), True
            forest.levelled = Indexer(transactions=adder.output, limits=limits)
            self.search.sifting, self.search.kin = True, adder.above
        return forest

    @property
    def reached(self) -> tuple[int, int]:
        """The end of the forest's window, and how many of the amendments it has applied."""
        return self._forest.end, self._forest.amended

    def read_from(self, lines: Lines, offset: int) -> None:
        """Lend the loop the stream from basket `offset` on, with its amendments yet to come."""
        forest, judge, query = self._forest, self._judge, self._query
        forest.indexer.transactions = transactions_of(lines, self._included)
        self.lines, forest.offset, forest.amended = lines, offset, 0
        self._amendments: Lines | None = None
        self.customers_known = self.customers_known[0], 0
        self.one_step["amended"] = 0  # It may be in the middle of that step.
        most_baskets = max(len(lines.starts), forest.end - forest.first)
        share = max(filter(None, [query.min_bond, query.min_all_confidence]), default=None)
        judge.least_by_commonest = least_parts(share, most_baskets)
        judge.least_by_union = least_parts(query.min_bond, most_baskets)

    def codes_in_use(self) -> np.ndarray:
        """The items that have a class, though they may have left the window."""
        return np.flatnonzero(self.search.database.rank_of.view() >= 0)

    def learn_items(self, codes: Sequence[int], names: Sequence[str]) -> None:
        """Take note of new items' categories, and of their names, which break ties under `top`."""
        if self.categories is not None and codes:
            self.categories.learn(codes, names)
        if not self._ranking.top or not codes:
            return
        encoded = [names[code].encode(errors="surrogatepass") for code in codes]
        edges = starts_of(np.fromiter(map(len, encoded), np.int64, len(encoded))) + self._text_end
        self._ranking.names.text = self._text = at_least(self._text, edges[-1])
        self._ranking.names.spans = self._spans = at_least(self._spans, len(names))
        self._text[edges[0] : edges[-1]] = np.frombuffer(b"".join(encoded), np.uint8)
        self._spans["start"][codes], self._spans["end"][codes] = edges[:-1], edges[1:]
        self._text_end = int(edges[-1])

    def learn_customers(
        self, of_baskets: list[str | None], of_amendments: list[str | None]
    ) -> None:
        """Take the customers of the baskets and the amendments that follow those that are known."""
        (end, amended), code = self.customers_known, self._customer_codes.__getitem__
        held = end - self._forest.started_at
        if (room := at_least(self._customers, held + len(of_baskets))) is not self._customers:
            self._judge.held.customers = self._customers = room
        room[held : held + len(of_baskets)] = list(map(code, of_baskets))
        if of_amendments:
            room = self._amended_customers = at_least(
                self._amended_customers, amended + len(of_amendments)
            )
            room[amended : amended + len(of_amendments)] = list(map(code, of_amendments))
            self._forest.amended_customers = room
        self.customers_known = end + len(of_baskets), amended + len(of_amendments)

    def read_amendments_from(self, lines: Lines, places: np.ndarray) -> None:
        """Lend the loop the new versions of baskets. It needs them again when they have moved."""
        if lines is not self._amendments:
            self._amendments, self._forest.amended_places = lines, places
            self._forest.amender.transactions = transactions_of(lines, self._included)

    def take_journal(self, parts: int = len(ChangeLog._fields)) -> list[np.ndarray]:
        """The first fields of a `ChangeLog`, for the steps that the loop has just taken."""
        return [getattr(self._ranking.journal, name).take() for name in ChangeLog._fields[:parts]]

    def accept(self) -> None:
        """Count the changes that the loop last offered as shown."""
        self._ranking.accepted = True

    def answer(self, *, shown: bool = False) -> Sets:
        """The answer as it is now, or as it was last shown."""
        write_answer(self._ranking, shown)
        return Sets.of_tree(self._ranking.journal.nodes.take())

    def margins(self) -> np.ndarray:
        """By item code, the margin that its class has learnt."""
        ranks = self.search.database.rank_of.view()
        margins = np.full(len(ranks), FIRST_MARGIN)
        margins[ranks >= 0] = self._forest.classes.view()["margin"][ranks[ranks >= 0]]
        return margins


def _is_top_by_average(query: Query) -> bool:
    return query.rank == "average" and query.top is not None


def searched_question(query: Query) -> Query:
    """The question as the forest's threshold stands for it.

    A ranking with no `top` only puts the answer in order. With `top`, the threshold is one on the
    score, and any on the utility is left to the judge.
    """
    if _is_top_by_average(query):
        return replace(query, rank="utility", min_utility=None, min_average=None)
    return replace(query, rank="utility")


def _judge_of(window: Window, query: Query) -> Judge:
    limits = limits_of(query, window)
    average = Fraction(query.min_average) * 10**window.scale if query.min_average else None
    least_by_size = least_parts(average, MAX_BASKET)
    if _is_top_by_average(query) and query.has_threshold:
        least_by_size = np.maximum(
            least_parts(average or Fraction(0), MAX_BASKET), limits.least_utility
        )
    return Judge(held=HeldBaskets(), limits=limits, least_by_size=least_by_size)


def _item_order(indexing: Indexing, margins: np.ndarray) -> ItemOrder:
    ranked = indexing.ranked(threshold=0, min_count=1)
    unknown = max(len(indexing.counts) - len(margins), 0)
    return ItemOrder(
        ranked=ranked,
        counts=indexing.counts,
        margins=np.concatenate([margins, np.full(unknown, FIRST_MARGIN)]),
        excluded=indexing.excluded,
        spare_ranks=len(ranked) + SPARE_RANKS,
    )
