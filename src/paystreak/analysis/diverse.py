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


class Contestant(Record):
    """A set that may still be picked."""

    key: int  # What it adds if `round` is this one, and otherwise no less than that.
    gains: int  # On the lines that were uncovered at the last look.
    round: int  # Of the last look, from 1.


class Picking(Record):
    """The state of a lazy greedy selection (Minoux, 1978), with a tournament tree for its queue."""

    index: ItemIndex
    sets: SetLists
    wanted: int
    candidates: Vector[Contestant]  # A power of two of them; the spare ones have key 0.
    winners: Vector[Int32]  # A knockout over the candidates, with its final at 1.
    covered: Vector[Byte]  # By entry of the index.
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
    index, added, gains = picking.index, 0, 0
    find_holders(index, picking.sets, row)
    for place in range(picking.sets.starts[row], picking.sets.starts[row + 1]):
        find_entries(index, picking.sets.items[place])
        for held in range(len(index.entries)):
            entry = index.entries[held]
            if not picking.covered[entry]:
                added += index.amounts[entry]
                gains += max(index.amounts[entry], 0)
                picking.covered[entry] = cover
    picking.candidates[row].gains = gains
    return added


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
