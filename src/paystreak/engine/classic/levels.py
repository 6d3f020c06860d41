"""Candidates, level by level, in one prefix tree: joining, weighing and verifying them.

Items are ranked with the negative ones last. So a candidate is all-negative only if its first
item is negative, and no such item has children. A level's candidates are in lexicographic order.
"""

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.engine.classic.occurrences import Occurrences, OccurrenceStack, narrow, weigh, widen

NONE = -1


class Candidate(Record):
    """The set that is its parent's set and one more item. An item alone stands at its rank."""

    twu: int
    utility: int
    item: Int32
    parent: Int32
    first_child: Int32
    end_child: Int32
    count: Int32
    panes: Int32
    last_pane: Int32  # From 1.


class Visit(Record):
    """Siblings that are still to be looked at, and their parent's value in the transaction."""

    next: int
    end: int
    value: int


class Levels(Record):
    candidates: Vector[Candidate]
    ranks: Vector[Int32]  # By item, NONE for one that is in no candidate.
    gainers: int  # How many ranks belong to items that are not negative.
    lineage: Vector[Int32]  # A candidate's prefixes, itself first.
    visits: Vector[Visit]


class Proposals(Record):
    parents: Vector[Int32]
    items: Vector[Int32]
    twus: Vector[int]


class LevelTest(Record):
    """Of the last candidates, those before `kept` have passed and those from `next` on wait."""

    index: Occurrences
    tus: Vector[int]  # By slot.
    threshold: int
    min_count: int
    kept: int
    next: int
    path: OccurrenceStack
    prefixes: Vector[Int32]  # The candidates whose occurrences are on the path.


class Scan(Record):
    """A pass over some of a window's transactions."""

    starts: Vector[int]
    items: Vector[Int32]
    values: Vector[int]
    panes: Vector[Int32]  # By transaction, ascending from 1.
    transactions: Vector[int]
    next: int
    lines: Vector[int]  # By item: its latest line, which tells whether a transaction holds it.


@step
def _trace(levels: Levels, candidate: int) -> None:
    levels.lineage.resize(0)
    while candidate != NONE:
        levels.lineage.append(candidate)
        candidate = levels.candidates[candidate].parent


@step
def _propose(levels: Levels, parent: int, item: int, twu: int) -> None:
    new = levels.candidates.push()
    new.parent, new.item, new.twu = parent, item, twu
    new.utility = new.count = new.panes = new.last_pane = new.first_child = new.end_child = 0


@kernel
def propose(levels: Levels, proposals: Proposals) -> None:
    for place in range(len(proposals.items)):
        _propose(levels, proposals.parents[place], proposals.items[place], proposals.twus[place])


@kernel
def adopt(levels: Levels, start: int) -> None:
    """Tell the parents of the candidates from `start` on where their children are."""
    for child in range(start, len(levels.candidates)):
        parent = levels.candidates[levels.candidates[child].parent]
        if parent.end_child == 0:
            parent.first_child = child
        parent.end_child = child + 1


@kernel
def join(levels: Levels, left: int, end: int, budget: int) -> int:
    """Join candidates left:end with their later siblings. Returns where the budget ran out."""
    candidates = levels.candidates
    while left < end and budget > 0:
        end_right = candidates[candidates[left].parent].end_child
        if left + 1 < end_right:
            _find_subsets(levels, left)
        for right in range(left + 1, end_right):
            if _extends_subsets(levels, candidates[right].item):
                _propose(levels, left, candidates[right].item, 0)
        budget -= end_right - left
        left += 1
    return left


@step
def _find_subsets(levels: Levels, left: int) -> None:
    """Put in `visits` the children of each set that is `left` without one item of its prefix."""
    _trace(levels, left)
    candidates, lineage, size = levels.candidates, levels.lineage, len(levels.lineage)
    levels.visits.resize(0)
    for dropped in range(1, size):
        if dropped < size - 1:
            subset, rest = lineage[dropped + 1], dropped
        else:
            subset, rest = levels.ranks[candidates[lineage[dropped - 1]].item], dropped - 1
            if subset >= levels.gainers:  # All-negative: dropped, so its absence proves nothing.
                continue
        for place in range(rest - 1, -1, -1):
            own, item = candidates[subset], candidates[lineage[place]].item
            subset = _seek(levels, own.first_child, own.end_child, item)
        visit = levels.visits.push()
        visit.next, visit.end = candidates[subset].first_child, candidates[subset].end_child


@step
def _seek(levels: Levels, start: int, end: int, item: int) -> int:
    """The first of some siblings whose item is this one, or ranks after it."""
    while start < end:
        middle = (start + end) >> 1
        if levels.ranks[levels.candidates[middle].item] < levels.ranks[item]:
            start = middle + 1
        else:
            end = middle
    return start


@step
def _extends_subsets(levels: Levels, item: int) -> bool:
    """The subset test: neither TWU nor count is ever higher for a set than for its subsets."""
    for place in range(len(levels.visits)):
        visit = levels.visits[place]
        visit.next = _seek(levels, visit.next, visit.end, item)
        if visit.next == visit.end or levels.candidates[visit.next].item != item:
            return False
    return True


@kernel
def sift(levels: Levels, sieve: LevelTest, budget: int) -> bool:
    """Weigh the waiting candidates by their occurrences. Returns False if the budget ran out."""
    candidates, index = levels.candidates, sieve.index
    while sieve.next < len(candidates):
        if index.work >= budget:
            return False
        candidate = candidates[sieve.next]
        _walk_to(levels, sieve, candidate.parent)
        narrow(index, sieve.path, candidate.item)
        candidate.twu, candidate.count = weigh(index, sieve.path, sieve.tus)
        # A set earns no more than the tu of its transactions, and a superset has no others.
        if candidate.twu >= sieve.threshold and candidate.count >= sieve.min_count:
            candidates[sieve.kept] = candidate
            sieve.kept += 1
        sieve.next += 1
    candidates.resize(sieve.kept)
    return True


@step
def _walk_to(levels: Levels, sieve: LevelTest, candidate: int) -> None:
    """Make a candidate the top of the path. Keeping only the path spares a set per candidate."""
    _trace(levels, candidate)
    lineage, prefixes, size = levels.lineage, sieve.prefixes, len(levels.lineage)
    common = 0
    while common < min(size, len(prefixes)) and prefixes[common] == lineage[size - 1 - common]:
        common += 1
    widen(sieve.path, common)
    prefixes.resize(common)
    for place in range(size - 1 - common, -1, -1):
        narrow(sieve.index, sieve.path, levels.candidates[lineage[place]].item)
        prefixes.append(lineage[place])


@kernel
def verify(levels: Levels, scan: Scan, budget: int) -> bool:
    """Add each transaction to the candidates that it holds. False if the budget ran out."""
    while scan.next < len(scan.transactions):
        if budget <= 0:
            return False
        transaction = scan.transactions[scan.next]
        start, end = scan.starts[transaction], scan.starts[transaction + 1]
        for line in range(start, end):
            scan.lines[scan.items[line]] = line
        for line in range(start, end):
            rank = levels.ranks[scan.items[line]]
            if 0 <= rank < levels.gainers:
                budget -= _credit(levels, scan, rank, start, scan.panes[transaction])
        budget -= end - start
        scan.next += 1
    return True


@step
def _credit(levels: Levels, scan: Scan, rank: int, first_line: int, pane: int) -> int:
    """Walk the candidates that begin with one item. Returns how many it looked at."""
    visits, work = levels.visits, 0
    visits.resize(0)
    sibling, end, value = rank, rank + 1, 0
    while sibling < end or len(visits):
        if sibling == end:
            above = visits[len(visits) - 1]
            sibling, end, value = above.next, above.end, above.value
            visits.resize(len(visits) - 1)
            continue
        candidate = levels.candidates[sibling]
        line = scan.lines[candidate.item]
        sibling += 1
        work += 1
        if line >= first_line:
            candidate.utility += value + scan.values[line]
            candidate.count += 1
            candidate.panes += candidate.last_pane != pane
            candidate.last_pane = pane
            if candidate.end_child:
                above = visits.push()
                above.next, above.end, above.value = sibling, end, value
                sibling, end = candidate.first_child, candidate.end_child
                value += scan.values[line]
    return work
