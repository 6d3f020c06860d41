"""The definitions, by brute force. Nothing here is shared with the product."""

from collections import defaultdict
from fractions import Fraction
from itertools import combinations
from math import sqrt


def occurrences(baskets, longest=None):
    """For every set that occurs, up to the longest size if one is given, its baskets' indexes."""
    where = defaultdict(list)
    for index, basket in enumerate(baskets):
        for size in range(1, (longest or len(basket)) + 1):
            for items in combinations(sorted(basket), size):
                where[items].append(index)
    return where


def exact(number):
    return Fraction(str(number))


def margin(item, rest, baskets, customers=None):
    """What an item earns beside the rest of a set, less what chance gives and twice the error."""
    bands = defaultdict(list)
    for basket in baskets:
        bands[(len(basket) ** 4).bit_length()].append(basket)
    expected = 0
    for band in bands.values():
        held = [basket for basket in band if rest <= basket.keys()]
        own = [basket[item] for basket in band if item in basket]
        if held and own:
            places = sum(len(basket) - len(rest) for basket in held)
            others = sum(len(basket.keys() - rest) for basket in band)
            expected += min(len(held), Fraction(places * len(own), others)) * sum(own) / len(own)
    parts = defaultdict(int)
    for index, basket in enumerate(baskets):
        if item in basket and rest <= basket.keys():
            parts[(customers and customers[index]) or index] += basket[item]
    error = sqrt(sum(part**2 for part in parts.values()))
    return float(sum(parts.values()) - max(expected, 0)) - 2 * error


def surplus(items, baskets, customers=None):
    """To six places, which is as far as a ranking looks."""
    margins = (margin(item, set(items) - {item}, baskets, customers) for item in items)
    return round(len(items) * min(margins), 6)


def ancestors(item, parents):
    return [parents[item], *ancestors(parents[item], parents)] if item in parents else []


def level_of(item, parents):
    heights = [
        ancestors(own, parents).index(item) + 1
        for own in parents
        if item in ancestors(own, parents)
    ]
    return str(max(heights)) if heights else "item"


def with_categories(basket, parents):
    lines = defaultdict(int)
    for item, value in basket.items():
        for member in (item, *ancestors(item, parents)):
            lines[member] += value
    return dict(lines)


def varied(rows, included):
    """Without the rows that share two items with one above, other than two that all must hold."""
    kept = []
    for row in rows:
        shared = (set(row[0]) & set(other[0]) for other in kept)
        if not any(len(both) > 1 and not both <= set(included) for both in shared):
            kept.append(row)
    return kept


def answer(baskets, *, weights=None, panes=None, customers=None, groups=None, **question):
    """The rows (items, utility, count) in order. Weights, panes and customers are per basket.

    `groups` has the items' values for `across`. A `taxonomy` maps each child to its parent.
    """
    ask = question.get
    weights = [exact(weight) for weight in weights or [1] * len(baskets)]
    values = [
        {item: exact(value) * weight for item, value in basket.items()}
        for basket, weight in zip(baskets, weights, strict=True)
    ]
    gross = sum(value for basket in values for value in basket.values() if value > 0)
    parents = ask("taxonomy", {})
    values = [with_categories(basket, parents) for basket in values]
    threshold = exact(ask("min_utility", 0)) + exact(ask("min_share", 0)) * gross
    longest = None if ask("closed") else ask("max_size")  # Any superset counts for `closed`.
    where = occurrences([set(basket) - set(ask("exclude", ())) for basket in values], longest)
    utility = {
        items: sum(values[index][item] for index in own for item in items)
        for items, own in where.items()
    }

    def is_closed(items):
        return not any(
            set(items) < set(other) and own == where[items] and utility[other] >= utility[items]
            for other, own in where.items()
        )

    def is_across(items):
        own = [groups[item] for item in items if groups.get(item)]
        return len(set(own)) == len(own)

    def is_correlated(items, own):
        alone = [{index for index, basket in enumerate(values) if item in basket} for item in items]
        divisors = {
            "min_bond": len(set().union(*alone)),
            "min_all_confidence": max(map(len, alone)),
        }
        return all(len(own) >= exact(ask(name, 0)) * whole for name, whole in divisors.items())

    def is_on_its_levels(items):
        levels = {level_of(item, parents) for item in items if item not in ask("include", ())}
        is_nested = any(set(ancestors(item, parents)) & set(items) for item in items)
        return not is_nested and levels <= set(ask("only_level", levels))

    def is_rare_in_time(own):
        return len({panes[i] for i in own}) < exact(ask("max_presence")) * len(set(panes))

    rows = [
        (items, utility[items], len(own))
        for items, own in where.items()
        if utility[items] > 0
        and utility[items] >= threshold
        and ask("min_size", 1) <= len(items) <= ask("max_size", len(items))
        and len(own) >= ask("min_count", 1)
        and set(ask("include", ())) <= set(items)
        and (not ask("max_support") or len(own) < exact(ask("max_support")) * len(baskets))
        and (not ask("max_presence") or is_rare_in_time(own))
        and (
            not ask("min_customers")
            or len({customers[index] for index in own} - {None}) >= ask("min_customers")
        )
        and utility[items] >= exact(ask("min_average", 0)) * len(items)
        and (not (ask("min_bond") or ask("min_all_confidence")) or is_correlated(items, own))
        and (not parents or is_on_its_levels(items))
        and (
            not ask("min_presence")
            or len({panes[i] for i in own}) >= exact(ask("min_presence")) * len(set(panes))
        )
        and (not ask("closed") or is_closed(items))
        and (not groups or is_across(items))
    ]
    if ask("maximal"):
        rows = [row for row in rows if not any(set(row[0]) < set(other[0]) for other in rows)]
    score = utility
    if ask("rank") == "average":
        score = {items: own / len(items) for items, own, _ in rows}
    if ask("rank") == "surplus":
        # Fewer than five parts never add up to twice their error.
        rows = [row for row in rows if len(row[0]) > 1 and row[2] > 4]
        score = {items: surplus(items, values, customers) for items, _, _ in rows}
        rows = [row for row in rows if score[row[0]] > 0]
    rows.sort(key=lambda row: (-score[row[0]], len(row[0]), row[0]))
    return (varied(rows, ask("include", ())) if ask("varied") else rows)[: ask("top")]


def rows_of(itemsets):
    """An answer of ours in the oracle's terms."""
    return [(row.items, Fraction(row.utility), row.count) for row in itemsets]


def changes(old, new):
    """The rows that entered, and those that left."""
    before, after = {row[0] for row in old}, {row[0] for row in new}
    return [row for row in new if row[0] not in before], [row for row in old if row[0] not in after]


def check_report(report, previous, expected):
    """A report has the expected rows, and the changes that lead to them from the previous ones."""
    rows, found = rows_of(report.itemsets), (rows_of(report.entered), rows_of(report.left))
    assert rows == expected, (rows, expected)
    assert found == changes(previous, expected), (found, previous, expected)
