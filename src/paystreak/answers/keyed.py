"""An answer for each store, country or other key."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from paystreak.answers.blocks import Block, blocks_of_answers
from paystreak.answers.exports import Exports
from paystreak.answers.itemsets import Itemsets
from paystreak.answers.views import as_html


class Keyed(dict[str, Itemsets], Exports):
    """A dict from key to answer. Its tables and files have a `key` column."""

    def measures(self, *names: str) -> Keyed:
        """The same answers with these measures as further columns."""
        return Keyed({key: itemsets.measures(*names) for key, itemsets in self.items()})

    def blocks(self) -> Iterator[Block]:
        return blocks_of_answers(self.values(), {"key": np.array(list(self), object)}, ())

    def __repr__(self) -> str:
        return "\n\n".join(f"{key!r}: {itemsets!r}" for key, itemsets in self.items()) or "{}"

    def _repr_html_(self) -> str:
        return "".join(as_html(itemsets, key) for key, itemsets in self.items())
