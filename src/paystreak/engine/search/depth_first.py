"""The walk: depth first through one class, visiting only the sets that no bound rules out."""

from __future__ import annotations

from paystreak.compiled.kernel import step
from paystreak.compiled.machine import prefetch, shared_add
from paystreak.engine.limits import NO_LIMIT
from paystreak.engine.search.cover import (
    FREE,
    PASSED,
    find_closure_item,
    narrow_cover,
    open_cover,
    spans_groups,
)
from paystreak.engine.search.projection import expand, lines_needed
from paystreak.engine.search.sifting import may_have_surplus, score_by_rank, threshold_for, toll_of
from paystreak.engine.search.state import (
    ANY,
    Frame,
    Search,
    file_hidden,
    is_outranked,
    is_promising,
    offer,
)

_VISIT_WORK = 8
_AHEAD = 8


@step
def open_class(search: Search, rank: int, helping: bool) -> None:
    """Make the class's own item the only child of an empty stack, and visit it.

    A thread that is `helping` with the class leaves that item to the thread that opened it.
    """
    database = search.database
    first, end = database.firsts[rank], database.ends[rank]
    reach = 0
    for index in range(first, end):
        reach += max(database.occurrences[index].bound, 0)
    search.work += _VISIT_WORK + (end - first) // 8
    if not is_promising(search, reach, end - first):
        return
    if search.by_surplus and not may_have_surplus(search, rank):
        return
    search.locals.pad(len(database.code_of))
    search.kept.pad(len(database.code_of) + 1)
    search.keys.pad(len(database.code_of) + 1)
    search.children.resize(0)
    search.projections.resize(0)
    child = search.children.push()
    child.utility = child.bound = child.first_projection = 0
    child.rank, child.count = rank, end - first
    needed = lines_needed(search, 1)
    for index in range(first, end):
        ahead = database.occurrences[min(index + _AHEAD, end - 1)].start
        prefetch(database.items, ahead)
        prefetch(database.values, ahead)
        occurrence = database.occurrences[index]
        value = database.values[occurrence.start - 1]
        child.utility += value
        if occurrence.end - occurrence.start >= needed:
            child.bound += max(occurrence.bound, 0)
            projection = search.projections.push()
            projection.prefix, projection.bound, projection.count = value, occurrence.bound, 1
            projection.start, projection.end = occurrence.start, occurrence.end
    child.end_projection = len(search.projections)
    if helping:
        child.utility = 0
    if search.covering:
        search.work += open_cover(search.cover, rank, search.threshold)
    visit(search, 0)


@step
def advance(search: Search, until_work: int) -> bool:
    """Go on with the open class until about that much work is done. Returns whether it is done."""
    frames = search.frames
    while len(frames) > 0:
        if search.work >= until_work:
            return False
        frame = frames[len(frames) - 1]
        if len(frames) == 1 and len(search.claims) > 0:
            rank = search.children[0].rank
            frame.next = frame.first + shared_add(search.claims, rank, 1)
        if frame.next >= frame.end:
            close(search, frame)
            continue
        frame.next += 1
        if frame.lone:
            visit_lone(search, frame, frame.next - 1)
            continue
        if search.is_repair and len(frames) == 1:
            file_hidden(search, search.children[frame.next - 1].rank)
        visit(search, frame.next - 1)
    return True


@step
def is_answer(search: Search, size: int, utility: int, count: int) -> bool:
    """Whether a set meets every limit that its utility, count and size can decide."""
    if size < search.limits.min_size or not is_promising(search, utility, count):
        return False
    return is_rare(search, count) and not is_beaten(search, utility, size)


@step
def is_beaten(search: Search, utility: int, size: int) -> bool:
    """Whether the top is full of sets that come before any of this utility and size."""
    is_ranked = search.by_surplus or search.by_average
    return not is_ranked and is_outranked(search.top_k, utility, size)


@step
def is_rare(search: Search, count: int) -> bool:
    """Whether a set that earns enough is in few enough baskets. If not, note it for upkeep."""
    if count > search.max_count:
        search.min_common_count = min(search.min_common_count, count)
    return count <= search.max_count


@step
def leads_on(search: Search, size: int, bound: int, count: int) -> bool:
    """Whether a strict extension of a set of this size, within this bound, may be an answer."""
    return is_promising(search, bound, count) and not is_beaten(search, bound, size + 1)


@step
def visit(search: Search, index: int) -> None:
    """Record a child if it is an answer, and expand it if one of its extensions may be."""
    child, size = search.children[index], len(search.frames) + 1
    # Upkeep always knows a class's own item, so that must not count as passed over.
    wanted = (size > 1 or not search.is_repair) and is_answer(
        search, size, child.utility, child.count
    )
    deeper = leads_on(search, size, child.bound, child.count)
    forced = ANY
    if search.covering and (wanted or deeper):
        wanted, forced = check_cover(search, index, wanted)
        deeper = deeper and forced != PASSED
    score = child.utility
    if search.sifting:
        deeper = deeper and child.bound // (size + 1) >= toll_of(search)
        score = score_by_rank(search, child.rank, size, score) if wanted else 0
        wanted = score > 0 and not is_outranked(search.top_k, score, size)
    if not (wanted or deeper):
        return
    work = search.work
    spare = max(child.utility, child.bound) < search.goal
    record(search, child.rank, child.utility, child.count, score * wanted)
    if deeper:
        search.visited, search.first_projection = index, child.first_projection
        search.end_projection = child.end_projection
        # Included items have the first ranks, and are taken before any other.
        forced = size if size < search.limits.included else forced
        frame = push_frame(search)
        expand(search, frame, forced)
        if forced == ANY and search.limits.closed and search.database.has_losses:
            force_steady_child(search, frame)
    if spare:
        search.spare_work += search.work - work


@step
def force_steady_child(search: Search, frame: Frame) -> None:
    """Expand again, if some child is in every row and a loss in none.

    No closed extension is without it. The cover cannot see that where a return cancels a sale,
    as it takes baskets one by one. Baskets that share a row stay together from here on.
    """
    if frame.end - frame.first < 2:
        return
    steady = search.keys
    for index in range(frame.first, frame.end):
        steady[index - frame.first] = 0
    for line in range(frame.line_mark, len(search.items)):
        steady[search.items[line] - frame.first] += search.values[line] >= 0
    for index in range(frame.first, frame.end):
        if steady[index - frame.first] == len(search.rows):
            rank = search.children[index].rank
            release(search, frame)
            expand(search, frame, rank)
            return


@step
def check_cover(search: Search, index: int, wanted: bool) -> tuple[bool, int]:
    """Whether a child is still wanted given its baskets, and the item that its extensions need.

    An item that is no loss in any of the set's baskets is none in those of its extensions either,
    so an extension without it is not closed. If it has been PASSED, none can have it. Customers
    and panes only get fewer.
    """
    cover, limits, size = search.cover, search.limits, len(search.frames) + 1
    if size > 1:
        frame = search.frames[size - 2]
        for earlier in range(max(frame.noted - 1, frame.first), index):
            cover.roles[search.children[earlier].rank] = PASSED
        frame.noted = index + 1
    narrow_cover(cover, size, search.children[index].rank)
    search.work += _VISIT_WORK + cover.levels[size].end - cover.levels[size].first
    if not spans_groups(cover, size, cover.customers, limits.min_customers):
        return False, PASSED
    if not spans_groups(cover, size, cover.panes, limits.min_panes):
        return False, PASSED
    closure_item = find_closure_item(cover, size, False) if limits.closed else FREE
    if closure_item != FREE:
        return False, closure_item
    if wanted and limits.closed and search.database.has_losses:
        wanted = find_closure_item(cover, size, True) == FREE
    if wanted and limits.max_panes != NO_LIMIT:
        wanted = not spans_groups(cover, size, cover.panes, limits.max_panes + 1)
    return wanted, ANY


@step
def visit_lone(search: Search, frame: Frame, line: int) -> None:
    """Visit the set that adds a line of the one row. The best that can follow is the next few.

    An earlier line has a higher value or an earlier name. So each swap for one gives a set that
    comes before this one in the answer, and the same swap does so for all of its extensions.
    """
    size, limits = len(search.frames) + 1, search.limits
    skipped = frame.skipped + line - frame.first
    swaps, by_name = frame.swaps + skipped, frame.by_name
    if by_name and swaps >= search.top_k.top:
        frame.next = frame.end
        return
    last = min(frame.end - 1, line + limits.max_size - size)
    gains = len(search.values) - frame.end  # From a line to the sum of the gains up to it.
    count, end = frame.count, frame.end
    utility = frame.utility + search.values[line]
    bound = utility + search.values[last + gains] - search.values[line + gains]
    long_enough = size + last - line >= limits.min_size
    if not (long_enough and is_promising(search, bound, count) and is_rare(search, count)):
        # Later lines have no higher value, have fewer after them, and are in the same baskets.
        frame.next = end
        return
    wanted = is_answer(search, size, utility, count)
    deeper = last > line and leads_on(search, size, bound, count)
    if wanted or deeper:
        record(search, search.items[line], utility, count, utility * wanted)
        search.spare_work += _VISIT_WORK * (bound < search.goal)
    if deeper:
        below = push_frame(search)
        below.lone, below.utility, below.count = True, utility, count
        below.by_name, below.skipped, below.swaps = by_name, skipped, swaps
        below.first, below.next, below.end = line + 1, line + 1, end


@step
def record(search: Search, rank: int, utility: int, count: int, score: int) -> None:
    """Add the set being visited to the tree of results. It is an answer unless its score is 0."""
    size, index, wanted = len(search.frames) + 1, len(search.nodes), score > 0
    node = search.nodes.push()
    node.utility, node.count, node.item = utility, count, search.database.code_of[rank]
    node.back = index - search.frames[size - 2].node if size > 1 else 0
    node.size, node.wanted = size, wanted
    search.work += _VISIT_WORK
    search.found += wanted
    if wanted and search.top_k.top > 0:
        least = threshold_for(search, offer(search.top_k, score, size))
        search.threshold = max(search.threshold, least)


@step
def push_frame(search: Search) -> Frame:
    frame = search.frames.push()
    frame.node, frame.lone, frame.noted = len(search.nodes) - 1, False, 0
    frame.child_mark, frame.projection_mark = len(search.children), len(search.projections)
    frame.line_mark = len(search.items)
    return frame


@step
def close(search: Search, frame: Frame) -> None:
    """Leave a set whose children have all been visited. If it led to no answer, it is forgotten."""
    if frame.node == len(search.nodes) - 1 and not search.nodes[frame.node].wanted:
        search.nodes.resize(frame.node)
    for index in range(frame.first, frame.noted):
        search.cover.roles[search.children[index].rank] = FREE
    release(search, frame)
    search.frames.resize(len(search.frames) - 1)


@step
def release(search: Search, frame: Frame) -> None:
    """Give back a frame's part of the stacks."""
    search.children.resize(frame.child_mark)
    search.projections.resize(frame.projection_mark)
    search.items.resize(frame.line_mark)
    search.values.resize(frame.line_mark)


@step
def abandon(search: Search) -> None:
    """Forget the open class, and all that was found."""
    search.frames.resize(0)
    search.items.resize(0)
    search.values.resize(0)
    search.nodes.resize(0)
