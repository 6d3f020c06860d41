"""What the functions give back: an answer, an answer per key, and the reports of a watch."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np

from paystreak.model.baskets import starts_of
from paystreak.model.ids import Ids
from paystreak.model.money import Number
from paystreak.model.times import to_datetime
from paystreak.output.answer import Answer
from paystreak.output.blocks import (
    CHANGES,
    WHOLE,
    Block,
    Heads,
    blocks_of_answers,
    in_group_order,
    some_heads,
)
from paystreak.output.destination import Format, Origin
from paystreak.output.exporting import Exportable
from paystreak.output.table import glance, glance_as_html
from paystreak.output.writers import writer_for

if TYPE_CHECKING:
    import polars as pl

    from paystreak.analysis.rules import Rules


class _SetsExport(Exportable):
    """The tables and files of `Itemsets` and `Keyed`."""

    __slots__ = ()

    origin: Origin

    def blocks(self) -> Iterator[Block]:
        """The answer as writers take it."""
        raise NotImplementedError

    def to_polars(self) -> pl.DataFrame:
        """A row per set: items, labels if there are any, utility, count and further columns."""
        from paystreak.output.frames import frames_of, stacked

        return stacked([frame for block in self.blocks() for frame in frames_of(block)])

    def write_to(self, stream: BinaryIO, format: Format) -> None:
        with writer_for(format, stream, origin=self.origin) as writer:
            writer.write(self.blocks())


class Itemsets(Answer, _SetsExport):
    """An answer: a sequence of `Itemset` rows, best first. It can be sliced, pickled and copied.

    Sets come by utility descending, then fewer items, then items ascending. They are kept in
    arrays, and Python objects are made only for the rows that are read.
    """

    __slots__ = ()

    def measures(self, *names: str) -> Itemsets:
        """The same rows with these measures as further columns. No names at all stand for all.

        The measures are share, support, lift, contributions, largest_share, customers, bond and
        all_confidence.
        """
        from paystreak.analysis.measures import measures_of

        return self.with_columns(**measures_of(self, names))

    def rules(
        self, *, min_confidence: Number | None = None, given: Ids = (), then: Ids = ()
    ) -> Rules:
        """These sets as rules: given the other items of a set, then one of them.

        `given` and `then` keep the rules that have these items on those sides.
        """
        from paystreak.analysis.rules import Rules

        return Rules({None: self}, min_confidence, given, then)

    def plot(self) -> Any:
        """A Plotly chart of the first 20 sets, with what each item contributes."""
        from paystreak.output.plots import contributions_figure

        return contributions_figure(self.head(20).measures("contributions"))

    @property
    def origin(self) -> Origin:
        """What was asked and of which data, as a workbook tells it."""
        return [("Question", str(self.catalog.query).strip("`")), *self.catalog.origin]

    @origin.setter
    def origin(self, origin: Origin) -> None:
        self.catalog = self.catalog._replace(origin=origin)

    def blocks(self) -> Iterator[Block]:
        yield Block.of(self)

    def __repr__(self) -> str:
        return glance(self)

    def _repr_html_(self) -> str:
        return glance_as_html(self)


class Keyed(dict[str, Itemsets], _SetsExport):
    """A dict from each store or other key to its answer. Its tables have a `key` column."""

    def measures(self, *names: str) -> Keyed:
        """The same answers with these measures as further columns."""
        return Keyed({key: itemsets.measures(*names) for key, itemsets in self.items()})

    @property
    def origin(self) -> Origin:
        """That of its answers, which all have the same."""
        return next((itemsets.origin for itemsets in self.values()), ())

    @origin.setter
    def origin(self, origin: Origin) -> None:
        for itemsets in self.values():
            itemsets.origin = origin

    def blocks(self) -> Iterator[Block]:
        return blocks_of_answers(self.values(), {"key": np.array(list(self), object)}, ())

    def __repr__(self) -> str:
        return "\n\n".join(f"{key!r}: {itemsets!r}" for key, itemsets in self.items()) or "{}"

    def _repr_html_(self) -> str:
        return "".join(glance_as_html(itemsets, key) for key, itemsets in self.items())


class Changes(NamedTuple):
    """The sets that entered an answer and those that left it."""

    entered: Itemsets
    left: Itemsets
    """With the utilities and counts that they last had in the answer."""


class Segments:
    """The sets of several reports in one tree, each report's in no particular order.

    Report r has the rows starts[r]:starts[r + 1].
    """

    def __init__(self, itemsets: Itemsets, starts: list[int]) -> None:
        self.itemsets, self.starts = itemsets, starts

    @cached_property
    def _none(self) -> Itemsets:
        """One empty answer for all the reports without changes, which are most."""
        return self.itemsets.having(self.itemsets.sets[:0])

    def of(self, report: int) -> Itemsets:
        first, end = self.starts[report], self.starts[report + 1]
        return self.itemsets.having(self.itemsets.sets[first:end]) if end > first else self._none


class Run:
    """The answers at one or more consecutive steps. Each part is found only when it is read."""

    def __init__(
        self, itemsets: Callable[[int], Itemsets], changes: Callable[[], Sequence[Segments]]
    ) -> None:
        self.itemsets, self._changes = itemsets, changes

    @cached_property
    def changes(self) -> Sequence[Segments]:
        """What entered at each step, and what left."""
        return self._changes()


class ReportBatch(NamedTuple):
    """Consecutive reports, by column, so that a writer can take thousands at once."""

    run: Run
    starts: np.ndarray
    ends: np.ndarray
    timed: bool
    """Whether `starts` and `ends` are microseconds rather than basket numbers."""
    baskets: np.ndarray
    full: np.ndarray
    key: str | None = None

    @property
    def last(self) -> Report:
        return Report(self, len(self.ends) - 1)

    def after(self, count: int) -> ReportBatch:
        """The reports after the first so many."""
        whole = self.run
        run = Run(
            lambda step: whole.itemsets(step + count),
            lambda: [Segments(side.itemsets, side.starts[count:]) for side in whole.changes],
        )
        return self._replace(
            run=run,
            starts=self.starts[count:],
            ends=self.ends[count:],
            baskets=self.baskets[count:],
            full=self.full[count:],
        )

    def changed(self) -> np.ndarray:
        """The indexes of the reports in which something entered or left."""
        return np.flatnonzero(sum(np.diff(side.starts) for side in self.run.changes))

    def each(self, *, changes: bool = False) -> Iterator[Report]:
        """Every report, or only those with changes."""
        indexes = self.changed().tolist() if changes else range(len(self.ends))
        return map(Report, repeat(self), indexes)

    def heads(self, which: slice | np.ndarray = slice(None)) -> Heads:
        """The columns that tell some of the reports apart."""
        edge = "datetime64[us]" if self.timed else np.int64
        heads = {} if self.key is None else {"key": np.full(len(self.ends), self.key, object)}
        heads |= {"start": self.starts.astype(edge), "end": self.ends.astype(edge)}
        return some_heads(heads | {"baskets": self.baskets, "full": self.full}, which)

    def blocks(self, *, changes: bool = False, measures: Sequence[str] = ()) -> Iterator[Block]:
        """Each report's answer with these measures, or only what entered and left."""
        if changes:
            return self._blocks_of_changes()
        answers = map(self.run.itemsets, range(len(self.ends)))
        measured = (each.measures(*measures) if measures else each for each in answers)
        return blocks_of_answers(measured, self.heads(), WHOLE)

    def _blocks_of_changes(self) -> Iterator[Block]:
        (entered, left), changed = self.run.changes, self.changed()
        nodes = entered.itemsets.sets.nodes
        if len(changed) and nodes is not left.itemsets.sets.nodes:
            for index in changed.tolist():
                heads = self.heads(slice(index, index + 1))
                yield Block.of(entered.of(index), heads, CHANGES[:1])
                yield Block.of(left.of(index), heads, CHANGES[1:])
            return
        # The two sides share a tree, so one block holds them all, report by report.
        sizes = np.array([np.diff(side.starts)[changed] for side in (entered, left)])
        rows = [own.itemsets.sets.rows[own.starts[0] : own.starts[-1]] for own in (entered, left)]
        groups = np.arange(sizes.size).reshape(-1, 2).T.ravel().repeat(sizes.ravel())
        sets = replace(entered.itemsets.sets, rows=np.concatenate(rows))
        answer = in_group_order(entered.itemsets, sets, groups)
        yield Block(answer, starts_of(sizes.T.ravel()), self.heads(changed), CHANGES)


class Report:
    """One window of a watch. Its parts are made when they are read, so unread ones cost nothing."""

    __slots__ = ("_batch", "_index")

    def __init__(self, batch: ReportBatch, index: int) -> None:
        self._batch, self._index = batch, index

    @property
    def start(self) -> int | datetime:
        """The number of the window's first basket, from 1, or the time at which it starts."""
        return self._edge(self._batch.starts)

    @property
    def end(self) -> int | datetime:
        """The number of its last basket, or the time before which it ends."""
        return self._edge(self._batch.ends)

    @property
    def baskets(self) -> int:
        """How many baskets the window holds."""
        return int(self._batch.baskets[self._index])

    @property
    def full(self) -> bool:
        """False while the window is still filling."""
        return bool(self._batch.full[self._index])

    @property
    def key(self) -> str | None:
        """With `by`, the store, country or other key."""
        return self._batch.key

    @property
    def itemsets(self) -> Itemsets:
        """The window's answer."""
        return self._batch.run.itemsets(self._index)

    @property
    def entered(self) -> Itemsets:
        """The sets that are new since the report before."""
        return self._batch.run.changes[0].of(self._index)

    @property
    def left(self) -> Itemsets:
        """The sets that are gone, with the utilities and counts of the report before."""
        return self._batch.run.changes[1].of(self._index)

    def __repr__(self) -> str:
        return f"<Report {self.start} to {self.end}: {self.baskets:,} baskets>"

    def _edge(self, edges: np.ndarray) -> int | datetime:
        edge = int(edges[self._index])
        return to_datetime(edge) if self._batch.timed else edge
