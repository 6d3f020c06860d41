"""Answers and reports, written to a binary stream in any format."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self

import numpy as np

from paystreak.answers.blocks import Block, blocks_of_reports
from paystreak.answers.escapes import visible_lines
from paystreak.answers.exports import Exports
from paystreak.answers.layouts import csv_header, csv_layout, jsonl_layout, spmf_layout
from paystreak.answers.output import Format, lent, refuse_unreadable
from paystreak.answers.reports import Reports
from paystreak.answers.table import table_layout
from paystreak.answers.text import Layout, text_of
from paystreak.errors import OptionError

if TYPE_CHECKING:
    import polars as pl


def writer_for(format: Format, stream: BinaryIO, *, appending: bool = False) -> Writer:
    """With `appending`, it goes on where an earlier writer of the same results stopped."""
    if format == "parquet" and appending:
        raise OptionError("a Parquet file cannot be added to: use --format jsonl or csv")
    refuse_unreadable(format, stream)
    return _WRITERS[format](stream, appending)


class Writer:
    """Use it in a `with`. It leaves the stream open, and flushing to the caller."""

    def __init__(self, stream: BinaryIO, appending: bool) -> None:
        self._stream, self._started = stream, appending
        self._cleanup = ExitStack()
        self.sets = 0
        """How many sets it has written."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, *details: Any) -> None:
        with self._cleanup:
            if kind is None:
                self._finish()

    def write(self, answer: Exports) -> None:
        """Write `Itemsets` or `Keyed`."""
        for block in answer.blocks():
            self.write_block(block)

    def write_reports(
        self, reports: Reports, *, changes: bool = False, measures: tuple[str, ...] = ()
    ) -> None:
        """Write each report's answer with these measures, or only what entered and left."""
        for block in blocks_of_reports(reports, changes=changes, measures=measures):
            self.write_block(block)

    def write_block(self, block: Block) -> None:
        if not self._started:
            self._started = True
            self._begin(block)
        if len(block.starts) > 1:
            self._put(block)
        self.sets += len(block.itemsets)

    def _begin(self, block: Block) -> None:
        """This is the first block, which may have no segments."""

    def _put(self, block: Block) -> None:
        raise NotImplementedError

    def _finish(self) -> None:
        """All has been written."""

    def _print(self, block: Block, layout: Layout) -> None:
        for piece in text_of(block, layout):
            self._stream.write(piece)


class _JsonLines(Writer):
    def _put(self, block: Block) -> None:
        self._print(block, jsonl_layout(block))


class _Spmf(Writer):
    def _put(self, block: Block) -> None:
        self._print(block, spmf_layout(block))


class _Csv(Writer):
    def _begin(self, block: Block) -> None:
        self._stream.write(csv_header(block).encode())

    def _put(self, block: Block) -> None:
        if not self._stream.isatty():
            self._print(block, csv_layout(block))
            return
        for piece in text_of(block, csv_layout(block)):  # CSV itself has no escape for controls.
            self._stream.write(visible_lines(bytes(piece).decode()).encode())


class _Table(Writer):
    def _put(self, block: Block) -> None:
        if self._stream.isatty():
            from paystreak.answers import screen

            if np.diff(block.starts).max() <= screen.MOST_ROWS:
                screen.show(block, self._stream)
                return
        self._print(block, table_layout(block))


class _Parquet(Writer):
    """Polars writes a file in one go, so all but the last rows wait in temporary files."""

    _MOST_BYTES, _MOST_FRAMES, _ROW_GROUP = 1 << 22, 1 << 10, 1 << 15

    def __init__(self, stream: BinaryIO, appending: bool) -> None:
        super().__init__(stream, appending)
        self._frames: list[pl.DataFrame] = []
        self._bytes = 0
        self._parts: list[Path] = []

    def _begin(self, block: Block) -> None:
        if len(block.starts) == 1:  # Its columns count, even if no row ever follows.
            self._put(block)

    def _put(self, block: Block) -> None:
        from paystreak.answers.frames import frames_of

        for frame in frames_of(block):
            if self._bytes > self._MOST_BYTES or len(self._frames) >= self._MOST_FRAMES:
                self._set_aside()
            self._frames.append(frame)
            self._bytes += int(frame.estimated_size())

    def _set_aside(self) -> None:
        from tempfile import TemporaryDirectory

        from paystreak.answers.frames import stacked

        if not self._parts:
            self._folder = Path(self._cleanup.enter_context(TemporaryDirectory()))
        self._parts.append(self._folder / f"{len(self._parts)}.parquet")
        with self._parts[-1].open("wb") as part, lent(part) as sink:
            stacked(self._frames).write_parquet(sink, compression="lz4", statistics=False)
        self._frames, self._bytes = [], 0

    def _finish(self) -> None:
        import polars as pl

        from paystreak.answers.frames import stacked

        parts = [*map(pl.scan_parquet, self._parts), stacked(self._frames).lazy()]
        with lent(self._stream) as sink:
            whole = pl.concat(parts, how="diagonal_relaxed", parallel=False)
            whole.sink_parquet(sink, row_group_size=self._ROW_GROUP)


_WRITERS: dict[Format, type[Writer]] = {
    "table": _Table,
    "csv": _Csv,
    "jsonl": _JsonLines,
    "parquet": _Parquet,
    "spmf": _Spmf,
}
