"""A taxonomy from `child,parent` lines, and baskets that take one on."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from paystreak.model.baskets import BARRED, Baskets
from paystreak.model.errors import InputError, quoted
from paystreak.model.ids import id_of
from paystreak.model.taxonomy import NO_TAXONOMY, Taxonomy
from paystreak.orders.files import load
from paystreak.orders.options import ReadOptions
from paystreak.orders.sources import is_file_like, one_file

MOST_LEVELS = 64


def read_taxonomy(source: Any) -> Taxonomy:
    """From a file, a table of two columns, a mapping from child to parent, or such pairs.

    A category's level is "1" if only items are below it, and otherwise one above its children's.
    """
    if source is None:
        return NO_TAXONOMY
    name, rows = _rows_of(source)
    parents = _parents(name, rows)
    above: dict[str, tuple[str, ...]] = {}
    heights: dict[str, int] = {}
    for parent in dict.fromkeys(parents.values()):
        chain = above[parent] = _chain_from(parent, parents, name)
        for height, category in enumerate(chain, 1):
            heights[category] = max(heights.get(category, 0), height)
    levels = {category: str(height) for category, height in heights.items()}
    return Taxonomy({child: above[parent] for child, parent in parents.items()}, levels)


def _rows_of(source: Any) -> tuple[str, Iterable[Any]]:
    if not is_file_like(source):
        is_pandas, name = hasattr(source, "itertuples"), "the `taxonomy`"
        if is_pandas or hasattr(source, "iter_rows"):
            return name, source.itertuples(index=False) if is_pandas else source.iter_rows()
        if isinstance(source, Iterable):
            return name, source.items() if isinstance(source, Mapping) else source
        raise InputError(f"{name} is neither a file, a table nor a mapping from child to parent")
    file = load(one_file(source, "taxonomy"), ReadOptions())
    if file.kind in ("excel", "parquet", "jsonl"):
        raise InputError(f"{file.name}: a taxonomy is a text file of child,parent lines")
    lines = file.data.decode().splitlines()
    separator = max(",;\t|", key="".join(lines[:100]).count)
    data = ("" if line.startswith(("#", "%", "@")) else line for line in lines)
    return file.name, _split(data, separator, file.name)


def _split(lines: Iterable[str], separator: str, name: str) -> Iterator[list[str]]:
    try:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise InputError(f"{name} cannot be read as child,parent lines: {error}") from None


def _parents(name: str, rows: Iterable[Any]) -> dict[str, str]:
    """A header or a title does no harm, since nothing by those names is ever sold."""
    parents: dict[str, str] = {}
    parent_id = cache(id_of)
    for number, row in enumerate(rows, 1):
        try:
            if isinstance(row, str) or len(row) < 2:
                continue
            if len(row) > 2 and any(map(id_of, row[2:])):
                raise InputError(f"{name}, row {number:,} has more than a child and its parent")
            child, parent = id_of(row[0]), parent_id(row[1])
        except TypeError:  # Such as a parent with a list of its children.
            raise InputError(f"{name}, row {number:,} is not a child and its parent") from None
        if child and parent and parents.setdefault(child, parent) != parent:
            raise InputError(
                f"{name}, row {number:,}: {quoted(child)} has two parents,"
                f" {quoted(parents[child])} and {quoted(parent)}"
            )
    if not parents:
        raise InputError(f"{name} has no child,parent lines")
    return parents


def _chain_from(category: str, parents: Mapping[str, str], name: str) -> tuple[str, ...]:
    chain = [category]
    while (parent := parents.get(chain[-1])) is not None:
        if parent in chain:
            cycle = " under ".join(map(quoted, [*chain[chain.index(parent) :], parent]))
            raise InputError(f"{name} has a cycle: {cycle}")
        if len(chain) == MOST_LEVELS:
            raise InputError(f"{name}: {quoted(category)} has over {MOST_LEVELS} levels above it")
        chain.append(parent)
    return tuple(chain)


def with_taxonomy(baskets: Baskets, taxonomy: Taxonomy) -> Baskets:
    """The baskets with the categories among their names, so that a question can mention them.

    A category is barred from sets if all the items below it are.
    """
    if not taxonomy:
        return baskets
    own, traits, warnings = list(baskets.names), baskets.traits, baskets.warnings
    if taxonomy.above.keys().isdisjoint(own) and own:
        warnings += (f"No item of the orders, such as {quoted(own[0])}, has a category above it.",)
    if BARRED in traits.values():
        allowed = (taxonomy.above.get(id, ()) for id in own if traits.get(id) != BARRED)
        barred = taxonomy.levels.keys() - set().union(*allowed)
        traits = dict.fromkeys(barred, BARRED) | dict(traits)
    names = list(dict.fromkeys([*own, *taxonomy.levels]))
    return replace(baskets, names=names, traits=traits, taxonomy=taxonomy, warnings=warnings)
