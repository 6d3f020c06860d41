"""From a window to its answer, by the chosen algorithm."""

from __future__ import annotations

from paystreak.algorithms import engine_for
from paystreak.answers.itemsets import Catalog, Itemsets
from paystreak.engine.sets import NO_SETS, Sets
from paystreak.errors import LimitError
from paystreak.insight.shorter import searches_alone, shorten, wider
from paystreak.query import Method, Query
from paystreak.window import Window


class Answerer:
    """Answers one question for window after window of one stream."""

    def __init__(self, query: Query, method: Method) -> None:
        self._query, self._method = query, method
        self.engine = engine_for(*wider(query, method))

    def answer(self, window: Window) -> Itemsets:
        self.engine.slide(window)
        sets = NO_SETS if searches_alone(self._query, self._method) else self.engine.answer()
        return finish(sets, window, self._query, self._method)


def finish(sets: Sets, window: Window, query: Query, method: Method) -> Itemsets:
    """The answer, from what an engine found for this question or for the `wider` one."""
    itemsets = Itemsets(sets, Catalog.of(window, query), lambda: window)
    if query.maximal or query.diverse:
        itemsets = shorten(itemsets, window, query, method)
    if query.top is not None:
        itemsets = itemsets.head(query.top)
    if len(itemsets) > method.max_results:
        raise LimitError(
            f"the answer has more than {method.max_results:,} sets (--max-results)."
            " Try a smaller --top or a higher threshold."
        )
    return itemsets
