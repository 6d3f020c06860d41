"""Expanding a set: from its hits to its children, their exact utilities and their hits."""

from __future__ import annotations

from paystreak.compiled.kernel import step
from paystreak.compiled.machine import scramble
from paystreak.compiled.records import Int32, Vector
from paystreak.engine.best import sum_best, sum_rests
from paystreak.engine.sorting import sort_by_key
from paystreak.engine.state import Frame, Row, Search

_NODE_WORK = 20


@step
def expand(search: Search, frame: Frame, first_hit: int, end_hit: int) -> None:
    """Fill in the frame just pushed, of the set that has these hits."""
    size = len(search.frames)
    store = search.store
    items, values = (store.items, store.values) if size == 1 else (search.items, search.values)
    touched = tally_items(search, items, values, first_hit, end_hit)
    adopt_children(search, touched)
    frame.first, frame.end = frame.child_mark, len(search.children)
    if frame.end > frame.first:
        merge_rows(search, items, values, first_hit, end_hit, frame.first)
    for place in range(touched):
        tally = search.tallies[search.touched[place]]
        tally.bound = tally.count = tally.child = 0
    if frame.end > frame.first:
        if len(search.rows) == 1 and not search.covering and size >= search.limits.included:
            go_lone(search, frame)
        elif measure_children(search, frame):
            deliver_hits(search)
    frame.next = frame.first


@step
def tally_items(
    search: Search, items: Vector[Int32], values: Vector[int], first_hit: int, end_hit: int
) -> int:
    """Bound, for each later item, every extension that holds it. Returns how many there are.

    Such an extension is only in hits that hold the item, and earns at most the hit's bound in
    each. If the item is not among the values that make up that bound, it has to displace the
    weakest of them, which costs the difference. A hit counts 0 at least: the extension may miss it.
    """
    room = search.limits.max_size - len(search.frames)
    tallies, touched = search.tallies, search.touched
    found = work = 0
    for index in range(first_hit, end_hit):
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
            touched[found] = items[line]
            found += tally.count == 0
            tally.count += count
            tally.bound += bound if all_count else max(bound - max(weakest - values[line], 0), 0)
    search.work += work + _NODE_WORK
    return found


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
def adopt_children(search: Search, touched: int) -> None:
    """Make a child for each promising item, in rank order."""
    kept = 0
    for place in range(touched):
        item = search.touched[place]
        if is_promising(search, search.tallies[item].bound, search.tallies[item].count):
            search.touched[place], search.touched[kept] = search.touched[kept], item
            search.keys[kept] = item
            kept += 1
    sort_by_key(search.keys, search.touched, 0, kept)
    for place in range(kept):
        item = search.touched[place]
        search.tallies[item].child = place + 1
        rank = item if len(search.frames) == 1 else search.children[item].rank
        child = search.children.push()
        child.utility = child.bound = child.count = child.first_hit = child.end_hit = 0
        child.rank = rank
    search.tallies.pad(len(search.children))


@step
def merge_rows(
    search: Search,
    items: Vector[Int32],
    values: Vector[int],
    first_hit: int,
    end_hit: int,
    first_child: int,
) -> None:
    """Copy the children's lines out of the hits, adding up rows that hold the same items."""
    children = len(search.children) - first_child
    mask = clear_buckets(search, min(end_hit - first_hit, 1 << min(children, 32)))
    search.rows.resize(0)
    top = len(search.items)
    for index in range(first_hit, end_hit):
        hit = search.hits[index]
        search.items.resize(top + hit.end - hit.start)
        search.values.resize(top + hit.end - hit.start)
        end, key = top, 0
        for line in range(hit.start, hit.end):
            child = search.tallies[items[line]].child
            search.items[end], search.values[end] = first_child + child - 1, values[line]
            key |= (child > 0) << (child & 63)
            end += child > 0
        if end == top:
            continue
        bucket = find_bucket(search, mask, key, top, end, children > 64)
        if search.buckets[bucket] == 0:
            row = search.rows.push()
            row.prefix, row.count, row.key = hit.prefix, hit.count, key
            row.start, row.end = top, end
            search.buckets[bucket] = len(search.rows)
            top = end
        else:
            row = search.rows[search.buckets[bucket] - 1]
            row.prefix += hit.prefix
            row.count += hit.count
            for place in range(end - top):
                search.values[row.start + place] += search.values[top + place]
    search.items.resize(top)
    search.values.resize(top)


@step
def clear_buckets(search: Search, rows: int) -> int:
    """Empty a hash table for this many rows. Returns its size less one."""
    size = 16
    while size < 4 * rows:
        size *= 2
    search.buckets.resize(0)
    search.buckets.pad(size)
    return size - 1


@step
def find_bucket(search: Search, mask: int, key: int, start: int, end: int, wide: bool) -> int:
    """The bucket of the row with the items start:end, or else the empty one for it."""
    seed = key
    if wide:
        for line in range(start, end):
            seed = scramble(seed ^ search.items[line])
    bucket = scramble(seed) >> 16 & mask
    while search.buckets[bucket] != 0:
        row = search.rows[search.buckets[bucket] - 1]
        if row.key == key and (not wide or has_items(search, row, start, end)):
            break
        bucket = bucket + 1 & mask
    return bucket


@step
def has_items(search: Search, row: Row, start: int, end: int) -> bool:
    if row.end - row.start != end - start:
        return False
    for place in range(end - start):
        if search.items[row.start + place] != search.items[start + place]:
            return False
    return True


@step
def lines_needed(search: Search, size: int) -> int:
    """How many later lines a hit of a set of this size needs, to hold a larger answer."""
    return max(search.limits.min_size - size, 1)


@step
def measure_children(search: Search, frame: Frame) -> bool:
    """Find each child's utility, count and bound. Returns whether any needs expanding.

    In a row, a strict extension earns at most the child's utility there and the best of the later
    values, whatever their signs. A row counts 0 at least, since the extension may miss it.
    """
    size = len(search.frames) + 1
    room, needed = search.limits.max_size - size, lines_needed(search, size)
    for index in range(len(search.rows)):
        row = search.rows[index]
        prefix, count, start, end = row.prefix, row.count, row.start, row.end
        sum_rests(search.best, search.values, start, end, room, search.rests)
        for line in range(start, end):
            child = search.children[search.items[line]]
            utility = prefix + search.values[line]
            child.utility += utility
            child.count += count
            if line < end - needed:
                child.bound += max(utility + search.rests[line - start], 0)
                child.end_hit += 1
    hits = len(search.hits)
    for index in range(frame.first, frame.end):
        child = search.children[index]
        if room == 0:
            child.bound = 0
        size = child.end_hit if child.bound >= search.threshold else 0
        child.first_hit = child.end_hit = hits
        hits += size
    search.work += len(search.items) - frame.line_mark
    search.hits.resize(hits)
    return hits > frame.hit_mark


@step
def deliver_hits(search: Search) -> None:
    """Hand every row to each of its children that will be expanded, in one pass."""
    size = len(search.frames) + 1
    room, needed = search.limits.max_size - size, lines_needed(search, size)
    for index in range(len(search.rows)):
        row = search.rows[index]
        prefix, count, start, end = row.prefix, row.count, row.start, row.end
        sum_rests(search.best, search.values, start, end, room, search.rests)
        for line in range(start, end - needed):
            child = search.children[search.items[line]]
            if child.bound >= search.threshold:
                hit = search.hits[child.end_hit]
                child.end_hit += 1
                hit.prefix = prefix + search.values[line]
                hit.bound = hit.prefix + search.rests[line - start]
                hit.start, hit.end, hit.count = line + 1, end, count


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
    frame.first, frame.end = row.start, row.end
