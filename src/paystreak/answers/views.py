"""A glance at an answer, for the Python prompt and for notebooks."""

from __future__ import annotations

from html import escape

from paystreak.answers.blocks import Block
from paystreak.answers.itemsets import Itemsets
from paystreak.answers.table import Look, readable, table_text, title_of

_SHOWN = 25


def as_text(itemsets: Itemsets) -> str:
    table = table_text(Block.of(itemsets.head(_SHOWN))) if len(itemsets) else ""
    return f"<Itemsets: {_summary(itemsets)}>\n{table}".rstrip("\n")


def as_html(itemsets: Itemsets, key: str | None = None) -> str:
    """The rows of the plain table, with every name escaped."""
    head = itemsets.head(_SHOWN)
    plain = Block.of(head.having(head.ordered().sets, ordered=True))
    lines = table_text(plain, Look(first_item=" ")).split("\n")[1:-1]
    further = [readable(column).to_list() for column in head.columns.values()]
    titles = ["#", "Items", "Utility", "Baskets", *map(title_of, head.columns)]
    rows = [_row("th", titles)]
    for line, *cells in zip(lines, *further, strict=True):
        place, utility, count, items = line.split(maxsplit=3)
        rows.append(_row("td", [place, items, utility, count, *cells]))
    caption = escape(("" if key is None else f"{key}: ") + _summary(itemsets))
    # The classes keep MathJax from reading the text between two dollar signs as a formula.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{caption}</caption>'
        f"<thead>{rows[0]}</thead><tbody>{''.join(rows[1:])}</tbody></table>"
    )


def _row(tag: str, cells: list[str]) -> str:
    sides = ["right", "left", *["right"] * (len(cells) - 2)]
    texts = (
        f'<{tag} style="text-align: {side}">{escape(cell)}</{tag}>'
        for side, cell in zip(sides, cells, strict=True)
    )
    return f"<tr>{''.join(texts)}</tr>"


def _summary(itemsets: Itemsets) -> str:
    size = len(itemsets)
    return f"{size:,} set{'s' * (size != 1)}" + (f", the first {_SHOWN}" if size > _SHOWN else "")
