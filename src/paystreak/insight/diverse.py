"""A diverse list: each row is the set that adds the most on lines that no earlier row covers.

A set covers its items' lines in the baskets that hold it. What it adds is at most its uncovered
gains, and those only shrink, so most sets need no second look.
"""

from __future__ import annotations

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Byte, Int32, Record, Vector
from paystreak.engine.sets import Sets
from paystreak.insight.index import Index, Lists, find_entries, find_holders, index_of, lists_of
from paystreak.money import MAX_UNITS
from paystreak.window import Window

POOL = 100
"""Under `top`, the picks come from this many times `top` of the question's best sets."""

_LOOKS_A_CALL = 1000


class Candidate(Record):
    key: int  # What it adds if `round` is this one, and otherwise no less than that.
    gains: int  # On the lines that were uncovered at the last look.
    round: int  # Of the last look, from 1.


class Draw(Record):
    index: Index
    sets: Lists
    wanted: int
    candidates: Vector[Candidate]  # A power of two of them; the spare ones have key 0.
    winners: Vector[Int32]  # A knockout over the candidates, with its final at 1.
    covered: Vector[Byte]  # By entry of the index.
    looked_at: Vector[Int32]  # In this round.
    picks: Vector[int]
    added: Vector[int]


def pick_diverse(pool: Sets, window: Window, top: int | None) -> tuple[Sets, np.ndarray]:
    """The picks in order, and what each adds. Ties go to the earlier set of the pool."""
    width = 1 << len(pool).bit_length()
    candidates = np.zeros(width, np.dtype(Candidate))
    # With no loss anywhere, a set's gains are its utility.
    has_losses = window.lines.values.min(initial=0) < 0
    candidates["key"][: len(pool)] = MAX_UNITS if has_losses else pool.utilities
    draw = Draw(
        index=index_of(window),
        sets=lists_of(pool),
        wanted=min(top or len(pool), len(pool)),
        candidates=candidates,
        winners=np.tile(np.arange(width, dtype=np.int32), 2),
        covered=np.zeros(len(window.lines.items), np.uint8),
    )
    _seed(draw)
    while not _advance(draw):
        pass
    return pool[draw.picks.take()], draw.added.take()


@kernel
def _seed(draw: Draw) -> None:
    for match in range(len(draw.candidates) - 1, 0, -1):
        play(draw, match)


@kernel
def _advance(draw: Draw) -> bool:
    """Go on picking for a while. Returns whether the list is complete."""
    for _ in range(_LOOKS_A_CALL):
        row = draw.winners[1]
        leader = draw.candidates[row]
        if leader.key <= 0 or len(draw.picks) == draw.wanted:
            return True
        is_exact = leader.round == len(draw.picks) + 1
        added = look(draw, row, is_exact)
        if not is_exact:
            leader.round = len(draw.picks) + 1
            draw.looked_at.append(row)
            set_key(draw, row, added)
            continue
        draw.picks.append(row)
        draw.added.append(added)
        leader.gains = 0
        for place in range(len(draw.looked_at)):  # The pick may have covered their losses.
            other = draw.looked_at[place]
            set_key(draw, other, draw.candidates[other].gains)
        draw.looked_at.resize(0)
    return False


@step
def look(draw: Draw, row: int, cover: bool) -> int:
    """What a set adds. It notes the set's gains and, if asked, covers its lines."""
    index, added, gains = draw.index, 0, 0
    find_holders(index, draw.sets, row)
    for place in range(draw.sets.starts[row], draw.sets.starts[row + 1]):
        find_entries(index, draw.sets.items[place])
        for held in range(len(index.entries)):
            entry = index.entries[held]
            if not draw.covered[entry]:
                added += index.amounts[entry]
                gains += max(index.amounts[entry], 0)
                draw.covered[entry] = cover
    draw.candidates[row].gains = gains
    return added


@step
def set_key(draw: Draw, row: int, key: int) -> None:
    draw.candidates[row].key = key
    match = (len(draw.candidates) + row) >> 1
    while match > 0:
        play(draw, match)
        match >>= 1


@step
def play(draw: Draw, match: int) -> None:
    left, right = draw.winners[2 * match], draw.winners[2 * match + 1]
    draw.winners[match] = left if draw.candidates[left].key >= draw.candidates[right].key else right
