"""Expanding a set: from its projected database to its children, with theirs.

1. Each later item gets its local utility, and those below the threshold are dropped.
2. The others become the children, in ascending order of that bound.
3. The transactions are cut down to the children's lines, and equal ones are merged. That is what
   makes dense data fast: deep in the search, thousands of baskets are a few rows.
4. One pass back along each row gives every child its utility, its subtree utility and its
   projections.
"""

from __future__ import annotations

from paystreak.compiled.kernel import step
from paystreak.compiled.machine import count_bits, lowest_bit, scramble, without_lowest_bit
from paystreak.compiled.records import Int32, Vector
from paystreak.engine.limits import NO_LIMIT
from paystreak.engine.search.primitives import (
    count_below,
    gain_of,
    sort_by_key,
    start_remaining,
    sum_best,
)
from paystreak.engine.search.sifting import is_averaging, keep_fitting, sum_earnings_of_items
from paystreak.engine.search.state import (
    ANY,
    WITNESS_SLOTS,
    Frame,
    Projection,
    Row,
    Search,
    rank_of,
)

_NODE_WORK = 20
_FEW_SIBLINGS = 12
_LAST = 2**62 - 2**32  # Added to a child's key, it sorts the child after all others.


@step
def expand(search: Search, frame: Frame, forced: int) -> None:
    """Fill in the frame just pushed, from the projected database of its set.

    Unless `forced` is ANY, it is the rank of an item that every wanted extension holds. That item
    is then the only child to visit.
    """
    database, at_root = search.database, len(search.frames) == 1
    items, values = (database.items, database.values) if at_root else (search.items, search.values)
    as_is = forced == ANY and not search.sifting and has_few_siblings(search)
    kept = 0 if as_is else keep_extensions(search, items, values)
    if as_is:
        for sibling in range(search.visited + 1, frame.child_mark):
            push_child(search, search.children[sibling].rank)
        search.work += _NODE_WORK + search.end_projection - search.first_projection
    else:
        order_children(search, kept, forced)
    frame.first = frame.next = frame.child_mark
    frame.end = len(search.children)
    if forced != ANY and frame.end > frame.first:
        frame.end = frame.first + (search.children[frame.first].rank == forced)
    if frame.end > frame.first:
        merge_rows(search, items, values, as_is)
        if len(search.rows) == 1 and forced == ANY and not (search.covering or search.sifting):
            expand_lone(search, frame)
        else:
            measure_children(search, frame)
    for place in range(kept):
        local = search.locals[search.kept[place]]
        local.key = local.child = 0


@step
def keep_extensions(search: Search, items: Vector[Int32], values: Vector[int]) -> int:
    """List in `kept` the later items that a wanted extension may hold. Returns how many."""
    if search.by_surplus or is_averaging(search):
        return keep_fitting(search, sum_earnings_of_items(search, items, values))
    listed = sum_local_utilities(search, items, values)
    if search.is_repair and len(search.frames) == 1:
        file_poor_items(search, listed)
    return keep_fitting(search, listed) if search.sifting else keep_promising(search, listed)


@step
def file_poor_items(search: Search, listed: int) -> None:
    """For upkeep: an item that the root drops is the witness of all the sets that go with it."""
    slots = search.hidden_by_witness
    for place in range(listed):
        local, slot = search.locals[search.kept[place]], search.kept[place] % WITNESS_SLOTS
        poor = local.bound * (local.bound < search.threshold)
        slots[slot] = max(slots[slot], poor)
        local.bound -= poor


@step
def has_few_siblings(search: Search) -> bool:
    """Whether so few items can follow that bounding and ordering them would not pay."""
    depth, end = len(search.frames), len(search.children)
    if depth == 1 or end - search.frames[depth - 2].child_mark > FEW:
        return False  # Its projections have no keys.
    return end - search.visited - 1 <= _FEW_SIBLINGS


@step
def sum_local_utilities(search: Search, items: Vector[Int32], values: Vector[int]) -> int:
    """Bound, for each later item, every extension that holds it. Lists the items in `kept`.

    Such an extension is only in projections that hold the item, and earns at most the projection's
    bound in each. If the item is not among the values that make up that bound, it has to displace
    the weakest of them, which costs the difference. A projection counts 0 at least, since the
    extension may miss it.
    """
    room = search.limits.max_size - len(search.frames)
    locals, listed, work = search.locals, 0, 0
    locals.pad(len(search.children))
    siblings = len(search.children) - search.visited - 1
    noting = len(search.frames) == 1 or siblings > FEW
    if not noting:  # It is quicker to list a few items than to note which of them occur.
        listed = siblings
        for place in range(siblings):
            search.kept[place] = search.visited + 1 + place
    for index in range(search.first_projection, search.end_projection):
        projection = search.projections[index]
        bound, count = projection.bound, projection.count
        start, end = projection.start, projection.end
        work += end - start
        weakest = 0
        if room == 1:
            weakest = bound - projection.prefix
        elif end - start > room:
            sum_best(search.best, values, start, end, room)
            weakest = search.best[room - 1]
        all_count = weakest == 0 and not search.database.has_losses
        for line in range(start, end):
            local = locals[items[line]]
            if noting:
                search.kept[listed] = items[line]
                listed += local.count == 0
            local.count += count
            local.bound += bound if all_count else max(bound - max(weakest - values[line], 0), 0)
    search.work += work + _NODE_WORK
    return listed


@step
def keep_promising(search: Search, listed: int) -> int:
    """Leave the promising items in `kept`, and clear the local utilities. Returns how many stay.

    This is `is_promising` for many items, with no branch to mispredict.
    """
    threshold, min_count, kept = search.threshold, search.limits.min_count, 0
    hidden, max_short_count = search.hidden, search.max_short_count
    for place in range(listed):
        item = search.kept[place]
        bound, count = search.locals[item].bound, search.locals[item].count
        search.locals[item].bound = search.locals[item].count = 0
        is_poor, is_short = bound < threshold, count < min_count
        hidden = max(hidden, bound * is_poor)
        max_short_count = max(max_short_count, count if is_short > is_poor else max_short_count)
        search.kept[kept], search.keys[kept] = item, bound + count
        kept += not (is_poor | is_short)
    search.hidden, search.max_short_count = hidden, max_short_count
    return kept


@step
def order_children(search: Search, kept: int, forced: int) -> None:
    """Make a child for each promising item: the weakest first, and those that never gain last.

    A child's extensions hold only later children, so the weak ones are soon out of every bound.
    Of equal bounds the rarer goes first: a sale and its return merge once nothing sets them apart.
    """
    if forced != ANY or search.database.has_losses:
        for place in range(kept):
            rank = rank_of(search, search.kept[place])
            key = search.keys[place] + _LAST * (rank >= search.database.first_negative)
            search.keys[place] = -_LAST if rank == forced else key
    sort_by_key(search.keys, search.kept, 0, kept)
    for place in range(kept):
        item = search.kept[place]
        local, rank = search.locals[item], rank_of(search, item)
        local.child, local.key = len(search.children), key_of(place, kept)
        push_child(search, rank)


@step
def push_child(search: Search, rank: int) -> None:
    child = search.children.push()
    child.utility = child.bound = child.count = child.end_projection = 0
    child.rank = rank


@step
def lines_needed(search: Search, size: int) -> int:
    """How many later lines a projection of a set of this size needs, to hold a larger answer."""
    limits = search.limits
    return max(limits.min_size - size, 1) if size < limits.max_size else NO_LIMIT


@step
def measure_children(search: Search, frame: Frame) -> None:
    """Find each child's utility, count, subtree utility and projections.

    In a row, a strict extension earns at most the child's utility there plus the remaining utility,
    whatever the signs. A row counts 0 at least, since the extension may miss it.
    """
    size = len(search.frames) + 1
    room, needed = search.limits.max_size - size, lines_needed(search, size)
    projections = len(search.projections)
    for index in range(frame.first, len(search.children)):
        child = search.children[index]
        rows = child.end_projection
        child.first_projection = child.end_projection = projections
        projections += rows
    search.projections.resize(projections)
    for index in range(len(search.rows)):
        row = search.rows[index]
        prefix, count, key, start, end = row.prefix, row.count, row.key, row.start, row.end
        remaining, is_capped = 0, start_remaining(search.best, room, end - start)
        for line in range(end - 1, start - 1, -1):
            child, value = search.children[search.items[line]], search.values[line]
            utility, extends = prefix + value, line < end - needed
            child.utility += utility
            child.count += count
            child.bound += max(utility + remaining, 0) if extends else 0
            projection = search.projections[child.end_projection]
            child.end_projection += extends
            projection.prefix, projection.bound = utility, utility + remaining
            projection.start, projection.end, projection.count = line + 1, end, count
            projection.key = key >> (search.items[line] - frame.first + 1 & 63)
            remaining += gain_of(search.best, is_capped, value)
    search.work += len(search.items) - frame.line_mark


@step
def expand_lone(search: Search, frame: Frame) -> None:
    """Sort the single row by descending value, and append the running sums of its gains."""
    row, values = search.rows[0], search.values
    for line in range(row.start, row.end):
        search.items[line] = search.children[search.items[line]].rank
        values[line] = -values[line]
    sort_by_key(values, search.items, row.start, row.end)
    frame.by_name, frame.skipped, frame.swaps = len(search.name_order) > 0, 0, 0
    if frame.by_name:
        sort_ties(search, row.start, row.end)
    gains = 0
    for line in range(row.start, row.end):
        values[line] = -values[line]
        gains += max(values[line], 0)
        values.append(gains)
    search.items.resize(len(values))
    frame.lone, frame.utility, frame.count = True, row.prefix, row.count
    frame.first, frame.next, frame.end = row.start, row.start, row.end


@step
def sort_ties(search: Search, start: int, end: int) -> None:
    """Put each run of a lone row's lines that have one value in the order of their names."""
    values, items = search.values, search.items
    while start < end:
        value, last = values[start], start
        while last < end and values[last] == value:
            values[last] = search.name_order[search.database.code_of[items[last]]]
            last += 1
        sort_by_key(values, items, start, last)
        for line in range(start, last):
            values[line] = value
        start = last


FEW = 62
"""With at most this many children, a row's key has a bit for each and so says exactly which."""


@step
def key_of(place: int, children: int) -> int:
    """A child's part in the key of a row, which is the XOR of the parts of its children."""
    return 1 << place if children <= FEW else scramble(scramble(place + 1))


@step
def merge_rows(search: Search, items: Vector[Int32], values: Vector[int], as_is: bool) -> None:
    """Merge the projected database into rows. A child's `end_projection` counts the rows with it.

    With `as_is`, the children are all the later siblings in their order, so no line need move.
    """
    first_child = search.frames[len(search.frames) - 1].child_mark
    children = len(search.children) - first_child
    projections = search.end_projection - search.first_projection
    mask = clear_buckets(search, min(projections, 1 << min(children, 32)))
    search.rows.resize(0)
    search.by_child.pad(len(search.children))
    by_bits = children <= FEW
    for index in range(search.first_projection, search.end_projection):
        projection = search.projections[index]
        if by_bits:
            key = projection.key if as_is else gather(search, projection, items, values)
            size = count_bits(key)
        else:
            key, size = gather_sorted(search, projection, items, values)
        if size == 0:
            continue
        bucket = scramble(key) >> 16 & mask
        while search.buckets[bucket] != 0:
            row = search.rows[search.buckets[bucket] - 1]
            if row.key == key and (by_bits or is_gathered(search, row, size)):
                row.prefix += projection.prefix
                row.count += projection.count
                for place in range(size):
                    child = search.items[row.start + place]
                    value = values[projection.start + place] if as_is else search.by_child[child]
                    search.values[row.start + place] += value
                break
            bucket = bucket + 1 & mask
        else:
            start = push_row(search, projection, key, size)
            search.buckets[bucket] = len(search.rows)
            for place in range(size):
                child = first_child + lowest_bit(key) if by_bits else search.sorted[place]
                key = without_lowest_bit(key)
                value = values[projection.start + place] if as_is else search.by_child[child]
                search.items[start + place], search.values[start + place] = child, value
                search.children[child].end_projection += 1


@step
def push_row(search: Search, projection: Projection, key: int, size: int) -> int:
    """Add a row whose lines are still to be written. Returns where they start."""
    row, start = search.rows.push(), len(search.items)
    row.prefix, row.count, row.key = projection.prefix, projection.count, key
    row.start, row.end = start, start + size
    search.items.resize(start + size)
    search.values.resize(start + size)
    return start


@step
def clear_buckets(search: Search, rows: int) -> int:
    """Empty a hash table for this many rows. Returns its size less one."""
    size = 32
    while size < 6 * rows:
        size *= 2
    search.buckets.resize(0)
    search.buckets.pad(size)
    return size - 1


@step
def gather(
    search: Search, projection: Projection, items: Vector[Int32], values: Vector[int]
) -> int:
    """Put a projection's values in `by_child`. Returns its key."""
    key = 0
    for line in range(projection.start, projection.end):
        local = search.locals[items[line]]
        search.by_child[local.child] = values[line]
        key ^= local.key
    return key


@step
def gather_sorted(
    search: Search, projection: Projection, items: Vector[Int32], values: Vector[int]
) -> tuple[int, int]:
    """As `gather`, and list its children in `sorted`. Returns its key and their number."""
    own, size, key = search.unsorted, 0, 0
    own.resize(projection.end - projection.start)
    for line in range(projection.start, projection.end):
        local = search.locals[items[line]]
        search.by_child[local.child], own[size] = values[line], local.child
        key ^= local.key
        size += local.child != 0
    search.sorted.resize(size)
    in_order = size > FEW  # Worth a look only where sorting is dear.
    for place in range(1, size if in_order else 0):
        in_order &= own[place - 1] < own[place]
    for place in range(size):
        search.sorted[place if in_order else count_below(own, size, own[place])] = own[place]
    return key, size


@step
def is_gathered(search: Search, row: Row, size: int) -> bool:
    """Whether a row has just the children in `sorted`."""
    same = row.end - row.start == size
    for place in range(size if same else 0):
        same &= search.items[row.start + place] == search.sorted[place]
    return same
