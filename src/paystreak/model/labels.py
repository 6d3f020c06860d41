"""Finding the item that a user means, whether they give its id or its label."""

from collections.abc import Container, Mapping
from dataclasses import replace
from difflib import get_close_matches
from functools import partial

from paystreak.model.baskets import Baskets
from paystreak.model.errors import OptionError
from paystreak.model.ids import id_of
from paystreak.model.query import Query


def items_called(name: str, names: Container[str], labels: Mapping[str, str]) -> list[str]:
    """The item that has this id, or else all that have this label."""
    if name in names:
        return [name]
    return sorted(id for id, label in labels.items() if id_of(label) == name)


def nearest_item(name: str, baskets: Baskets) -> str:
    """For a name that no item has, a sentence that offers the likeliest, if there is one."""
    known = {word.casefold(): word for word in (*baskets.names, *baskets.labels.values())}
    nearest = get_close_matches(name.casefold(), known, n=1)
    return f" Did you mean {known[nearest[0]]!r}?" if nearest else ""


def only_item(name: str, ids: list[str]) -> str:
    """The one of `items_called` that is meant. Raises OptionError if there are several."""
    if len(ids) > 1:
        raise OptionError(f"{len(ids):,} items are called {name!r}: give an id, such as {ids[0]!r}")
    return ids[0] if ids else name


def find_item(item: str, baskets: Baskets) -> str:
    """The id of an item that is given by its id or its label. Raises OptionError."""
    if ids := items_called(item, baskets.names, baskets.labels):
        return only_item(item, ids)
    hint = nearest_item(item, baskets).replace(" Did", "; did")
    raise OptionError(f"there is no item {item!r} in the orders{hint}")


def with_ids(query: Query, baskets: Baskets) -> Query:
    """The question with an id for each label in `include`, and with all its ids in `exclude`."""
    if not (query.include or query.exclude) or not baskets.labels:
        return query
    called = partial(items_called, names=set(baskets.names), labels=baskets.labels)
    include = tuple(only_item(name, called(name)) for name in query.include)
    exclude = tuple(id for name in query.exclude for id in called(name) or [name])
    return replace(query, include=include, exclude=exclude)
