"""Item codes for an endless stream. The code of an item that has vanished is used again."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np


class Vocabulary:
    """`names` and `labels` never change under an answer that was made with them."""

    def __init__(self) -> None:
        self.codes: dict[str, int] = {}
        self.names: list[str] = []
        self.labels: dict[str, str] = {}
        self.newcomers: list[int] = []
        """The codes given out since the last `keep_only`."""
        self._free: list[int] = []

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

    def label(self, names: list[str], labels: Mapping[str, str]) -> None:
        """Take over the labels of those of the items that have none yet."""
        if labels:
            known = self.labels
            known |= {name: labels[name] for name in names if name not in known and name in labels}

    def keep_only(self, *in_use: np.ndarray) -> None:
        """Forget every item whose code is in none of the arrays."""
        idle = np.ones(len(self.names), bool)
        for codes in (*in_use, np.array(self._free, np.int64)):
            idle[codes] = False
        self.newcomers = []
        if not idle.any():
            return
        self.names, self.labels = self.names.copy(), self.labels.copy()
        for code in np.flatnonzero(idle).tolist():
            del self.codes[self.names[code]]
            self.labels.pop(self.names[code], None)
            self.names[code] = ""
            self._free.append(code)
