"""A diverse list: each row is the set that adds the most on lines that no earlier row covers.

A set covers its items' lines in the baskets that hold it. What it adds is at most its uncovered
gains, and those only shrink, so most sets need no second look.
"""

from __future__ import annotations

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Byte, Int32, Record, Vector, dtype_of
from paystreak.engine.index import (
    ItemIndex,
    SetLists,
    find_entries,
    find_holders,
    index_of,
    lists_of,
)
from paystreak.engine.sets import Sets
from paystreak.model.money import MAX_UNITS
from paystreak.model.window import Window

POOL = 100
"""Under `top`, the picks come from this many times `top` of the question's best sets."""

_LOOKS_A_CALL = 1000
_LISTED_A_LINE = 8  # `open_lines` keeps at most this many entries per line of the window.


class Contestant(Record):
    """A set that may still be picked."""

    key: int  # What it adds if `round` is this one, and otherwise no less than that.
    gains: int  # On the lines that were uncovered at the last look.
    round: int  # Of the last look, from 1.
    is_listed: bool  # Whether those lines are open_lines[first:end].
    first: int
    end: int


class Picking(Record):
    """The state of a lazy greedy selection (Minoux, 1978), with a tournament tree for its queue."""

    index: ItemIndex
    sets: SetLists
    wanted: int
    candidates: Vector[Contestant]  # A power of two of them; the spare ones have key 0.
    winners: Vector[Int32]  # A knockout over the candidates, with its final at 1.
    covered: Vector[Byte]  # By entry of the index.
    open_lines: Vector[Int32]
    most_listed: int
    looked_at: Vector[Int32]  # In this round.
    picks: Vector[int]
    added: Vector[int]


def pick_diverse(pool: Sets, window: Window, top: int | None) -> tuple[Sets, np.ndarray]:
    """The picks in order, and what each adds. Ties go to the earlier set of the pool."""
    width = 1 << len(pool).bit_length()
    candidates = np.zeros(width, dtype_of(Contestant))
    # With no loss anywhere, a set's gains are its utility.
    has_losses = window.lines.values.min(initial=0) < 0
    candidates["key"][: len(pool)] = MAX_UNITS if has_losses else pool.utilities
    picking = Picking(
        index=index_of(window),
        sets=lists_of(pool),
        wanted=min(top or len(pool), len(pool)),
        candidates=candidates,
        most_listed=_LISTED_A_LINE * len(window.lines.items),
        winners=np.tile(np.arange(width, dtype=np.int32), 2),
        covered=np.zeros(len(window.lines.items), np.uint8),
    )
    _seed(picking)
    while not _advance(picking):
        pass
    return pool[picking.picks.take()], picking.added.take()


@kernel
def _seed(picking: Picking) -> None:
    for match in range(len(picking.candidates) - 1, 0, -1):
        play(picking, match)


@kernel
def _advance(picking: Picking) -> bool:
    """Go on picking for a while. Returns whether the list is complete."""
    for _ in range(_LOOKS_A_CALL):
        row = picking.winners[1]
        leader = picking.candidates[row]
        if leader.key <= 0 or len(picking.picks) == picking.wanted:
            return True
        is_exact = leader.round == len(picking.picks) + 1
        added = look(picking, row, is_exact)
        if not is_exact:
            leader.round = len(picking.picks) + 1
            picking.looked_at.append(row)
            set_key(picking, row, added)
            continue
        picking.picks.append(row)
        picking.added.append(added)
        leader.gains = 0
        for place in range(len(picking.looked_at)):  # The pick may have covered their losses.
            other = picking.looked_at[place]
            set_key(picking, other, picking.candidates[other].gains)
        picking.looked_at.resize(0)
    return False


@step
def look(picking: Picking, row: int, cover: bool) -> int:
    """What a set adds. It notes the set's gains and, if asked, covers its lines."""
    own, open_lines, added, gains = picking.candidates[row], picking.open_lines, 0, 0
    if not own.is_listed:
        list_lines(picking, row)
    kept = own.first
    for place in range(own.first, own.end):
        entry = open_lines[kept] = open_lines[place]
        is_open = not picking.covered[entry]
        added += picking.index.amounts[entry] * is_open
        gains += max(picking.index.amounts[entry], 0) * is_open
        picking.covered[entry] |= cover
        kept += is_open
    own.end, own.gains = kept, gains
    if len(open_lines) > picking.most_listed:  # This set's lines are the last, and are let go.
        open_lines.resize(own.first)
        own.is_listed = False
    return added


@step
def list_lines(picking: Picking, row: int) -> None:
    """Find a set's lines in the baskets that hold it, for this look and for later ones."""
    index, own = picking.index, picking.candidates[row]
    own.first, own.is_listed = len(picking.open_lines), True
    find_holders(index, picking.sets, row)
    for place in range(picking.sets.starts[row], picking.sets.starts[row + 1]):
        find_entries(index, picking.sets.items[place])
        for held in range(len(index.entries)):
            if not picking.covered[index.entries[held]]:
                picking.open_lines.append(index.entries[held])
    own.end = len(picking.open_lines)


@step
def set_key(picking: Picking, row: int, key: int) -> None:
    picking.candidates[row].key = key
    match = (len(picking.candidates) + row) >> 1
    while match > 0:
        play(picking, match)
        match >>= 1


@step
def play(picking: Picking, match: int) -> None:
    """Decide one match of the tournament."""
    left, right = picking.winners[2 * match], picking.winners[2 * match + 1]
    picking.winners[match] = (
        left if picking.candidates[left].key >= picking.candidates[right].key else right
    )
