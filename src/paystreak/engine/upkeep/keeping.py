"""`Upkeep`: the Python side, which sets a forest up on a window and lends it the stream."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from itertools import count

import numpy as np

from paystreak.compiled.records import dtype_of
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


class Upkeep:
    """One question's answer, kept from one window on for as long as its arrays last.

    `goal` is about what a set needs to be in the answer, and `margins` are an earlier forest's.
    """

    def __init__(
        self, window: Window, query: Query, method: Method, goal: int, margins: np.ndarray
    ) -> None:
        limits = limits_of(query, window)
        indexing = Indexing(window, query, limits, method.thread_count)
        self.lines, self._included = window.stream, indexing.included
        self._amendments: Lines | None = None
        self.search = new_search(Database(first_negative=NO_LIMIT), limits, {})
        self.search.top_k.top = 0  # The ranking applies `top`, and a repair has a fixed floor.
        limits.closed = False  # Likewise, the judge applies this.
        self._journal, self._held = Journal(), HeldBaskets()
        panes = window.panes
        edges = np.zeros(0, np.int64) if panes is None else panes.edges[1:-1] + window.first
        weights = None if panes is None else panes.weights
        self._ranking = Ranking(
            registry=Registry(),
            names=Names(),
            journal=self._journal,
            top=limits.top,
            exact_below=limits.threshold,
        )
        self._forest = Forest(
            search=self.search,
            ranking=self._ranking,
            watch_level=max(goal, limits.threshold),
            max_count=limits.max_count,
            indexer=Indexer(
                transactions=transactions_of(window.stream, indexing.included), limits=limits
            ),
            amender=Indexer(limits=limits),
            offset=window.offset,
            held=self._held,
            weights=np.ones(len(edges) + 1) if weights is None else weights,
            edges=edges.copy(),
            passed=edges.copy(),
            judging=not UNJUDGED_UPKEEP.supports(query),
            judge=_judge_of(window, query, self.search.database, self._held),
            **dict.fromkeys(["started_at", "first", "end"], window.first),
        )
        self.one_step = np.zeros(1, TARGET)
        """The loop's steps, unless it is given others. Filling it in is quicker than lending."""
        self.one_step_edges = edges
        self.loop = SlideLoop(
            forest=self._forest,
            steps=self.one_step,
            edges=edges,
            moving=bool(query.top or query.min_share),
            repairing=IDLE,
            most_results=min(method.max_results, MOST_KEPT_SETS),
            most_sets=MOST_KEPT_SETS,
            most_journal=MOST_JOURNAL,
        )
        start_forest(self._forest, _item_order(indexing, margins))
        self._text, self._text_end = np.zeros(0, np.uint8), 0
        self._spans = np.zeros(0, dtype_of(NameSpan))
        self.learn_names(range(len(window.names)), window.names)
        self._customer_codes: dict[str | None, int] = defaultdict(count().__next__)
        self._customer_codes[None] = NO_CUSTOMER
        self._customers = self._amended_customers = np.zeros(0, np.int32)
        self.customers_known = window.first, 0
        """Up to which basket, and which amendment, it has been told the customers."""

    def learn_names(self, codes: Sequence[int], names: Sequence[str]) -> None:
        """Tell the ranking the names of new items, which break ties under `top`."""
        if not self._ranking.top or not codes:
            return
        encoded = [names[code].encode(errors="surrogatepass") for code in codes]
        edges = starts_of(np.fromiter(map(len, encoded), np.int64, len(encoded))) + self._text_end
        self._ranking.names.text = self._text = _at_least(self._text, edges[-1])
        self._ranking.names.spans = self._spans = _at_least(self._spans, len(names))
        self._text[edges[0] : edges[-1]] = np.frombuffer(b"".join(encoded), np.uint8)
        self._spans["start"][codes], self._spans["end"][codes] = edges[:-1], edges[1:]
        self._text_end = int(edges[-1])

    def learn_customers(
        self, of_baskets: list[str | None], of_amendments: list[str | None]
    ) -> None:
        """Take the customers of the baskets and the amendments that follow those that are known."""
        (end, amended), code = self.customers_known, self._customer_codes.__getitem__
        held = end - self._forest.started_at
        if (room := _at_least(self._customers, held + len(of_baskets))) is not self._customers:
            self._held.customers = self._customers = room
        room[held : held + len(of_baskets)] = list(map(code, of_baskets))
        if of_amendments:
            room = self._amended_customers = _at_least(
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
        return [getattr(self._journal, name).take() for name in ChangeLog._fields[:parts]]

    def accept(self) -> None:
        """Count the changes that the loop last offered as shown."""
        self._ranking.accepted = True

    def answer(self, *, shown: bool = False) -> Sets:
        """The answer as it is now, or as it was last shown."""
        write_answer(self._ranking, shown)
        return Sets.of_tree(self._journal.nodes.take())

    def margins(self) -> np.ndarray:
        """By item code, the margin that its class has learnt."""
        ranks = self.search.database.rank_of.view()
        margins = np.full(len(ranks), FIRST_MARGIN)
        margins[ranks >= 0] = self._forest.classes.view()["margin"][ranks[ranks >= 0]]
        return margins


def _judge_of(window: Window, query: Query, database: Database, held: HeldBaskets) -> Judge:
    most_baskets = len(window.stream.starts)
    share = max(filter(None, [query.min_bond, query.min_all_confidence]), default=None)
    average = Fraction(query.min_average) * 10**window.scale if query.min_average else None
    return Judge(
        database=database,
        held=held,
        limits=limits_of(query, window),
        least_by_size=least_parts(average, MAX_BASKET),
        least_by_commonest=least_parts(share, most_baskets),
        least_by_union=least_parts(query.min_bond, most_baskets),
    )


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


def _at_least(array: np.ndarray, size: int) -> np.ndarray:
    return array if size <= len(array) else np.concatenate([array, np.zeros(size, array.dtype)])
