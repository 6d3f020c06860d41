"""Upkeep: one question's answer kept exact as a window slides, from Python's side."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from paystreak.baskets import starts_of
from paystreak.engine.filing import Filing, source_of
from paystreak.engine.fresh import SLICE, new_search
from paystreak.engine.limits import NO_LIMIT, limits_of
from paystreak.engine.registry import Registry
from paystreak.engine.sets import Sets
from paystreak.engine.store import Clerk, Store
from paystreak.engine.upkeep import settling
from paystreak.engine.upkeep.board import Board, Chronicle, Journal, Names, Spelling, write_answer
from paystreak.engine.upkeep.forest import Forest
from paystreak.engine.upkeep.settling import IDLE, Keeper, Roll, Step
from paystreak.engine.upkeep.sliding import FIRST_MARGIN, Slider
from paystreak.query import Method, Query
from paystreak.window import Window

STEP = np.dtype(Step)
MOST_TWIGS = 1 << 21
MOST_JOURNAL = 1 << 19
SPARE_RANKS = 1024


def can_keep_up(query: Query, method: Method) -> bool:
    """Upkeep knows a set by its utility and count. Some questions need more than that."""
    by_baskets = query.closed or query.min_customers or query.max_presence
    return method.algorithm == "auto" and not (by_baskets or query.maximal or query.diverse)


class Upkeep:
    """A forest planted on an unweighted window. It can follow while `window.stream` grows.

    `goal` is about what a set needs to be in the answer, and `margins` are an earlier forest's.
    """

    def __init__(
        self, window: Window, query: Query, method: Method, goal: int, margins: np.ndarray
    ) -> None:
        limits = limits_of(query, window)
        filing = Filing(window, query, limits, method.thread_count)
        self.stream = window.stream
        self.journal = Journal()
        self._search = new_search(Store(first_loser=NO_LIMIT), limits, {})
        self._search.leaders.top = 0
        self._board = Board(
            registry=Registry(),
            names=Names(),
            journal=self.journal,
            top=limits.top,
            calm=limits.threshold,
        )
        self._forest = Forest(
            search=self._search,
            board=self._board,
            alarm=max(goal, limits.threshold),
            max_count=limits.max_count,
        )
        slider = Slider(
            forest=self._forest,
            clerk=Clerk(source=source_of(window.stream, filing.included), limits=limits),
            offset=window.offset,
            planted_at=window.first,
            first=window.first,
            end=window.first,
        )
        self.keeper = Keeper(
            slider=slider,
            moving=bool(query.top or query.min_share),
            repairing=IDLE,
            most_results=min(method.max_results, MOST_TWIGS),
            most_twigs=MOST_TWIGS,
            most_journal=MOST_JOURNAL,
        )
        settling.plant(slider, _roll(filing, margins))
        self._text = np.zeros(0, np.uint8)
        self._spellings = np.zeros(0, np.dtype(Spelling))
        self._spelt = 0
        self.spell(range(len(window.names)), window.names)

    @property
    def work(self) -> int:
        return self._search.work

    def spell(self, codes: Sequence[int], names: Sequence[str]) -> None:
        """Tell the board the names of new items, which break ties under `top`."""
        if not self._board.top or not codes:
            return
        spelt = [names[code].encode(errors="surrogatepass") for code in codes]
        edges = starts_of(np.fromiter(map(len, spelt), np.int64, len(spelt))) + self._spelt
        self._board.names.text = self._text = _at_least(self._text, edges[-1])
        self._board.names.spellings = self._spellings = _at_least(self._spellings, len(names))
        self._text[edges[0] : edges[-1]] = np.frombuffer(b"".join(spelt), np.uint8)
        self._spellings["start"][codes], self._spellings["end"][codes] = edges[:-1], edges[1:]
        self._spelt = int(edges[-1])

    def proceed(self) -> int:
        """Go on with `keeper.steps` for some milliseconds. Returns a status of `settling`."""
        return settling.follow(self.keeper, SLICE)

    def take_journal(self) -> Chronicle:
        return Chronicle(*(getattr(self.journal, name).take() for name in Chronicle._fields))

    def take_changes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The journal's nodes, and the rows that entered and left."""
        journal = self.journal
        return journal.nodes.take(), journal.entered.take(), journal.left.take()

    def answer(self, *, shown: bool = False) -> Sets:
        """The answer as it is now, or as it was last reported. The journal must be empty."""
        write_answer(self._board, shown)
        return Sets.of_tree(self.journal.nodes.take())

    def margins(self) -> np.ndarray:
        """By code, what each class has learnt."""
        ranks = self._search.store.rank_of.view()
        margins = np.full(len(ranks), FIRST_MARGIN)
        margins[ranks >= 0] = self._forest.classes.view()["margin"][ranks[ranks >= 0]]
        return margins


def _roll(filing: Filing, margins: np.ndarray) -> Roll:
    ranked = filing.ranked(threshold=0, min_count=1)
    unknown = max(len(filing.counts) - len(margins), 0)
    return Roll(
        ranked=ranked,
        counts=filing.counts,
        margins=np.concatenate([margins, np.full(unknown, FIRST_MARGIN)]),
        excluded=filing.excluded,
        spare_ranks=len(ranked) + SPARE_RANKS,
    )


def _at_least(array: np.ndarray, size: int) -> np.ndarray:
    return array if size <= len(array) else np.concatenate([array, np.zeros(size, array.dtype)])
