"""Answers and reports, written to a binary stream in any format."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self

from paystreak.model.errors import OptionError
from paystreak.output.blocks import Block
from paystreak.output.destination import IN_ONE_GO, Format, Origin, lent, refuse_unreadable
from paystreak.output.escapes import visible_lines
from paystreak.output.layouts import csv_header, csv_layout, jsonl_layout, spmf_layout
from paystreak.output.printer import Layout, text_of
from paystreak.output.table import table_layout

if TYPE_CHECKING:
    import polars as pl


def writer_for(
    format: Format, stream: BinaryIO, *, appending: bool = False, origin: Origin = ()
) -> Writer:
    """With `appending`, the writer goes on where an earlier one of the same results stopped."""
    if format in IN_ONE_GO and appending:
        raise OptionError(f"{IN_ONE_GO[format]} cannot be added to: use `format='jsonl'` or csv")
    refuse_unreadable(format, stream)
    if format == "xlsx":
        return _WorkbookWriter(stream, origin)
    return _WRITERS[format](stream, appending)


class Writer:
    """Writes blocks in one format. Use it in a `with`. It leaves the stream open and unflushed."""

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

    def write(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            if not self._started:
                self._started = True
                self._begin(block)
            if len(block.starts) > 1:
                self._put(block)
            self.sets += len(block.itemsets)

    def _begin(self, block: Block) -> None:
        """Called before the first block is put. That block may have no segments."""

    def _put(self, block: Block) -> None:
        raise NotImplementedError

    def _finish(self) -> None:
        """Called after the last block, unless there was an error."""

    def _print(self, block: Block, layout: Layout) -> None:
        for piece in text_of(block, layout):
            self._stream.write(piece)


class _JsonLinesWriter(Writer):
    def _put(self, block: Block) -> None:
        self._print(block, jsonl_layout(block))


class _SpmfWriter(Writer):
    def _put(self, block: Block) -> None:
        # The format has no place for the list of each set's levels.
        plain = block._replace(itemsets=block.itemsets.without_levels())
        self._print(plain, spmf_layout(plain))


class _CsvWriter(Writer):
    def _begin(self, block: Block) -> None:
        self._stream.write(csv_header(block).encode())

    def _put(self, block: Block) -> None:
        if not self._stream.isatty():
            self._print(block, csv_layout(block))
            return
        for piece in text_of(block, csv_layout(block)):  # CSV itself has no escape for controls.
            self._stream.write(visible_lines(bytes(piece).decode()).encode())


class _TableWriter(Writer):
    _drawn = 0

    def _put(self, block: Block) -> None:
        if self._stream.isatty():
            from paystreak.output import terminal

            self._drawn += len(block.itemsets) + len(block.starts) - 1
            if self._drawn <= terminal.MOST_ROWS + 1:
                self._stream.write("\n".join([*terminal.screen_lines(block), ""]).encode())
                return
        self._print(block, table_layout(block))


class _FrameWriter(Writer):
    """Gathers Polars tables, for a format that is written in one go."""

    def __init__(self, stream: BinaryIO, appending: bool) -> None:
        super().__init__(stream, appending)
        self._frames: list[pl.DataFrame] = []

    def _begin(self, block: Block) -> None:
        if len(block.starts) == 1:  # It has no segments, but the file needs its columns.
            self._put(block)


class _ParquetWriter(_FrameWriter):
    """Polars writes a file in one go, so all but the last rows wait in temporary files."""

    _MOST_BYTES, _MOST_FRAMES, _ROW_GROUP = 1 << 22, 1 << 10, 1 << 15

    def __init__(self, stream: BinaryIO, appending: bool) -> None:
        super().__init__(stream, appending)
        self._bytes = 0
        self._parts: list[Path] = []

    def _put(self, block: Block) -> None:
        from paystreak.output.frames import frames_of

        for frame in frames_of(block):
            if self._bytes > self._MOST_BYTES or len(self._frames) >= self._MOST_FRAMES:
                self._set_aside()
            self._frames.append(frame)
            self._bytes += int(frame.estimated_size())

    def _set_aside(self) -> None:
        from tempfile import TemporaryDirectory

        from paystreak.output.frames import stacked

        if not self._parts:
            self._folder = Path(self._cleanup.enter_context(TemporaryDirectory()))
        self._parts.append(self._folder / f"{len(self._parts)}.parquet")
        with self._parts[-1].open("wb") as part, lent(part) as sink:
            stacked(self._frames).write_parquet(sink, compression="lz4", statistics=False)
        self._frames, self._bytes = [], 0

    def _finish(self) -> None:
        import polars as pl

        from paystreak.output.frames import stacked

        parts = [*map(pl.scan_parquet, self._parts), stacked(self._frames).lazy()]
        with lent(self._stream) as sink:
            whole = pl.concat(parts, how="diagonal_relaxed", parallel=False)
            whole.sink_parquet(sink, row_group_size=self._ROW_GROUP)


class _WorkbookWriter(_FrameWriter):
    """A column's width depends on all of its rows, so they wait until the end."""

    def __init__(self, stream: BinaryIO, origin: Origin) -> None:
        from paystreak.output import workbook

        super().__init__(stream, False)
        self._workbook, self._origin = workbook, origin

    def _put(self, block: Block) -> None:
        from paystreak.output.frames import frames_of

        self._workbook.refuse_too_many(self.sets + len(block.itemsets))
        self._frames += frames_of(block)

    def _finish(self) -> None:
        from paystreak.output.frames import stacked

        self._workbook.write_workbook(stacked(self._frames), self._origin, self._stream)


_WRITERS: dict[Format, type[Writer]] = {
    "table": _TableWriter,
    "csv": _CsvWriter,
    "jsonl": _JsonLinesWriter,
    "parquet": _ParquetWriter,
    "spmf": _SpmfWriter,
}
