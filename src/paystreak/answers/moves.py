"""A report beside the one before it: which sets rose, fell, came and went."""

from __future__ import annotations

from typing import NamedTuple

from paystreak.answers.blocks import WHOLE, Block, Heads
from paystreak.answers.itemsets import Itemsets
from paystreak.answers.screen import DIM, GREEN, RED, screen_rows
from paystreak.engine.registry import compare

_FARTHEST = 999  # A set that rose from lower down than this is shown as new.
_WIDTH = 5


class Standing(NamedTuple):
    """A window's answer, with the answer before it if there was one."""

    heads: Heads
    itemsets: Itemsets
    before: Itemsets | None

    def lines(self, most: int, width: int, measures: tuple[str, ...]) -> list[str]:
        """The title, the header and the first rows, each with its move. A row may be wrapped."""
        shown = self.itemsets.head(most)
        block = Block.of(shown.measures(*measures) if measures else shown, self.heads, WHOLE)
        _, title, header, *rows = screen_rows(block, width - _WIDTH)
        margin = " " * _WIDTH
        rows = [row.replace("\n", "\n" + margin) for row in rows]
        return [title, margin + header, *map(str.__add__, self._moves(shown), rows)]

    def summary(self) -> str:
        """How many sets there are, and how many came and went."""
        size = len(self.itemsets)
        words = f"{size:,} set{'s' * (size != 1)}"
        if self.before is not None:
            entered, left = map(len, compare(self.before.sets, self.itemsets.sets))
            words += f"; {entered:,} entered and {left:,} left since the report before"
        return DIM.format(words)

    def _moves(self, shown: Itemsets) -> list[str]:
        if self.before is None:
            return [" " * _WIDTH] * len(shown)
        places = {row.items: place for place, row in enumerate(self.before.head(_FARTHEST))}
        return [_move(places.get(row.items), place) for place, row in enumerate(shown)]


def _move(old: int | None, new: int) -> str:
    if old is None:
        return GREEN.format("new".ljust(_WIDTH))
    if old == new:
        return " " * _WIDTH
    colour, arrow = (GREEN, "▲") if new < old else (RED, "▼")
    return colour.format(f"{arrow}{abs(old - new)}".ljust(_WIDTH))
