"""JSON Lines, CSV and SPMF: what each puts around the items and numbers of a block."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from itertools import chain, repeat
from operator import add
from typing import TYPE_CHECKING

from paystreak.answers.blocks import CHANGES, Block
from paystreak.answers.cells import column_cells, head_cells
from paystreak.answers.escapes import (
    CSV_SEPARATOR,
    csv_item,
    csv_text,
    json_text,
    spmf_text,
)
from paystreak.answers.kernels.printing import CELLS, COUNT, LABELS, LEAD, NAMES, PATH, UTILITY
from paystreak.answers.text import Field, Layout

if TYPE_CHECKING:
    import polars as pl


def jsonl_layout(block: Block) -> Layout:
    """A line per set or, for reports, a line per report with its sets in lists."""
    template = "".join(f'"{name}": %s, ' for name in block.heads)
    heads = _filled(
        "{" + template, [head_cells(c, json_text, '"{}"') for c in block.heads.values()]
    )
    opening = [Field('{"items": [', NAMES)] if block.parts else [Field("", LEAD)]
    cells = _cells(block, lambda name: f", {json_text(name)}: ", json_text, "null", "[", ", ", "]")
    return Layout(
        fields=[
            *opening,
            *([] if block.parts else [Field('"items": [', NAMES)]),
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
    cells = _cells(block, lambda name: ",", csv_text, "", '"', CSV_SEPARATOR, '"')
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

    One answer goes as it was found. Reports go in order, so that a resumed watch writes the same.
    """
    heads = block.by_segment()
    comment = " ".join(f"#{name.upper()}: %s" for name in heads) + "\n"
    comments = _filled(comment, [head_cells(column, spmf_text) for column in heads.values()])
    cells = _cells(block, lambda name: f" #{name.upper()}: ", spmf_text, "?", "", " ", "")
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
    block: Block, before: Callable[[str], str], quote: Callable[[str], str], null: str, *lists: str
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
