"""The answer's order: utility descending, then fewer items, then items ascending."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from paystreak.answers.kernels.sorting import GROUP, UTILITY, Sorting, sort
from paystreak.answers.kernels.spelling import Speller, Spelling, find_codes, spell_all
from paystreak.baskets import starts_of
from paystreak.engine.sets import Sets

_MOVES = 10_000_000  # Between two returns to Python, where Ctrl-C is seen.


class Alphabet:
    """The names that occur in some sets, ascending. A catalogue may hold millions of others."""

    def __init__(self, sets: Sets, names: Sequence[str]) -> None:
        rank_of = np.zeros(len(names), np.int32)
        self.sets = sets
        self.spelling = Spelling(nodes=sets.nodes, rows=sets.rows, rank_of=rank_of)
        find_codes(self.spelling, Speller())
        codes = sorted(self.spelling.codes.view().tolist(), key=names.__getitem__)
        rank_of[codes] = np.arange(len(codes))
        self.names = [names[code] for code in codes]

    def lists(self) -> tuple[np.ndarray, np.ndarray]:
        """Set s holds the names at ranks[starts[s]:starts[s + 1]], which ascend."""
        speller = Speller()
        spell_all(self.spelling, speller)
        return starts_of(self.sets.sizes), speller.lists.take()


def best_first(sets: Sets, names: Sequence[str], groups: np.ndarray | None = None) -> np.ndarray:
    """The indexes of the sets in the answer's order, within ascending `groups` if given."""
    order = np.arange(len(sets))
    if len(sets) > 1:
        alphabet = Alphabet(sets, names)
        sorting = Sorting(
            spelling=alphabet.spelling,
            speller=Speller(),
            bits=len(alphabet.names).bit_length(),
            order=order,
            keys=np.empty_like(order) if groups is None else groups.astype(np.int64),
        )
        while not sort(sorting, UTILITY if groups is None else GROUP, _MOVES):
            pass
    return order
