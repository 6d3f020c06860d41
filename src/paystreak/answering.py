"""From a window to its answer, by the chosen algorithm."""

from __future__ import annotations

from paystreak.algorithms import engine_for
from paystreak.answers.itemsets import Catalog, Itemsets
from paystreak.engine.sets import Sets
from paystreak.errors import LimitError
from paystreak.query import Method, Query
from paystreak.window import Window


class Answerer:
    """Answers one question for window after window of one stream."""

    def __init__(self, query: Query, method: Method) -> None:
        self._query, self._method = query, method
        self.engine = engine_for(query, method)

    def answer(self, window: Window) -> Itemsets:
        self.engine.slide(window)
        return finish(self.engine.answer(), window, self._query, self._method)


def finish(sets: Sets, window: Window, query: Query, method: Method) -> Itemsets:
    """The answer, from what an engine found."""
    itemsets = Itemsets(sets, Catalog.of(window, query), lambda: window)
    if query.top is not None:
        itemsets = itemsets.head(query.top)
    if len(itemsets) > method.max_results:
        raise LimitError(f"--top {query.top} gives more than --max-results {method.max_results}")
    return itemsets
