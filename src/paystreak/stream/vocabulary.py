"""Codes for the items of an endless stream, which are used again once an item has vanished."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from paystreak.model.baskets import BARRED, Baskets
from paystreak.model.taxonomy import NO_TAXONOMY

_UNKNOWN = -1


class Vocabulary:
    """The codes in use. `names` and `labels` never change under an answer."""

    def __init__(self) -> None:
        self.codes: dict[str, int] = {}
        self.names: list[str] = []
        self.labels: dict[str, str] = {}
        self.traits: dict[str, str] = {}
        self._their_traits: Mapping[str, str] = self.traits
        self.taxonomy = self._their_taxonomy = NO_TAXONOMY
        self.newcomers: list[int] = []
        """The codes given out since the last `keep_only`."""
        self._free: list[int] = []
        self._theirs: Sequence[str] = ()
        self._ours = np.zeros(0, np.int32)

    def code(self, name: str) -> int:
        """An item's code, which is new if it had none."""
        code = self.codes.get(name)
        if code is None:
            if self._free:
                code = self._free.pop()
                self.names[code] = name
            else:
                code = len(self.names)
                self.names.append(name)
            self.codes[name] = code
            self.newcomers.append(code)
        return code

    def recode(self, baskets: Baskets) -> np.ndarray:
        """Our code for each of their lines. Slices of the same baskets look each name up once."""
        if baskets.traits and baskets.traits is not self._their_traits:
            # An item that has once had a line that meets `items_where` stays allowed.
            self._their_traits, known = baskets.traits, self.traits
            self.traits = known | {
                n: own for n, own in baskets.traits.items() if own != BARRED or n not in known
            }
        if baskets.taxonomy is not self._their_taxonomy:
            self._their_taxonomy = baskets.taxonomy
            self.taxonomy = self.taxonomy.updated(baskets.taxonomy)
        if self._theirs is not baskets.names:
            self._theirs, self._ours = baskets.names, np.zeros(0, np.int32)
        if len(self._ours) < len(baskets.names):
            self._ours = np.full(len(baskets.names), _UNKNOWN, np.int32)
        ours = self._ours[baskets.items]
        if ours.min(initial=0) != _UNKNOWN:
            return ours
        unknown = np.sort(baskets.items[ours == _UNKNOWN])
        new = unknown[np.diff(unknown, prepend=_UNKNOWN) != 0]
        names = [baskets.names[code] for code in new.tolist()]
        self._ours[new] = list(map(self.code, names))
        if baskets.labels:
            labelled = (
                name for name in names if name not in self.labels and name in baskets.labels
            )
            self.labels |= {name: baskets.labels[name] for name in labelled}
        return self._ours[baskets.items]

    def keep_only(self, *in_use: np.ndarray) -> None:
        """Forget the items whose codes are in none of the arrays, once they are many."""
        idle = np.ones(len(self.names), bool)
        for codes in (*in_use, np.array(self._free, np.int64)):
            idle[codes] = False
        self.newcomers = []
        if 2 * np.count_nonzero(idle) <= len(self.codes):
            return
        self.names, self.labels = self.names.copy(), self.labels.copy()
        self._ours[np.append(idle, False)[self._ours]] = _UNKNOWN
        for code in np.flatnonzero(idle).tolist():
            del self.codes[self.names[code]]
            self.labels.pop(self.names[code], None)
            self.names[code] = ""
            self._free.append(code)
