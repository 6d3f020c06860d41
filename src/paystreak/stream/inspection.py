"""`inspect`: what a published algorithm holds inside, by item name and in exact money."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from paystreak.engine.classic.engines import Levelwise, Mhui
from paystreak.engine.classic.lextree import pairs_of
from paystreak.model.errors import OptionError
from paystreak.model.ids import ids_of
from paystreak.model.money import from_units
from paystreak.stream.miner import Miner
from paystreak.stream.stream import Stream

Twus = dict[tuple[str, ...], Decimal]


def inspect(miner: Miner) -> Inspection:
    """Look inside a miner whose algorithm is mhui-bit, mhui-tid or htwrui.

    >>> miner = Miner(algorithm="mhui-bit", window=3, min_utility=8)
    >>> for basket in [{"tea": 3, "cake": 4}, {"tea": 3}, {"tea": 1, "cake": 2}]:
    ...     miner.add(basket)
    >>> inspect(miner).bit_vector("cake")
    '101'
    >>> inspect(miner).pairs()
    {('cake', 'tea'): Decimal('10')}
    """
    if miner.method.algorithm == "auto":
        raise OptionError("inspect needs a miner with algorithm mhui-bit, mhui-tid or htwrui")
    return Inspection(miner)


class Inspection:
    """Each method tells of the miner's window as it is at the call. TIDs count from 1."""

    def __init__(self, miner: Miner) -> None:
        self._miner = miner

    def __repr__(self) -> str:
        return f"<Inspection of {self._miner.method.algorithm}: {len(self._miner):,} baskets>"

    def bit_vector(self, item: str) -> str:
        """A 1 for each transaction that holds the item and a 0 for the others, oldest first."""
        return (self._holds(item) + ord("0")).astype(np.uint8).tobytes().decode()

    def tid_list(self, item: str) -> list[int]:
        """The transactions that hold the item."""
        return (np.flatnonzero(self._holds(item)) + self._engine().window.first + 1).tolist()

    def transaction_utilities(self) -> dict[int, Decimal]:
        """By TID, the sum of the transaction's positive values, unweighted."""
        engine = self._engine()
        tus, window = engine.window_index.tus[engine.window_index.slots].tolist(), engine.window
        return {
            tid: from_units(tu, window.value_scale) for tid, tu in enumerate(tus, window.first + 1)
        }

    def item_twu(self) -> dict[str, Decimal]:
        """The unweighted TWU of every item in the window."""
        engine = self._engine()
        items, window = engine.window_index.items, engine.window
        codes = np.flatnonzero(items["count"])
        twus = self._named(codes[:, None].tolist(), items["twu"][codes], window.value_scale)
        return {item: twu for (item,), twu in twus.items()}

    def pairs(self) -> Twus:
        """LexTree-2HTU: the pairs that reach the `floor`, with their unweighted TWU."""
        engine = self._with_tree()
        firsts, seconds, twus = pairs_of(engine.window_index.tree)
        return self._named(np.stack([firsts, seconds], 1).tolist(), twus, engine.window.value_scale)

    def floor(self) -> Decimal:
        """The least TWU that the tree keeps: the threshold, or a little less if that moves."""
        engine = self._with_tree()
        return from_units(engine.window_index.tree.floor, engine.window.value_scale)

    def candidates(self) -> dict[int, Twus]:
        """By number of items, the sets that a query verifies, with their weighted TWU."""
        engine = self._engine()
        candidates = engine.query().candidates
        parents, items = (candidates.table[field].tolist() for field in ("parent", "item"))
        sets: list[list[int]] = []
        for parent, item in zip(parents, items, strict=True):
            sets.append([*sets[parent], item] if parent >= 0 else [item])
        twus, scale = candidates.table["twu"], engine.window.scale
        return {
            size: self._named(sets[rows.start : rows.stop], twus[rows.start : rows.stop], scale)
            for size, rows in enumerate(candidates.levels, 1)
        }

    def candidate_counts(self) -> dict[int, int]:
        """How many `candidates` there are of each size, without the cost of naming them."""
        return dict(enumerate(map(len, self._engine().query().candidates.levels), 1))

    def _engine(self) -> Levelwise:
        def engine_of(stream: Stream) -> Any:
            stream.catch_up()
            return stream.slid_engine()

        engine = self._miner._call(engine_of)
        assert isinstance(engine, Levelwise)
        engine.window.lines  # noqa: B018  It refuses a window whose sums overflow.
        return engine

    def _with_tree(self) -> Mhui:
        engine = self._engine()
        if not isinstance(engine, Mhui):
            raise OptionError("htwrui keeps no tree: its pairs are candidates()[2]")
        engine.ensure_tree()
        return engine

    def _holds(self, item: str) -> np.ndarray:
        engine = self._engine()
        return engine.window_index.holdings(engine.window.codes_of(ids_of(item)))

    def _named(self, sets: Sequence[Sequence[int]], twus: np.ndarray, scale: int) -> Twus:
        names = self._engine().window.names
        named = (tuple(sorted(names[item] for item in items)) for items in sets)
        amounts = (from_units(twu, scale) for twu in twus.tolist())
        return dict(sorted(zip(named, amounts, strict=True)))
