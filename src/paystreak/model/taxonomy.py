"""The categories above the items, for sets that mix levels, such as one wine with any cheese."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

ITEM_LEVEL = "item"


@dataclass(frozen=True)
class Taxonomy:
    """A category is in a basket if an item below it is, and is worth the sum of those items.

    The categories of a shop's columns need not form a tree: one type of product may be sold in two
    departments. So each item lists all of its own.
    """

    above: Mapping[str, tuple[str, ...]]
    """By id, the categories that an item or a category belongs to, finest first."""
    levels: Mapping[str, str]
    """By category, the name of its level."""

    def __bool__(self) -> bool:
        return bool(self.above)

    def level_of(self, id: str) -> str:
        return self.levels.get(id, ITEM_LEVEL)

    @cached_property
    def depth(self) -> int:
        """The most categories that an item has."""
        return max(map(len, self.above.values()), default=0)

    @cached_property
    def tree(self) -> dict[str, tuple[str, ...]] | None:
        """`above`, with every category in it too. None if a category lies in several others."""
        tree = dict(self.above)
        for chain in set(self.above.values()):
            for place, category in enumerate(chain, 1):
                if tree.setdefault(category, chain[place:]) != chain[place:]:
                    return None
        return tree

    def updated(self, later: Taxonomy) -> Taxonomy:
        """With what another input says. An item that has moved is in its later categories."""
        if not (self and later) or later is self:
            return self or later
        return Taxonomy({**self.above, **later.above}, {**self.levels, **later.levels})


NO_TAXONOMY = Taxonomy({}, {})
