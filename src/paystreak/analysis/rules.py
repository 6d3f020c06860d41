"""Sets as rules: given these, then that."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from paystreak.analysis.measures import sums_of
from paystreak.model.baskets import starts_of
from paystreak.model.checks import fraction
from paystreak.model.errors import OptionError
from paystreak.model.ids import ids_of
from paystreak.model.labels import items_called, only_item
from paystreak.output.answer import Answer
from paystreak.output.frames import Listing
from paystreak.output.table import name_of_set
from paystreak.output.terminal import text_table

_MEANING = """\
Confidence is the share of the baskets with the given items that also have the other. Lift is that
over its share of all baskets, with no allowance for their size. Value is what it earns there, per
basket with the given items. Utility confidence is the share of the given items' money that they
earn beside it. This is co-purchase, not proof of cause."""


class Rule(NamedTuple):
    """Baskets with the `given` items tend to hold those of `then` too."""

    given: tuple[str, ...]
    then: tuple[str, ...]
    count: int  # type: ignore[assignment]
    """The baskets that hold them all."""
    confidence: float
    """The share of the baskets with `given` that hold `then`."""
    lift: float
    """The confidence over the share of all baskets that hold `then`."""
    value: float
    """What `then` earns in the set's baskets, per basket that holds `given`."""
    utility_confidence: float | None
    """What `given` earns in the set's baskets, over all that it earns. None if that is no gain."""


class Rules(Listing[Rule]):
    """A `Rule` per row, set by set in the answer's order, and within a set by confidence."""

    def __init__(
        self,
        answers: Mapping[Any, Answer],
        min_confidence: Any = None,
        given: Any = (),
        then: Any = (),
    ) -> None:
        least = 0 if min_confidence is None else fraction("min_confidence", min_confidence)
        rules = {key: _rules_of(answer, least, given, then) for key, answer in answers.items()}
        labels: dict[str, str] = {}
        for answer in answers.values():
            labels.update(answer.catalog.labels)
        super().__init__(rules, labels)

    def to_polars(self) -> pl.DataFrame:
        """The fields of `Rule` and, if the items have labels, `given_labels` and `then_labels`."""
        texts = pl.List(pl.String)
        kinds = [texts, texts, pl.Int64, *[pl.Float64] * 4]
        frame = self._frame(dict(zip(Rule._fields, kinds, strict=True)))
        return self._with_labels(frame, given_labels="given", then_labels="then")

    def __str__(self) -> str:
        if not self:
            return "No rules."

        def written(rule: Rule) -> str:
            given, then = (name_of_set(side, self._labels) for side in (rule.given, rule.then))
            return f"{given} \N{RIGHTWARDS ARROW} {then}"

        shown = self._select(
            "confidence",
            "lift",
            "value",
            "utility_confidence",
            baskets="count",
            rule=pl.Series(list(map(written, self))),
        )
        return f"{text_table(shown)}\n\n{_MEANING}"


def _rules_of(answer: Answer, least: Any, given: Any, then: Any) -> list[Rule]:
    if (window := answer.window) is None:
        raise OptionError("rules need the sets' window: ask them of a report's itemsets")
    codes = {name: code for code, name in enumerate(window.names)}
    before, after = (
        {only_item(name, items_called(name, codes, window.labels)) for name in ids_of(own)}
        for own in (given, then)
    )
    splits = [
        (place, *split)
        for place, row in enumerate(answer)
        for split in _splits(row.items, before, after)
    ]
    if not splits:
        return []
    # Each split needs the sums of its whole set, of its given items, and of the others.
    parts = [part for _, left, right in splits for part in (left + right, left, right)]
    starts = starts_of(np.array(list(map(len, parts))))
    sums = sums_of(window, starts, np.array([codes[item] for part in parts for item in part]))
    earned, rules = sums.contributions.tolist(), []
    for index, (place, left, right) in enumerate(splits):
        count, count_given, count_then = sums.counts[3 * index : 3 * index + 3].tolist()
        start, end, given_end = starts[3 * index : 3 * index + 3].tolist()
        middle, in_all = start + len(left), sum(earned[end:given_end])
        rule = Rule(
            left,
            right,
            count,
            confidence=count / count_given,
            lift=count * len(window) / (count_given * count_then),
            value=sum(earned[middle:end]) / (count_given * 10**window.scale),
            utility_confidence=sum(earned[start:middle]) / in_all if in_all > 0 else None,
        )
        if count >= least * count_given:
            rules.append((place, -rule.confidence, rule))
    return [rule for *_, rule in sorted(rules)]


def _splits(
    items: tuple[str, ...], given: set[str], then: set[str]
) -> Iterator[tuple[tuple[str, ...], tuple[str, ...]]]:
    """The ways to read a set as a rule. What follows is one item, unless `then` names several."""
    if given | then <= set(items):
        for right in [then] if then else [{item} for item in items]:
            if given.isdisjoint(right) and len(right) < len(items):
                yield tuple(item for item in items if item not in right), tuple(sorted(right))
