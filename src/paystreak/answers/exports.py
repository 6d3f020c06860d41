"""The ways out of an answer, which `Itemsets` and `Keyed` share."""

from __future__ import annotations

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from paystreak.answers.output import Format, format_of, output_file

if TYPE_CHECKING:
    import polars as pl

    from paystreak.answers.blocks import Block


class Exports:
    __slots__ = ()

    def blocks(self) -> Iterator[Block]:
        """The answer as writers take it."""
        raise NotImplementedError

    def to_polars(self) -> pl.DataFrame:
        """A row per set: items, labels if there are any, utility, count and further columns."""
        from paystreak.answers.frames import frames_of, stacked

        return stacked([frame for block in self.blocks() for frame in frames_of(block)])

    def to_pandas(self) -> Any:
        """The same table for pandas, with lists of items and `Decimal` utilities."""
        from paystreak.answers.frames import as_pandas

        return as_pandas(self.to_polars())

    def write(self, path: str | PathLike[str], format: Format | None = None) -> None:
        """Write a file, whole or not at all. Its ending picks the format, unless that is given."""
        from paystreak.answers.writers import writer_for

        format = format_of(Path(path), format)
        with output_file(Path(path)) as stream, writer_for(format, stream) as writer:
            writer.write(self)
