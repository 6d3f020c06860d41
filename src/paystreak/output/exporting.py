"""What every result with a table can do: go to Polars, pandas, Arrow or a file."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from paystreak.model.extras import needing
from paystreak.output.destination import Format, format_of, output_file

if TYPE_CHECKING:
    import polars as pl


class Exportable:
    """A result that can be had as a table or written to a file."""

    __slots__ = ()

    def to_polars(self) -> pl.DataFrame:
        raise NotImplementedError

    def to_pandas(self, *, exact: bool = False, flat: bool = False) -> Any:
        """The table of `to_polars` for pandas. Money is in floats or, if `exact`, in `Decimal`s.

        With `flat`, each list is one text, such as "cake | tea", as `to_sql` and `to_excel` need.
        """
        from paystreak.output.conversions import flattened, in_floats

        frame = flattened(self.to_polars()) if flat else self.to_polars()
        frame = frame if exact else in_floats(frame)
        with needing("pandas", "a pandas table"):
            table = frame.to_pandas()
        for name, kind in frame.schema.items():
            if kind.is_nested():  # Arrow would leave an array in each cell.
                table[name] = frame[name].to_list()
        return table

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The table of `to_polars`, for DuckDB and whatever else takes Arrow's streams."""
        return self.to_polars().__arrow_c_stream__(requested_schema)

    def write(self, path: str | PathLike[str], format: Format | None = None) -> None:
        """Write a file, whole or not at all. Its ending picks the format, unless that is given."""
        format = self._format_of(Path(path), format)
        with output_file(Path(path)) as stream:
            self.write_to(stream, format)

    def write_to(self, stream: BinaryIO, format: Format) -> None:
        """Write to an open binary stream."""
        raise NotImplementedError

    _format_of = staticmethod(format_of)
