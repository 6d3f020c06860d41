"""Tables that have a whole basket on each row, and their unfolding into order lines.

A layout that is not given is told from the first rows. Where they leave it open, the table is taken
for order lines or the user is asked.
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import polars as pl

from paystreak.model.errors import InputError, OptionError, asking, option, quoted
from paystreak.orders.options import COLUMN_OPTIONS, Layout, ReadOptions
from paystreak.orders.tables.base import MISFITS, SAMPLE, Table
from paystreak.orders.tables.cells import as_text
from paystreak.orders.tables.columns import ROW, Header, Part, header_score
from paystreak.orders.tables.exports import export_of
from paystreak.orders.tables.names import PLURAL_ITEMS, is_usual, stem

_ITEM, _QUANTITY = "item", "quantity"
_NUMBERED = re.compile(
    r"(item|product|prod|article|artikel|produ[a-z]{1,3}|barang|col|column|unnamed|v|x|)(\d{1,4})"
)
_INDEX = re.compile(r"id|no|index|row|rowid|unnamed0|column1|x")
_YES = ["1", "1.0", "true", "t", "yes", "y", "x"]
_NO = ["0", "0.0", "false", "f", "no", "n", "?", "-", "na", "nan"]
_NUMBER = r"^\d+([.,]\d+)?$"
_BRACKETS = r"^(\[.*\]|\{.*\}|\(.*,.*\))$"
_OF_A_BASKET = "basket", "date", "clock", "customer", "outlet", "total", "currency", "cancelled"


def unfolded(table: Table, options: ReadOptions) -> Table:
    """The table as order lines, whatever its layout."""
    header, layout = table.header, options.layout
    if header.layout or layout == "lines" or (layout is None and export_of(header.names)):
        return table
    may_be_wide = layout != "list" if layout else not _has_order_lines(header, options)
    if may_be_wide and (lines := _cells_of_a_wide_table(table, options)):
        return lines
    if layout == "list" or (layout is None and _as_list(table, options)):
        return _from_lists(table, options)
    if layout is not None:
        raise OptionError(
            f"{header.source} does not have the {option('layout', layout)}. {header.listing()}"
        )
    return table


def _has_order_lines(header: Header, options: ReadOptions) -> bool:
    """A count of the items may stand beside Item1, Item2 and so on, under a name like "Item(s)"."""
    numbered = _numbered(header.names)
    is_wide = len(numbered) > 1 and is_usual(numbered[0].rstrip("01"), "item")
    return bool(options.item or (header.usual("item") and not is_wide))


def _numbered(names: Sequence[str]) -> list[str]:
    """The longest series of names such as Item1, Item2 and so on, which starts from 0 or 1."""
    series: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for name in names:
        if match := _NUMBERED.fullmatch(stem(name)):
            series[match[1]].append((int(match[2]), name))
    longest = max(series.values(), key=len, default=[])
    starts = {number - place for place, (number, _) in enumerate(longest)}
    found = [name for _, name in longest]
    is_unbroken = found and found == list(names[names.index(found[0]) :][: len(found)])
    return found if is_unbroken and starts in ({0}, {1}) else []


def bare_baskets(table: Table, options: ReadOptions) -> Iterator[Sequence[str | None]] | None:
    """The rows of a file that has a basket on each and no header, or None if it is not one."""
    if table.grid is None or options.layout not in (None, "baskets"):
        return None
    if header_score(table.header.names, frozenset()) > 1 or options.given() & set(COLUMN_OPTIONS):
        return None
    rows = [[(cell or "").strip() for cell in row] for row in islice(table.grid(), SAMPLE)]
    skipped = next((at for at, row in enumerate(rows) if any(row)), 0)
    first, *rest = (_unpadded(row) for row in rows if any(row))
    if _numbers_its_columns(first, rest):
        return None
    if len(first) == 1 and stem(first[0]) in PLURAL_ITEMS | {"basket", "transactions"}:
        is_ragged = max(map(len, rest), default=0) > 1
        return islice(table.grid(), skipped + 1, None) if is_ragged else None
    return table.grid() if options.layout or _are_baskets(first, rest) else None


def start_with_ids(baskets: Sequence[Sequence[str | None]]) -> bool:
    """Whether the rows start with T1, T2, T3 or the like, which is nowhere else in them."""
    rows = [row for row in baskets[:SAMPLE] if row and row[0]]
    ids = [re.fullmatch(r"(\D*)(\d{1,18})", str(row[0]).strip()) for row in rows]
    if len(rows) < 2 or len({id and id[1] for id in ids}) > 1 or ids[0] is None:
        return False
    alike = re.compile(rf"\s*{re.escape(ids[0][1])}\d+\s*")
    is_item = any(alike.fullmatch(cell or "") for row in rows for cell in row[1:])
    return not is_item and len({row[0] for row in rows}) == len(rows)


def _unpadded(row: list[str]) -> list[str]:
    return row[: max(at for at, cell in enumerate(row) if cell) + 1]


def _numbers_its_columns(first: list[str], rest: list[list[str]]) -> bool:
    numbered = _numbered(first)
    is_like_the_rest = any(not set(numbered).isdisjoint(row[1:]) for row in rest)
    are_numbers = all(cell.isdigit() for row in (first, *rest) for cell in row)
    return len(numbered) >= max(2, len(first) // 2) and not (are_numbers or is_like_the_rest)


def _are_baskets(first: list[str], rest: list[list[str]]) -> bool:
    """Baskets differ in length or hold an item at different places, and all cells are alike."""
    cells = [cell for row in (first, *rest) for cell in row]
    numbers = sum(bool(re.fullmatch(r"\W?[\d.,:/ -]+", cell)) for cell in cells)
    if not all(cells) or not (numbers <= len(cells) // 20 or all(map(str.isdigit, cells))):
        return False
    is_ragged = len({len(row) for row in (first, *rest)}) > 1
    is_data = not set(first).isdisjoint(cell for row in rest for cell in row)
    return is_data and (is_ragged or (not numbers and _items_move([first, *rest])))


def _items_move(baskets: Sequence[Sequence[str]]) -> bool:
    places = defaultdict(set)
    for basket in baskets:
        for place, item in enumerate(basket):
            places[item].add(place)
    return any(len(own) > 1 for own in places.values())


# A column per item, or an item per cell.


def _cells_of_a_wide_table(table: Table, options: ReadOptions) -> Table | None:
    header = table.header
    named = {
        c for role in COLUMN_OPTIONS for n in options.columns(role) for c in header.matching(n)
    }
    free = [name for name in dict.fromkeys(header.names) if name not in named]
    sample = table.peek(free).select(pl.all().str.to_lowercase()) if free else pl.DataFrame()
    if options.layout != "baskets" and (items := _one_hot_columns(sample, options.layout)):
        return _unfolding(table, "one-hot", items, [_ITEM, _QUANTITY], _from_one_hot)
    items = _numbered(free)
    if options.layout == "baskets" and len(items) < 2:
        items = [name for name in free if not _describes_basket(name, free)]
    if options.layout != "one-hot" and len(items) >= 2:
        return _unfolding(table, "baskets", items, [_ITEM], _from_item_cells)
    return None


def _describes_basket(name: str, names: Sequence[str]) -> bool:
    is_index = name == names[0] and _INDEX.fullmatch(stem(name))
    return bool(is_index) or any(is_usual(name, role) for role in _OF_A_BASKET)


def _one_hot_columns(sample: pl.DataFrame, layout: Layout | None) -> list[str]:
    """The columns that hold yes or no, or else quantities of which many are nothing."""
    flags: list[str] = []
    counts: list[str] = []
    others: list[str] = []
    absent = 0
    for cells in sample:
        is_flag = cells.is_in(_YES + _NO)
        is_known = _describes_basket(cells.name, sample.columns)
        # "Date" and "Jam" are goods too, if all that they hold is yes or no.
        if is_flag.all() and not (is_known and cells.n_unique() == len(cells) > 1 and not flags):
            flags.append(cells.name)
        elif not is_known:
            is_count = 2 * (is_flag | cells.str.contains(_NUMBER)).sum() > cells.count()
            (counts if is_count else others).append(cells.name)
        else:
            continue
        absent += cells.null_count() + int(cells.is_in(_NO).sum())
    if counts == sample.columns[:1] and sample[counts[0]].is_unique().all() and len(sample) > 3:
        counts = []  # It numbers the rows.
    items = [name for name in sample.columns if name in flags or name in counts]
    items = [name for name in items if not is_usual(name, "cancelled")]
    is_money = any(
        is_usual(name, role) for name in items for role in ("value", "quantity", "price")
    )
    is_sparse = not counts or 4 * absent >= len(items) * len(sample)
    is_plain = len(items) >= max(2, 4 * len(others)) and is_sparse and not is_money and len(sample)
    return items if layout or is_plain else []


Unfold = Callable[[pl.DataFrame], pl.DataFrame]
"""From the cells that hold the items to a line for each item, with the `ROW` that it is from."""


def _unfolding(
    table: Table, layout: Layout, folded: list[str], made: list[str], unfold: Unfold
) -> Table:
    """The table with its `folded` columns replaced by those `made` by `unfold`, as it is loaded."""
    kept = [name for name in table.header.names if name not in {*folded, *made}]
    parts: dict[str, Part] = dict.fromkeys(kept, "order")

    def lines(frame: pl.DataFrame) -> pl.DataFrame:
        own = unfold(frame[folded])
        # A row that does not fit the table must stay, to be reported.
        misfits = [as_text(frame[name]).is_not_null() for name in MISFITS if name in frame]
        if misfits and (rows := misfits[0].arg_true()).len():
            own = pl.concat([own, rows.to_frame(ROW)], how="diagonal_relaxed").sort(ROW)
        rest = [name for name in frame.columns if name not in folded]
        return own.hstack(frame[rest][own[ROW]]) if rest else own

    def load(names: dict[str, str]) -> pl.DataFrame:
        own = {name: role for name, role in names.items() if name in kept}
        return lines(table.load(own | dict.fromkeys(folded, "item")))

    def head(names: Sequence[str]) -> pl.DataFrame:
        return lines(table.head([*(name for name in names if name in kept), *folded]))[list(names)]

    header = Header([ROW, *kept, *made], table.header.source, parts, layout)
    return replace(table, header=header, load=load, head=head, grid=None)


def _from_item_cells(cells: pl.DataFrame) -> pl.DataFrame:
    lines = (as_text(column).to_frame(_ITEM).with_row_index(ROW).drop_nulls() for column in cells)
    # R and pandas pad with these words.
    lines = (own.filter(~pl.col(_ITEM).is_in(["NA", "NaN", "nan"])) for own in lines)
    return pl.concat(lines).sort(ROW, maintain_order=True)


def _from_one_hot(cells: pl.DataFrame) -> pl.DataFrame:
    def lines(column: pl.Series) -> pl.DataFrame:
        numeric = column.dtype.is_numeric() or column.dtype == pl.Boolean
        rows = (column.cast(pl.Float64) != 0 if numeric else ~column.is_in(["0"])).arg_true()
        counts = as_text(column.gather(rows))
        words = counts.str.to_lowercase()
        counts = counts.set(words.is_in(_YES).fill_null(False), "1")
        own = pl.DataFrame({ROW: rows, _ITEM: column.name, _QUANTITY: counts})
        return own.filter(~words.is_in(_NO))

    filled = [lines(column) for column in cells if column.count()]
    empty = pl.DataFrame(schema={ROW: pl.get_index_type(), _ITEM: str, _QUANTITY: str})
    return pl.concat([empty, *filled]).sort(ROW, maintain_order=True)


# A list of items in one cell.


def _list_column(table: Table, options: ReadOptions) -> str | None:
    header = table.header
    if options.item is not None:
        return next(iter(header.matching(options.item)), None)
    if usual := header.usual("item"):
        return usual[0]
    sample = table.head(list(dict.fromkeys(header.names)))
    found = [cells.name for cells in sample if _mark_of(cells) and not is_usual(cells.name, "date")]
    found = [name for name in found if len(found) == 1 or sample[name].dtype == pl.List]
    is_alone = all(name in found or _describes_basket(name, header.names) for name in header.names)
    if found and (is_alone or options.layout or _mark_of(sample[found[0]]) == "["):
        return found[0]
    return None


def _mark_of(cells: pl.Series) -> str | None:
    """The separator of the lists in a column, or "[" if they are nested or in brackets."""
    if cells.dtype.is_nested():
        return "[" if cells.dtype.base_type() in (pl.List, pl.Array) else None
    if cells.dtype.base_type() not in (pl.String, pl.Categorical, pl.Enum):
        return None
    text = as_text(cells).drop_nulls()
    if len(text) and text.str.contains(_BRACKETS).all():
        return "["
    counts = {mark: text.str.contains(mark, literal=True).sum() for mark in "|;\n,"}
    return next((mark for mark, count in counts.items() if count and 5 * count >= len(text)), None)


def _as_list(table: Table, options: ReadOptions) -> bool:
    """Whether the cells of the items are lists. A name such as "Mug, large" is not one."""
    header = table.header
    if (name := _list_column(table, options)) is None:
        return False
    cells = table.head([name]).to_series()
    if (mark := _mark_of(cells)) is None:
        return False
    if mark == "[":
        return True
    keys = [c for key in options.basket for c in header.matching(key)] or header.usual("basket")
    if keys and table.peek(keys).drop_nulls().is_duplicated().any():
        return False  # An order has several rows, so these are its lines.
    lists = [own for own in _split(cells, mark).to_list() if own]
    if stem(name) in PLURAL_ITEMS or (len(header.names) == 1 and not keys):
        return True
    is_priced = header.usual("price") or options.price
    if not is_priced and (_items_move(lists) or (mark != "," and len(set(map(len, lists))) > 1)):
        return True
    if sum(len(own) > 1 for own in lists) < 3 or not keys:
        return False
    example = next(cell for cell in as_text(cells) if cell and mark in cell)
    doubt = f"{header.source}, column {name!r}: is {quoted(example)} one item, or a list of them?"
    raise asking(doubt, {"layout": "lines"}, {"layout": "list"})


def _from_lists(table: Table, options: ReadOptions) -> Table:
    """Other columns that hold lists of the same lengths, such as of prices, are unfolded too."""
    header = table.header
    if (item := _list_column(table, options)) is None:
        raise OptionError(
            f"{header.source}: which column lists the items? Give `item`. {header.listing()}"
        )
    sample = table.head(list(dict.fromkeys(header.names)))
    marks = {item: _mark_of(sample[item]) or " "}
    sizes = _split(sample[item], marks[item]).list.len()
    for cells in sample.drop(item):
        mark = _mark_of(cells)
        if mark in ("[", marks[item]) and _split(cells, mark).list.len().equals(sizes):
            marks[cells.name] = mark
    is_known = options.item or is_usual(item, "item")
    made = {name: name if name != item or is_known else _ITEM for name in marks}

    def unfold(cells: pl.DataFrame) -> pl.DataFrame:
        lists = pl.DataFrame({made[name]: _split(cells[name], marks[name]) for name in marks})
        lengths = lists.select(pl.all().list.len().fill_null(0))
        uneven = (lengths.max_horizontal() != lengths.min_horizontal()).arg_true()
        if len(uneven):
            raise InputError(
                f"{header.source}, row {uneven[0] + table.first_row:,}: the lists in "
                f"{' and '.join(map(repr, marks))} are not of one length"
            )
        filled = lists.with_row_index(ROW).filter(lengths.max_horizontal() > 0)
        lines = filled.explode(lists.columns)
        return lines.filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))

    return _unfolding(table, "list", list(marks), list(made.values()), unfold)


def _split(cells: pl.Series, mark: str) -> pl.Series:
    """Each cell as a list, in which a blank is null."""
    if cells.dtype.is_nested():
        return cells.arr.to_list() if cells.dtype == pl.Array else cells
    text = as_text(cells)
    if mark == "[":
        lists = pl.Series([cell and _listed(cell) for cell in text], dtype=pl.List(pl.String))
    else:
        lists = text.str.split(mark)
    return lists.list.eval(pl.element().str.strip_chars().replace("", None))


def _listed(cell: str) -> list[str]:
    """The items of a list as Python, JSON or R writes one."""
    if "'" in cell or '"' in cell:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            if isinstance(items := ast.literal_eval(cell), list | tuple | set):
                return sorted(map(str, items)) if isinstance(items, set) else list(map(str, items))
    return cell.strip("[]{}()").split(",")
