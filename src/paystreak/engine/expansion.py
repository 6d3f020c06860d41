"""Expanding a set: from its hits to its children, their exact utilities and their hits."""

from __future__ import annotations

from paystreak.compiled.kernel import step
from paystreak.compiled.records import Int32, Vector
from paystreak.engine.best import gain_of, start_rest, sum_best
from paystreak.engine.limits import NO_LIMIT
from paystreak.engine.merging import FEW, key_of, merge_rows
from paystreak.engine.sorting import sort_by_key
from paystreak.engine.state import ANY, Frame, Search

_NODE_WORK = 20
_FEW_SIBLINGS = 12
_LAST = 2**62 - 2**32


@step
def expand(search: Search, frame: Frame, forced: int) -> None:
    """Fill in the frame just pushed, from the hits at hand.

    Unless `forced` is ANY, it is the rank of an item that every wanted extension holds. That item
    is then the only child to visit.
    """
    store, at_root = search.store, len(search.frames) == 1
    items, values = (store.items, store.values) if at_root else (search.items, search.values)
    as_is = forced == ANY and has_few_siblings(search)
    kept = 0 if as_is else sift_items(search, tally_items(search, items, values))
    if as_is:
        for sibling in range(search.visited + 1, frame.child_mark):
            push_child(search, search.children[sibling].rank)
        search.work += _NODE_WORK + search.end_hit - search.first_hit
    else:
        adopt_children(search, kept, forced)
    frame.first = frame.next = frame.child_mark
    frame.end = len(search.children)
    if forced != ANY and frame.end > frame.first:
        frame.end = frame.first + (search.children[frame.first].rank == forced)
    if frame.end > frame.first:
        merge_rows(search, items, values, as_is)
        if len(search.rows) == 1 and forced == ANY and not search.covering:
            go_lone(search, frame)
        else:
            measure_children(search, frame)
    for place in range(kept):
        tally = search.tallies[search.kept[place]]
        tally.key = tally.child = 0


@step
def has_few_siblings(search: Search) -> bool:
    """Whether so few items can follow that tallying and ordering them would not pay."""
    depth, end = len(search.frames), len(search.children)
    if depth == 1 or end - search.frames[depth - 2].child_mark > FEW:
        return False  # Its hits have no keys.
    return end - search.visited - 1 <= _FEW_SIBLINGS


@step
def tally_items(search: Search, items: Vector[Int32], values: Vector[int]) -> int:
    """Bound, for each later item, every extension that holds it. Lists them in `kept`.

    Such an extension is only in hits that hold the item, and earns at most the hit's bound in
    each. If the item is not among the values that make up that bound, it has to displace the
    weakest of them, which costs the difference. A hit counts 0 at least: the extension may miss it.
    """
    room = search.limits.max_size - len(search.frames)
    tallies, listed, work = search.tallies, 0, 0
    tallies.pad(len(search.children))
    siblings = len(search.children) - search.visited - 1
    noting = len(search.frames) == 1 or siblings > FEW
    if not noting:  # It is quicker to list a few items than to note which of them occur.
        listed = siblings
        for place in range(siblings):
            search.kept[place] = search.visited + 1 + place
    for index in range(search.first_hit, search.end_hit):
        hit = search.hits[index]
        bound, count, start, end = hit.bound, hit.count, hit.start, hit.end
        work += end - start
        weakest = 0
        if room == 1:
            weakest = bound - hit.prefix
        elif end - start > room:
            sum_best(search.best, values, start, end, room)
            weakest = search.best[room - 1]
        all_count = weakest == 0 and not search.store.has_losses
        for line in range(start, end):
            tally = tallies[items[line]]
            if noting:
                search.kept[listed] = items[line]
                listed += tally.count == 0
            tally.count += count
            tally.bound += bound if all_count else max(bound - max(weakest - values[line], 0), 0)
    search.work += work + _NODE_WORK
    return listed


@step
def sift_items(search: Search, listed: int) -> int:
    """Leave the promising items in `kept`, and clear the tallies. Returns how many are left.

    This is `is_promising`, with no branch to mispredict.
    """
    threshold, min_count, kept = search.threshold, search.limits.min_count, 0
    hidden, most_short = search.hidden, search.most_short
    for place in range(listed):
        item = search.kept[place]
        bound, count = search.tallies[item].bound, search.tallies[item].count
        search.tallies[item].bound = search.tallies[item].count = 0
        is_poor, is_short = bound < threshold, count < min_count
        hidden = max(hidden, bound * is_poor)
        most_short = max(most_short, count if is_short > is_poor else most_short)
        search.kept[kept], search.keys[kept] = item, bound + count
        kept += not (is_poor | is_short)
    search.hidden, search.most_short = hidden, most_short
    return kept


@step
def is_promising(search: Search, bound: int, count: int) -> bool:
    """Whether sets within this bound and count may be answers. If not, note what is passed over."""
    if bound < search.threshold:
        search.hidden = max(search.hidden, bound)
        return False
    if count < search.limits.min_count:
        search.most_short = max(search.most_short, count)
        return False
    return True


@step
def rank_of(search: Search, item: int) -> int:
    return item if len(search.frames) == 1 else search.children[item].rank


@step
def adopt_children(search: Search, kept: int, forced: int) -> None:
    """Make a child for each promising item: the weakest first, and those that never gain last.

    A child's extensions hold only later children, so the weak ones are soon out of every bound.
    Of equal bounds the rarer goes first: a sale and its return merge once nothing sets them apart.
    """
    if forced != ANY or search.store.has_losses:
        for place in range(kept):
            rank = rank_of(search, search.kept[place])
            key = search.keys[place] + _LAST * (rank >= search.store.first_loser)
            search.keys[place] = -1 if rank == forced else key
    sort_by_key(search.keys, search.kept, 0, kept)
    for place in range(kept):
        item = search.kept[place]
        tally, rank = search.tallies[item], rank_of(search, item)
        tally.child, tally.key = len(search.children), key_of(place, kept)
        push_child(search, rank)


@step
def push_child(search: Search, rank: int) -> None:
    child = search.children.push()
    child.utility = child.bound = child.count = child.end_hit = 0
    child.rank = rank


@step
def lines_needed(search: Search, size: int) -> int:
    """How many later lines a hit of a set of this size needs, to hold a larger answer."""
    limits = search.limits
    return max(limits.min_size - size, 1) if size < limits.max_size else NO_LIMIT


@step
def measure_children(search: Search, frame: Frame) -> None:
    """Find each child's utility, count, bound and hits, in one pass back along each row.

    In a row, a strict extension earns at most the child's utility there and the best of the later
    values, whatever their signs. A row counts 0 at least, since the extension may miss it.
    """
    size = len(search.frames) + 1
    room, needed = search.limits.max_size - size, lines_needed(search, size)
    hits = len(search.hits)
    for index in range(frame.first, len(search.children)):
        child = search.children[index]
        child.first_hit, child.end_hit, hits = hits, hits, hits + child.end_hit
    search.hits.resize(hits)
    for index in range(len(search.rows)):
        row = search.rows[index]
        prefix, count, key, start, end = row.prefix, row.count, row.key, row.start, row.end
        rest, cramped = 0, start_rest(search.best, room, end - start)
        for line in range(end - 1, start - 1, -1):
            child, value = search.children[search.items[line]], search.values[line]
            utility, extends = prefix + value, line < end - needed
            child.utility += utility
            child.count += count
            child.bound += max(utility + rest, 0) if extends else 0
            hit = search.hits[child.end_hit]
            child.end_hit += extends
            hit.prefix, hit.bound = utility, utility + rest
            hit.start, hit.end, hit.count = line + 1, end, count
            hit.key = key >> (search.items[line] - frame.first + 1 & 63)
            rest += gain_of(search.best, cramped, value)
    search.work += len(search.items) - frame.line_mark


@step
def go_lone(search: Search, frame: Frame) -> None:
    """Sort the one row by descending value, and append the running sums of its gains."""
    row, values = search.rows[0], search.values
    for line in range(row.start, row.end):
        search.items[line] = search.children[search.items[line]].rank
        values[line] = -values[line]
    sort_by_key(values, search.items, row.start, row.end)
    gains = 0
    for line in range(row.start, row.end):
        values[line] = -values[line]
        gains += max(values[line], 0)
        values.append(gains)
    search.items.resize(len(values))
    frame.lone, frame.utility, frame.count = True, row.prefix, row.count
    frame.first, frame.next, frame.end = row.start, row.start, row.end
