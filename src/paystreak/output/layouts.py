"""JSON Lines, CSV and SPMF: what each puts around the items and numbers of a block."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from itertools import chain, repeat
from operator import add
from typing import TYPE_CHECKING, Any

import numpy as np

from paystreak.output.blocks import CHANGES, Block
from paystreak.output.escapes import CSV_SEPARATOR, csv_item, csv_text, json_text, spmf_text
from paystreak.output.printer import CELLS, COUNT, LABELS, LEAD, NAMES, PATH, UTILITY, Field, Layout

if TYPE_CHECKING:
    import polars as pl


Quote = Callable[[str], str]

CSV_LISTS, JSON_LISTS = ('"', CSV_SEPARATOR, '"'), ("[", ", ", "]")
"""What opens, separates and closes a list in a cell."""


def jsonl_layout(block: Block) -> Layout:
    """A line per set or, for reports, a line per report with its sets in lists."""
    template = "".join(f'"{name}": %s, ' for name in block.heads)
    columns = [head_cells(column, json_text, '"{}"') for column in block.heads.values()]
    heads = _filled("{" + template, columns)
    cells = _cells(block, lambda name: f", {json_text(name)}: ", json_text, "null", JSON_LISTS)
    if block.parts:
        opening = [Field('{"items": [', NAMES)]
    else:
        opening = [Field("", LEAD), Field('"items": [', NAMES)]
    return Layout(
        fields=[
            *opening,
            Field('], "utility": ', UTILITY),
            Field(', "count": ', COUNT),
            *([Field("", CELLS)] if cells else []),
        ],
        end="}" if block.parts else "}\n",
        between=", " if block.parts else "",
        separator=", ",
        name=json_text,
        openings=_json_openings(heads, block.parts) if block.parts else (),
        leads=() if block.parts else heads,
        cells=cells,
    )


def _json_openings(heads: list[str], parts: tuple[str, ...]) -> list[str]:
    """What entered may end one block, and what left then finishes its line in the next."""
    to_left, close = '], "left": [', "]}\n"
    if parts == CHANGES[1:]:
        return [to_left, close]
    firsts = [f'{close}{head}"{parts[0]}": [' for head in heads]
    firsts[0] = firsts[0].removeprefix(close)
    if parts == CHANGES:
        return [*chain.from_iterable(zip(firsts, repeat(to_left))), close]
    return [*firsts, "" if parts == CHANGES[:1] else close]


def csv_header(block: Block) -> str:
    own = ["items", "labels"] if block.has_labels else ["items"]
    names = [*block.by_segment(), *own, "utility", "count", *block.itemsets.columns]
    return ",".join(name if name.isidentifier() else csv_text(name) for name in names) + "\n"


def csv_layout(block: Block) -> Layout:
    """A line per set, which starts with its key and its window."""
    heads, labels = block.by_segment(), block.itemsets.catalog.labels
    cells = _cells(block, lambda name: ",", csv_text, "", CSV_LISTS)
    return Layout(
        fields=[
            Field("", LEAD),
            Field('"', NAMES),
            *([Field('","', LABELS)] if block.has_labels else []),
            Field('",', UTILITY),
            Field(",", COUNT),
            *([Field("", CELLS)] if cells else []),
        ],
        end="\n",
        separator=CSV_SEPARATOR,
        name=csv_item,
        label=(lambda name: csv_item(labels.get(name, name))) if block.has_labels else None,
        leads=_filled("%s," * len(heads), [head_cells(c, csv_text) for c in heads.values()]),
        cells=cells,
    )


def spmf_layout(block: Block) -> Layout:
    """A comment line stands before the sets of each key or window.

    A single answer is written in the order in which the search found it. Reports are sorted, so
    that a resumed watch writes the same text.
    """
    heads = block.by_segment()
    comment = " ".join(f"#{name.upper()}: %s" for name in heads) + "\n"
    comments = _filled(comment, [head_cells(column, spmf_text) for column in heads.values()])
    cells = _cells(block, lambda name: f" #{name.upper()}: ", spmf_text, "?", ("", " ", ""))
    return Layout(
        fields=[
            Field("", NAMES if block.parts else PATH),
            Field(" #UTIL: ", UTILITY),
            *([Field("", CELLS)] if cells else []),
        ],
        end="\n",
        separator=" ",
        name=spmf_text,
        openings=[*comments, ""] if heads else (),
        cells=cells,
    )


def _filled(template: str, columns: list[list[object]]) -> list[str]:
    return [template % row for row in zip(*columns, strict=True)] if columns else [template]


def _cells(
    block: Block, before: Callable[[str], str], quote: Quote, null: str, lists: tuple[str, ...]
) -> Callable[[slice], pl.Series] | None:
    """What gives the text of all the further columns in some rows, if there are any."""
    columns = block.itemsets.columns

    def cells(rows: slice) -> pl.Series:
        texts = (
            before(name) + column_cells(column[rows], quote, null, lists)
            for name, column in columns.items()
        )
        return reduce(add, texts)

    return cells if columns else None


def head_cells(column: np.ndarray, quote: Quote, time: str = "{}") -> list[Any]:
    """A column of a block's heads, as values that print in JSON's spelling."""
    if column.dtype.kind == "M":
        times = np.datetime_as_string(column).tolist()
        return [time.format(each.removesuffix(".000000")) for each in times]
    if column.dtype.kind == "b":
        return np.array(["false", "true"], object)[column.astype(int)].tolist()
    return list(map(quote, column)) if column.dtype.kind == "O" else column.tolist()


def column_cells(column: pl.Series, quote: Quote, null: str, lists: tuple[str, ...]) -> pl.Series:
    """A column as text, with exact digits. `lists` opens, separates and closes a list."""
    import polars as pl

    if lists is CSV_LISTS and column.dtype == pl.List:
        quote = csv_item  # The whole list is in one pair of quotes.

    def text(value: pl.Expr, kind: Any) -> pl.Expr:
        if isinstance(kind, pl.List):
            inner = value.list.eval(text(pl.element(), kind.inner)).list.join(lists[1])
            value = pl.lit(lists[0]) + inner + pl.lit(lists[2])
        elif kind.is_decimal():
            value = value.cast(str).str.replace(r"(\.\d*[1-9])0+$|\.0+$", "${1}")
        elif kind.is_float():
            value = pl.when(value.is_finite()).then(value).cast(str)
        elif kind.is_integer() or kind == pl.Boolean:
            value = value.cast(str)
        else:
            value = value.cast(str).map_elements(quote, pl.String)
        return value.fill_null(null)

    return column.to_frame().select(text(pl.first(), column.dtype).alias(column.name)).to_series()
